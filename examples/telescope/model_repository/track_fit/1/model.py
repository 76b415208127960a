"""Fits straight lines. A neural network in any of Triton's backends is called the same way."""

import json
from typing import Any

import numpy as np
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        parameters = json.loads(args["model_config"])["parameters"]
        self.resolution = float(parameters["resolution"]["string_value"])

    def execute(self, requests: list[Any]) -> list[Any]:
        return [triton.InferenceResponse(self.fit(request)) for request in requests]

    def fit(self, request: Any) -> list[Any]:
        hits = triton.get_input_tensor_by_name(request, "HITS").as_numpy()
        centre = hits.mean(axis=1)
        xy, z = np.split(hits - centre[:, None], [2], axis=2)
        slopes = (xy * z).sum(axis=1) / (z * z).sum(axis=1)
        at_zero = centre[:, :2] - slopes * centre[:, 2:]
        pulls = (xy - slopes[:, None] * z) / self.resolution
        return [
            triton.Tensor("TRACKS", np.hstack([at_zero, slopes])),
            triton.Tensor("CHI2", (pulls**2).sum(axis=(1, 2))),
        ]
