"""Inputs written as JSON: by name, as a KServe v2 request, or as perf_analyzer's data."""

import base64
import binascii
import json
import math
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import text_files
from ..errors import DevError
from ..tensors import Signature, Tensor, format_shape, from_wire


@dataclass(frozen=True)
class Requests:
    """perf_analyzer's data, where it holds more than one request."""

    lists: list[list[dict[str, Any]]]
    sequences: bool
    """Whether each list is the steps of one sequence. Otherwise there is only one."""


def parse(data: bytes) -> Any:
    text = text_files.decode(data)
    try:
        text.encode()
        return json.loads(text, object_pairs_hook=_object, parse_float=_finite, strict=False)
    except UnicodeEncodeError as error:
        line = text.count("\n", 0, error.start) + 1
        raise DevError(f"line {line} is not UTF-8; save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and text[error.pos] in "[{":
            raise DevError(
                f"line {error.lineno} starts a second JSON value, as in JSON Lines; give one "
                'request with its rows in one list, or several as {"data": [{...}, {...}]}'
            ) from None
        raise DevError(
            f"line {error.lineno}, column {error.colno}: {error.msg}; expected JSON such as "
            '{"NAME": [[1, 2], [3, 4]]}, with no comments or trailing commas'
        ) from None
    except binascii.Error as error:
        raise DevError(f'a "b64" value is not base64 ({error}); use `base64 -w0`') from None
    except (ValueError, RecursionError) as error:
        raise DevError(f"not readable as JSON: {error}") from None


def by_name(document: Any, signature: Signature) -> dict[str, Any] | Requests:
    """The values that a parsed document gives to each input, not yet converted."""
    if not isinstance(document, dict):
        return {signature.only_input().name: document}
    if _are_objects(document.get("inputs")):
        return dict(_object([(str(entry.get("name")), entry) for entry in document["inputs"]]))
    data: Any = document.get("data")
    if _are_objects(data):
        return Requests([data], False) if len(data) > 1 else from_perf_analyzer(data[0], signature)
    if data and isinstance(data, list) and all(map(_are_objects, data)):
        return Requests(data, True)
    return document


def from_perf_analyzer(request: dict[str, Any], signature: Signature) -> dict[str, Any]:
    """Its tensors are flat, or raw bytes, and need no shape where the config settles that."""
    inputs = signature.inputs
    return {k: _unflattened(v, inputs[k]) if k in inputs else v for k, v in request.items()}


def _unflattened(value: Any, tensor: Tensor) -> Any:
    entry = dict(value) if isinstance(value, dict) else {"content": value}
    content = entry.get("content")
    try:
        if "b64" in entry:
            content = from_wire(base64.b64decode(entry["b64"], validate=True), tensor.datatype)
        elif isinstance(content, bytes) and tensor.datatype != "BYTES":
            content = from_wire(content, tensor.datatype)
    except (ValueError, TypeError, struct.error) as error:
        raise DevError(f'input {tensor}: its "b64" is not such a tensor ({error})') from None
    if not isinstance(content, list | np.ndarray):
        return value
    entry["content"] = content = list(content)
    is_flat = content and not isinstance(content[0], list)
    if "shape" not in entry and is_flat and len(tensor.dims) > 1 >= tensor.dims.count(-1):
        rows = len(content) // math.prod(filter(None, map(abs, tensor.dims)))
        entry["shape"] = [rows if dim < 0 else dim for dim in tensor.dims]
    return entry


def shaped(value: Any) -> Any:
    """Apply the "shape" of an object that has one to its flat "data" or "content"."""
    if not isinstance(value, dict):
        return value
    values = value.get("data", value.get("content"))
    if values is None:
        raise DevError(f'expected a list, or an object with "data" and "shape", got {list(value)}')
    if "shape" not in value:
        return values
    shape = value["shape"]
    if not (isinstance(shape, list) and all(type(n) is int and n >= 0 for n in shape)):
        raise DevError(f'expected a "shape" such as [2, 3], got {json.dumps(shape)}')
    try:
        array = np.array(values, dtype=object)
        if math.prod(shape) != array.size:
            raise ValueError(f"needs {math.prod(shape)} values, got {array.size}")
        return array.reshape(shape)
    except ValueError as error:
        raise DevError(f"the shape {format_shape(tuple(shape))}: {error}") from None


def _are_objects(entries: Any) -> bool:
    return bool(entries and isinstance(entries, list) and all(type(e) is dict for e in entries))


def _object(pairs: list[tuple[str, Any]]) -> Any:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise DevError(f'"{key}" is given twice')
        result[key] = value
    if list(result) == ["b64"] and isinstance(result["b64"], str):
        return base64.b64decode(result["b64"], validate=True)
    return result


def _finite(literal: str) -> float:
    if math.isinf(value := float(literal)):
        raise DevError(f"{literal} is too large for any type; for infinity write Infinity")
    return value
