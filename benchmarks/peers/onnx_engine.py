"""The ONNX example's sentence model in Triton's Python backend: pad, run once, and crop."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        self.inputs = [tensor["name"] for tensor in config["input"]]
        self.output = config["output"][0]["name"]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(config["parameters"]["threads"]["string_value"])
        file = Path(args["model_repository"], args["model_version"], "model.onnx")
        self.session = onnxruntime.InferenceSession(file, options)

    def execute(self, requests: list[Any]) -> list[Any]:
        given = {
            name: [triton.get_input_tensor_by_name(each, name).as_numpy() for each in requests]
            for name in self.inputs
        }
        shapes = [array.shape for array in given[self.inputs[0]]]
        ends = np.cumsum([rows for rows, _ in shapes])
        places = [np.s_[end - rows : end, :n] for end, (rows, n) in zip(ends, shapes, strict=True)]
        batch = {name: np.zeros((ends[-1], max(n for _, n in shapes)), np.int64) for name in given}
        for name, arrays in given.items():
            for place, array in zip(places, arrays, strict=True):
                batch[name][place] = array
        (result,) = self.session.run([self.output], batch)
        return [triton.InferenceResponse([triton.Tensor(self.output, result[p])]) for p in places]
