"""The echo in Triton's Python backend."""

from typing import Any

import triton_python_backend_utils as triton


class TritonPythonModel:
    def execute(self, requests: list[Any]) -> list[Any]:
        return [
            triton.InferenceResponse([triton.Tensor("OUTPUT0", request.inputs()[0].as_numpy())])
            for request in requests
        ]
