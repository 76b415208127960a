"""Turns the INPUTS of a command line into the arrays of one request."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DevError
from ..tensors import Array, Signature, Tensor, convert, random_inputs
from . import file_kinds, json_inputs, npy_files
from .request_dump import read_dump


def gather_inputs(
    sources: Sequence[str],
    signature: Signature,
    *,
    fill: bool = False,
    shapes: Mapping[str, Sequence[int]] | None = None,
    seed: int = 0,
) -> dict[str, Array]:
    """Random values go to inputs with a shape in `shapes`; to all others too with `fill`."""
    inputs: dict[str, Array] = {}
    for source in sources:
        try:
            for name, values in _read(source, signature).items():
                if name in inputs or name in (shapes or {}):
                    raise DevError(f'"{name}" is given twice')
                inputs[name] = convert(json_inputs.shaped(values), signature.input(name))
        except DevError as error:
            names_a_file = os.path.lexists(source) or os.path.lexists(source.partition("=")[2])
            label = source if names_a_file else source[:60]
            message = f"{'standard input' if source == '-' else label}: {error}"
            raise DevError(message.encode(errors="backslashreplace").decode()) from None
    for name, array in random_inputs(signature, shapes or {}, seed, like=inputs).items():
        if name not in inputs and (fill or not sources or name in (shapes or {})):
            inputs[name] = array
    missing = [str(t) for t in signature.inputs.values() if not (t.optional or t.name in inputs)]
    if missing:
        raise DevError(f"no value for {', '.join(missing)}; give one, or add --random")
    return inputs


def _read(source: str, signature: Signature) -> dict[str, Any]:
    if source == "-":
        return _from_bytes(sys.stdin.buffer.read(), signature)
    if os.path.lexists(source):
        return _from_path(Path(source), signature)
    # Longest first, because a tensor's name may itself hold "=".
    for name in sorted(signature.inputs, key=len, reverse=True):
        if source.startswith(f"{name}="):
            return {name: _one_value(source.removeprefix(f"{name}="), name, signature)}
    if source.lstrip().startswith(("{", "[")):
        return _from_bytes(os.fsencode(source), signature)
    if "=" in source:
        signature.input(source.partition("=")[0])
    raise DevError("no such file; expected a .npy, .npz or .json file, a folder, or NAME=VALUE")


def _one_value(text: str, name: str, signature: Signature) -> Any:
    path = Path(text).expanduser() if text.startswith("~/") else Path(text)
    if os.path.lexists(path) and not path.is_dir():
        data = _file_bytes(path)
        loaded = _parse(data, path)
        if not (npy_files.is_numpy(data) and isinstance(loaded, dict)):
            return loaded
        if name not in loaded and len(loaded) != 1:
            raise DevError(f'expected one array or one named "{name}", got {", ".join(loaded)}')
        return loaded.get(name, next(iter(loaded.values())))
    if path.suffix in {".npy", ".npz", ".json"}:
        raise DevError("no such file")
    if signature.inputs[name].datatype == "BYTES" and not text.startswith(("[", '"')):
        return os.fsencode(text)
    if os.path.lexists(text) and not text.isdecimal():
        raise DevError(f'is a folder; name a file in it, or leave out "{name}="')
    if re.fullmatch(r"\.[A-Za-z]\w*", path.suffix):
        raise DevError("no such file")
    return json_inputs.parse(os.fsencode(text))


def _from_path(path: Path, signature: Signature) -> dict[str, Any]:
    if not path.is_dir():
        return _from_bytes(_file_bytes(path), signature, path)
    if dump := read_dump(path):
        files = dump.files
    else:
        files = {npy_files.tensor_name(file): file for file in sorted(path.glob("[!.]*.npy"))}
    if not files:
        raise DevError("the folder holds no <tensor name>.npy files; name one file in it instead")
    return {
        name: _as_sent(_array_in_folder(file), signature.input(name), bool(dump))
        for name, file in files.items()
    }


def _array_in_folder(file: Path) -> Array:
    try:
        array = _parse(_file_bytes(file), file)
    except DevError as error:
        raise DevError(f"{file.name}: {error}") from None
    if not isinstance(array, np.ndarray):
        raise DevError(f"{file.name}: is JSON or an .npz; name the file itself, or use np.save")
    return array


def _as_sent(values: Array, tensor: Tensor, dumped: bool) -> Array:
    """A dump holds what the pipeline saw, after any reshape; a folder for `dev run` may too."""
    if dumped or not tensor.accepts(values.shape):
        return values.reshape(tensor.before_reshape(values.shape))
    return values


def _from_bytes(data: bytes, signature: Signature, path: Path | None = None) -> dict[str, Any]:
    content = _parse(data, path)
    if npy_files.is_numpy(data) and isinstance(content, dict):
        # np.savez(file, array) calls its unnamed array arr_0.
        if list(content) != ["arr_0"] or "arr_0" in signature.inputs:
            return content
        content = content["arr_0"]
    stem = npy_files.tensor_name(path) if path else ""
    if stem in signature.inputs and not isinstance(content, dict):
        return {stem: content}
    return json_inputs.by_name(content, signature)


def _file_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            # Before reading it all, as a ROOT file may be larger than memory.
            if refusal := file_kinds.by_start(file.peek(file_kinds.HEAD_BYTES)):
                raise DevError(refusal)
            return file.read()
    except OSError as error:
        raise DevError(f"cannot be read: {error.strerror}") from None


def _parse(data: bytes, path: Path | None) -> Any:
    """By what the bytes are, whatever the file is called."""
    if npy_files.is_numpy(data):
        return npy_files.load(data, path)
    try:
        return json_inputs.parse(data)
    except DevError as error:
        raise DevError(file_kinds.by_start(data) or file_kinds.by_content(data) or error) from None
