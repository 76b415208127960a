"""Turns the INPUTS of a command line into the arrays of one request."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from . import json_inputs, npy_files, text_files
from .errors import DevError
from .request_dump import read_dump
from .tensors import Array, Signature, Tensor, convert, random_inputs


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
            label = source if os.path.lexists(source) else source[:60]
            raise DevError(f"{label}: {error}") from None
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
        data = text_files.read_bytes(path)
        if not npy_files.is_numpy(data):
            return json_inputs.parse(data)
        loaded = npy_files.load(data, path)
        if not isinstance(loaded, dict):
            return loaded
        if name not in loaded and len(loaded) != 1:
            raise DevError(f'expected one array or one named "{name}", got {", ".join(loaded)}')
        return loaded.get(name, next(iter(loaded.values())))
    if path.suffix in {".npy", ".npz", ".json"}:
        raise DevError("no such file")
    if signature.inputs[name].datatype == "BYTES" and not text.startswith(("[", '"')):
        return os.fsencode(text)
    return json_inputs.parse(os.fsencode(text))


def _from_path(path: Path, signature: Signature) -> dict[str, Any]:
    if not path.is_dir():
        return _from_bytes(text_files.read_bytes(path), signature, path)
    if dump := read_dump(path):
        files = dump.files
    else:
        files = {unquote(file.stem): file for file in sorted(path.glob("[!.]*.npy"))}
    if not files:
        raise DevError("the folder holds no <tensor name>.npy files")
    return {
        name: _as_sent(
            npy_files.load(text_files.read_bytes(file), file), signature.input(name), bool(dump)
        )
        for name, file in files.items()
    }


def _as_sent(values: Any, tensor: Tensor, dumped: bool) -> Any:
    """A dump holds what the pipeline saw, after any reshape; a folder for `dev run` may too."""
    if isinstance(values, np.ndarray) and (dumped or not tensor.accepts(values.shape)):
        return values.reshape(tensor.before_reshape(values.shape))
    return values


def _from_bytes(data: bytes, signature: Signature, path: Path | None = None) -> dict[str, Any]:
    is_numpy = npy_files.is_numpy(data)
    content = npy_files.load(data, path) if is_numpy else json_inputs.parse(data)
    if is_numpy and isinstance(content, dict):
        # np.savez(file, array) calls its unnamed array arr_0.
        if list(content) != ["arr_0"] or "arr_0" in signature.inputs:
            return content
        content = content["arr_0"]
    stem = unquote(path.stem) if path else ""
    if stem in signature.inputs and not isinstance(content, dict):
        return {stem: content}
    return json_inputs.by_name(content, signature)
