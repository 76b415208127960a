"""The jet example in Triton's Python backend, on the array interface of the `fastjet` package.

That interface is the package's faster one: no Python runs for each particle.
"""

import json
from typing import Any

import awkward as ak
import fastjet
import numpy as np
import triton_python_backend_utils as triton

COMPONENTS = ["px", "py", "pz", "E"]


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        parameters = json.loads(args["model_config"])["parameters"]
        given = {key: value["string_value"] for key, value in parameters.items()}
        algorithm = getattr(fastjet, f"{given['algorithm']}_algorithm")
        self.definition = fastjet.JetDefinition(algorithm, float(given["radius"]))
        self.min_pt = float(given["min_pt"])

    def execute(self, requests: list[Any]) -> list[Any]:
        return [triton.InferenceResponse(self.cluster(request)) for request in requests]

    def cluster(self, request: Any) -> list[Any]:
        rows = request.inputs()[0].as_numpy()
        columns = [ak.contents.NumpyArray(column) for column in np.ascontiguousarray(rows.T)]
        particles = ak.Array(ak.contents.RecordArray(columns, COMPONENTS))
        clustering = fastjet.ClusterSequence(particles, self.definition)

        found = clustering.inclusive_jets(self.min_pt).layout
        jets = np.column_stack([found.content(name).data for name in COMPONENTS])
        order = np.argsort(-np.hypot(jets[:, 0], jets[:, 1]))
        members = clustering.constituent_index(self.min_pt).layout.to_ListOffsetArray64(True)
        index = np.full(len(rows), -1, np.int32)
        offsets = members.offsets.data
        index[members.content.data[: offsets[-1]]] = np.repeat(np.argsort(order), np.diff(offsets))
        return [triton.Tensor("JETS", jets[order]), triton.Tensor("JET_INDEX", index)]
