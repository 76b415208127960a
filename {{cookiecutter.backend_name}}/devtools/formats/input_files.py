"""Reads one of the INPUTS of a command line, where it holds the arrays of a request."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DevError
from ..tensors import Array, Signature, Tensor, convert
from . import columns, file_kinds, json_inputs, npy_files
from .csv_files import CsvText
from .json_inputs import Requests
from .request_dump import read_dump


@contextlib.contextmanager
def labelled(source: str) -> Iterator[None]:
    """Puts the name of `source` before a failure's cause."""
    try:
        yield
    except DevError as error:
        names_a_file = any(map(os.path.lexists, [source, *re.split("[=:]", source, maxsplit=1)]))
        label = source if names_a_file else source[:60]
        message = f"{'standard input' if source == '-' else label}: {error}"
        raise DevError(message.encode(errors="backslashreplace").decode()) from None


def file_as_tensor(path: Path, tensor: Tensor) -> Array:
    """Its bytes as they are: one string, or a UINT8 tensor's values."""
    data = _file_bytes(path, any_kind=True)
    if tensor.datatype == "BYTES":
        return convert(np.array(data, object), tensor)
    return convert(np.frombuffer(data, tensor.dtype), tensor)


@dataclass(frozen=True)
class InputReader:
    signature: Signature
    choice: columns.Choice = field(default_factory=dict)

    def read(self, source: str) -> dict[str, Array] | Requests:
        with labelled(source):
            found = self._read(source)
            return found if isinstance(found, Requests) else self.converted(found)

    def converted(self, named: Mapping[str, Any]) -> dict[str, Array]:
        named = {name: json_inputs.shaped(values) for name, values in named.items()}
        picked = columns.pick(named, self.signature, self._unless_csv(named))
        return {name: convert(_plain(v), self.signature.input(name)) for name, v in picked.items()}

    def _unless_csv(self, named: Mapping[str, Any]) -> columns.Choice:
        return {k: c for k, c in self.choice.items() if not isinstance(named.get(k), _Chosen)}

    def _read(self, source: str) -> dict[str, Any] | Requests:
        if source == "-":
            return self._from_bytes(sys.stdin.buffer.read())
        if os.path.lexists(source):
            return self._from_path(Path(source))
        # Longest first, because a tensor's name may itself hold "=".
        for name in sorted(self.signature.inputs, key=len, reverse=True):
            if source.startswith(f"{name}="):
                return self._one_input(source.removeprefix(f"{name}="), name)
        if source.lstrip().startswith(("{", "[")):
            return self._from_bytes(os.fsencode(source))
        if "=" in source:
            self.signature.input(source.partition("=")[0])
        raise DevError("no such file; expected a file, a folder, or NAME=VALUE")

    def _one_input(self, text: str, name: str) -> dict[str, Any]:
        path = Path(text).expanduser() if text.startswith("~/") else Path(text)
        if os.path.lexists(path) and not path.is_dir():
            data = _file_bytes(path)
            loaded = _parse(data, path)
            if isinstance(loaded, CsvText):
                return self._from_csv(loaded, [name])
            if not (npy_files.is_numpy(data) and isinstance(loaded, dict)):
                return {name: loaded}
            if name in self.choice:
                return {key: loaded[key] for key in loaded.keys() & set(self.choice[name])}
            if name not in loaded and len(loaded) != 1:
                raise DevError(f'expected one array or one named "{name}", got {", ".join(loaded)}')
            return {name: loaded.get(name, next(iter(loaded.values())))}
        if path.suffix in {".npy", ".npz", ".json"}:
            raise DevError("no such file")
        if self.signature.inputs[name].datatype == "BYTES" and not text.startswith(("[", '"')):
            return {name: os.fsencode(text)}
        if os.path.lexists(text) and not text.isdecimal():
            raise DevError(f'is a folder; name a file in it, or leave out "{name}="')
        if re.fullmatch(r"\.[A-Za-z]\w*", path.suffix):
            raise DevError("no such file")
        return {name: json_inputs.parse(os.fsencode(text))}

    def _from_path(self, path: Path) -> dict[str, Any] | Requests:
        if not path.is_dir():
            return self._from_bytes(_file_bytes(path), path)
        dump = read_dump(path)
        files = dump.files if dump else npy_files.in_folder(path)
        if not files:
            raise DevError("the folder holds neither <tensor name>.npy files nor events")
        arrays = {name: _array_in_folder(file) for name, file in files.items()}
        inputs = self.signature.inputs
        return {
            name: _as_sent(array, inputs[name], bool(dump)) if name in inputs else array
            for name, array in arrays.items()
        }

    def _from_bytes(self, data: bytes, path: Path | None = None) -> dict[str, Any] | Requests:
        content, inputs = _parse(data, path), self.signature.inputs
        if npy_files.is_numpy(data) and isinstance(content, dict):
            # np.savez(file, array) calls its unnamed array arr_0.
            if list(content) != ["arr_0"] or "arr_0" in inputs:
                return content
            content = content["arr_0"]
        if self.choice and isinstance(content, np.ndarray) and content.dtype.names:
            return {name: content[name] for name in content.dtype.names}
        stem = npy_files.tensor_name(path) if path else ""
        if isinstance(content, CsvText):
            names = [stem] if stem in inputs else list(self.choice)
            return self._from_csv(content, names or [self.signature.only_input().name])
        if stem in inputs and not isinstance(content, dict):
            return {stem: content}
        return json_inputs.by_name(content, self.signature)

    def _from_csv(self, text: CsvText, names: list[str]) -> dict[str, Any]:
        tensors = map(self.signature.input, names)
        return {t.name: _Chosen(text.tensor(t, self.choice.get(t.name))) for t in tensors}


@dataclass(frozen=True)
class _Chosen:
    """An array for which the choice of columns has been made."""

    array: Array


def _plain(values: Any) -> Any:
    return values.array if isinstance(values, _Chosen) else values


def _array_in_folder(file: Path) -> Array:
    try:
        array = _parse(_file_bytes(file), file)
    except DevError as error:
        raise DevError(f"{file.name}: {error}") from None
    if not isinstance(array, np.ndarray):
        raise DevError(f"{file.name}: is text or an .npz; name the file itself, or use np.save")
    return array


def _as_sent(values: Array, tensor: Tensor, dumped: bool) -> Array:
    """A dump holds what the pipeline saw, after any reshape; a folder for `dev run` may too."""
    if dumped or not tensor.accepts(values.shape):
        return values.reshape(tensor.before_reshape(values.shape))
    return values


def _file_bytes(path: Path, any_kind: bool = False) -> bytes:
    try:
        with path.open("rb") as file:
            # Before reading it all, as a ROOT file may be larger than memory.
            if not any_kind and (refusal := file_kinds.by_start(file.peek(file_kinds.HEAD_BYTES))):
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
    except DevError:
        if refusal := file_kinds.by_start(data) or file_kinds.by_content(data):
            raise DevError(refusal) from None
        if file_kinds.seems_json(data):
            raise
    return CsvText(data)
