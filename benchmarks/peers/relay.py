"""A Python model that passes each request to the echo."""

from typing import Any

import triton_python_backend_utils as triton


class TritonPythonModel:
    def execute(self, requests: list[Any]) -> list[Any]:
        answers = (
            triton.InferenceRequest(
                model_name="echo_ours", requested_output_names=["OUTPUT0"], inputs=request.inputs()
            ).exec()
            for request in requests
        )
        return [triton.InferenceResponse(answer.output_tensors()) for answer in answers]
