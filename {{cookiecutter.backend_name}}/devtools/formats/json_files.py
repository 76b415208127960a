"""Inputs written as JSON: by name, as a KServe v2 request, or as perf_analyzer's data."""

import base64
import binascii
import contextlib
import json
import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..client import Parameter
from ..errors import DevError
from ..tensors import Signature, Tensor, format_shape, from_wire, parse_real, to_wire

RESPONSE_PARAMETERS = "_parameters"
"""Where `--json` prints them, beside one response's outputs."""
# These of a KServe request's parameters are for the server, and a client sets them itself.
_FOR_THE_SERVER = ("sequence_id", "sequence_start", "sequence_end", "priority", "timeout")
_SHORTEST_PACKED = 8


@dataclass(frozen=True)
class Requests:
    """perf_analyzer's data, where it holds more than one request."""

    lists: list[list[dict[str, Any]]]
    sequences: bool
    """Whether each list is the steps of one sequence. Otherwise there is only one."""


def parse(data: bytes) -> Any:
    try:
        return json.loads(data, object_pairs_hook=_object, parse_float=parse_real, strict=False)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise DevError(f"line {line} is not UTF-8; save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and error.doc[error.pos] in "[{":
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


def requests_in(document: Any) -> Requests | None:
    """None for any document but perf_analyzer's."""
    data = document.get("data") if isinstance(document, dict) else None
    if data is None or isinstance(data, np.ndarray):
        return None
    if _are_objects(data):
        return Requests([data], False)
    is_nested = data and isinstance(data, list) and all(map(_are_objects, data))
    return Requests(data, True) if is_nested else None


def one_request(document: Any, signature: Signature) -> tuple[dict[str, Any], dict[str, Parameter]]:
    """The values that a document gives to each input, not yet converted, and its parameters."""
    if not isinstance(document, dict):
        return {signature.only_input().name: document}, {}
    if requests := requests_in(document):
        if sum(map(len, requests.lists)) > 1:
            raise DevError("holds several requests; name it by itself")
        return from_perf_analyzer(requests.lists[0][0], signature), {}
    if not _are_objects(document.get("inputs")):
        return tensors_of(document), {}
    given = document.get("parameters", {})
    if not (isinstance(given, dict) and all(isinstance(v, Parameter) for v in given.values())):
        raise DevError('expected "parameters" such as {"cut": 0.5, "mode": "fast"}')
    parameters = {
        k: v for k, v in given.items() if k not in (*_FOR_THE_SERVER, "binary_data_output")
    }
    return tensors_of(_object([(str(e.get("name")), e) for e in document["inputs"]])), parameters


def tensors_of(document: Mapping[str, Any]) -> dict[str, Any]:
    return {name: shaped(value) for name, value in document.items() if name != RESPONSE_PARAMETERS}


def from_perf_analyzer(request: dict[str, Any], signature: Signature) -> dict[str, Any]:
    """Its tensors are flat, or raw bytes, and need no shape where the config settles that."""
    inputs = signature.inputs
    return tensors_of(
        {k: _unflattened(v, inputs[k]) if k in inputs else v for k, v in request.items()}
    )


def _unflattened(value: Any, tensor: Tensor) -> Any:
    entry = dict(value) if isinstance(value, dict) else {"content": value}
    content = entry.get("content")
    try:
        raw = base64.b64decode(entry["b64"], validate=True) if "b64" in entry else content
        if isinstance(raw, bytes) and to_wire(content := from_wire(raw, tensor.datatype)) != raw:
            raise ValueError("it has other bytes too")
    except (ValueError, TypeError, struct.error) as error:
        raise DevError(
            f'input {tensor}: its "b64" is not such a tensor ({error}); expected raw values, where '
            "a string follows its length in four bytes"
        ) from None
    if not isinstance(content, list | np.ndarray):
        return value
    entry["content"] = content
    is_flat = len(content) and not isinstance(content[0], list | np.ndarray)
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
        raise DevError(f'expected a "shape" such as [2, 3], got {shape}')
    try:
        array = values if isinstance(values, np.ndarray) else np.array(values, dtype=object)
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
        result[key] = value if key == "shape" else _packed(value)
    if list(result) == ["b64"] and isinstance(result["b64"], str):
        return base64.b64decode(result["b64"], validate=True)
    return result


def _packed(value: Any) -> Any:
    """Numbers as an array where that is exact, so that a file's requests take little memory."""
    if isinstance(value, list) and len(value) >= _SHORTEST_PACKED and type(value[0]) is not str:
        with contextlib.suppress(ValueError):  # rows of different lengths
            array = np.array(value)
            if array.dtype.kind in "if" and array.size and np.abs(array, dtype=float).max() < 2**53:
                return array
    return value
