"""Shows responses as text, or as JSON that can be sent again as inputs."""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..client import Parameter
from ..client.events import Answer, Event, errors_in, responses_in
from ..tensors import Array, datatype_of, format_shape
from .json_files import RESPONSE_PARAMETERS

Outputs = Mapping[str, Array]


def parameters_of(response: Outputs) -> Mapping[str, Parameter]:
    return getattr(response, "parameters", {})


def describe(response: Outputs) -> str:
    """Long tensors are shown by their first and last rows."""
    blocks = []
    for name, array in response.items():
        values = np.array2string(_printable(array), threshold=200, max_line_width=100)
        blocks.append(f"{name}: {datatype_of(array)} {format_shape(array.shape)}\n{values}")
    blocks += [f"parameter {key} = {value!r}" for key, value in parameters_of(response).items()]
    return "\n".join(blocks)


def json_line(event: Event, answer: Answer, streamed: bool) -> str:
    """One of many events. Where it failed it has an "error", and only a stream also "outputs"."""
    responses = responses_in(answer)
    outputs, parameters = [*map(_json_object, responses)], [*map(parameters_of, responses)]
    line: dict[str, Any] = {"event": event.name}
    if event.step:
        line["sequence"] = event.step.sequence
    if streamed or responses:
        line["outputs"] = outputs if streamed else outputs[0]
    if any(parameters):
        line["parameters"] = parameters if streamed else parameters[0]
    if errors := errors_in(answer):
        line["error"] = errors[0]
    return json.dumps(line, default=_json_text, ensure_ascii=False)


def to_json(responses: Sequence[Outputs], streamed: bool) -> str:
    """One object by tensor name; for a stream, a list of them."""
    objects = list(map(_json_object, responses))
    for each, parameters in zip(objects, map(parameters_of, responses), strict=True):
        each |= {RESPONSE_PARAMETERS: parameters} if parameters else {}
    return json.dumps(objects if streamed else objects[0], default=_json_text, ensure_ascii=False)


def _printable(array: Array) -> Array:
    return array.astype(np.float32) if datatype_of(array) == "BF16" else array


def _json_object(outputs: Outputs) -> dict[str, Any]:
    return {name: _json_values(array) for name, array in outputs.items()}


def _json_values(array: Array) -> Any:
    if array.size == 0 and array.ndim > 1:  # nested lists cannot spell [0,3]
        return {"shape": array.shape, "data": []}
    return _printable(array).tolist()


def _json_text(value: bytes) -> Any:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"b64": base64.b64encode(value).decode()}
