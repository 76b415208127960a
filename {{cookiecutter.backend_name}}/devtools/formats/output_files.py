"""Shows and saves responses, in forms that can be sent again as inputs."""

import base64
import json
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..client.comparison import Answer, errors_in
from ..errors import DevError
from ..tensors import Array, datatype_of, format_shape
from . import npy_files
from .output_folder import OutputFolder

Outputs = Mapping[str, Array]


def describe(outputs: Outputs) -> str:
    """Long tensors are shown by their first and last rows."""
    blocks = []
    for name, array in outputs.items():
        values = np.array2string(_printable(array), threshold=200, max_line_width=100)
        blocks.append(f"{name}: {datatype_of(array)} {format_shape(array.shape)}\n{values}")
    return "\n".join(blocks)


def json_line(name: str, answer: Answer, streamed: bool) -> str:
    """One of many events. Where it failed it has an "error", and only a stream also "outputs"."""
    responses = [_json_object(reply) for reply in answer if not isinstance(reply, str)]
    line: dict[str, Any] = {"event": name}
    if streamed or responses:
        line["outputs"] = responses if streamed else responses[0]
    if errors := errors_in(answer):
        line["error"] = errors[0]
    return json.dumps(line, default=_json_text, ensure_ascii=False)


def to_json(responses: Sequence[Outputs], streamed: bool) -> str:
    """One object by tensor name; for a stream, a list of them."""
    objects = list(map(_json_object, responses))
    return json.dumps(objects if streamed else objects[0], default=_json_text, ensure_ascii=False)


def save(responses: Sequence[Outputs], streamed: bool, path: Path) -> list[str]:
    """As .json, .npz, one .npy, or a folder of .npy files. A stream's responses are numbered.

    Gives the names in that folder that look like outputs, but that we did not save.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".json":
        path.write_text(to_json(responses, streamed) + "\n", encoding="utf-8")
        return []
    arrays = [
        (f"{index}/" if streamed else "", name, array)
        for index, response in enumerate(responses)
        for name, array in response.items()
    ]
    if path.suffix == ".npz":
        _save_archive({folder + name: array for folder, name, array in arrays}, path)
    elif path.suffix == ".npy":
        if len(arrays) != 1:
            raise DevError(f"{path} holds one array, but {len(arrays)} came; use .npz or a folder")
        npy_files.save(path, arrays[0][2])
    else:
        with OutputFolder(path) as folder:
            folder.save({at + npy_files.file_name(name): array for at, name, array in arrays})
            return folder.look_alikes()
    return []


def _printable(array: Array) -> Array:
    return array.astype(np.float32) if datatype_of(array) == "BF16" else array


def _save_archive(arrays: Outputs, path: Path) -> None:
    for name, array in arrays.items():
        if npy_files.loses_nuls(array):
            raise DevError(
                f'"{name}" has a string that ends in NUL, which .npz drops; use .json or a folder'
            )
    # Not np.savez, whose keyword arguments would clash with a tensor named "file".
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, npy_files.storable(array))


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
