"""Reads one event, or one input, from a file or from a folder of .npy files."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..client import Parameter
from ..errors import DevError
from ..tensors import Array, Signature, Tensor, convert
from . import columns, csv_files, json_files, npy_files
from .kinds import MAX_EVENT_BYTES, ONE_EVENT, TABLES, kind_of, labelled
from .output_folder import NOTHING_FILE
from .request_dump import read_dump

Request = tuple[dict[str, Array], Mapping[str, Parameter]]
"""The inputs and the parameters."""


@dataclass(frozen=True)
class EventReader:
    signature: Signature
    choice: columns.Choice = field(default_factory=dict)
    dialect: csv_files.Dialect = field(default_factory=csv_files.Dialect)
    format: str | None = None
    """The kind of a file whose extension is not one that we know."""

    def kind(self, path: str) -> str:
        if not (kind := kind_of(path) or self.format):
            raise DevError(
                f"expected one of the extensions {', '.join(ONE_EVENT + TABLES)}; name its format "
                "with --format, send it as it is with --bytes NAME=FILE, or read it with its own "
                'library and save np.savez("event.npz", NAME=array)'
            )
        if kind in ONE_EVENT:
            _check_size(Path(path))
        return kind

    def event(self, path: str) -> Request:
        with labelled(path):
            if Path(path).is_dir():
                return self._folder(Path(path))
            kind, inputs = self.kind(path), self.signature.inputs
            if kind == "json":
                return self.from_json(json_files.parse(Path(path).read_bytes()))
            if kind == "csv":
                names = self.choice or [self.signature.only_input().name]
                return {name: self._csv(path, inputs[name]) for name in names}, {}
            if kind == "npz":
                arrays = npy_files.load_archive(Path(path))
                # np.savez(file, array) calls its unnamed array arr_0.
                if list(arrays) != ["arr_0"] or "arr_0" in inputs:
                    return self.converted(arrays), {}
            array = arrays["arr_0"] if kind == "npz" else npy_files.load(Path(path))
            return self.converted(_fields(array) or {self.signature.only_input().name: array}), {}

    def from_json(self, document: Any) -> Request:
        named, parameters = json_files.one_request(document, self.signature)
        return self.converted(named), parameters

    def converted(self, named: Mapping[str, Any]) -> dict[str, Array]:
        """With a choice of columns, the arrays are the columns of a table."""
        signature = self.signature
        plain = [
            n for n in named if n not in self.choice and (n in signature.inputs or not self.choice)
        ]
        inputs = {name: convert(named[name], signature.input(name)) for name in plain}
        for name, chosen in self.choice.items():
            columns.require(chosen, list(named))
            inputs[name] = columns.as_input(named, chosen, signature.inputs[name])
        return inputs

    def from_file(self, path: str, tensor: Tensor) -> Array:
        kind, chosen = self.kind(path), self.choice.get(tensor.name)
        if kind in TABLES:
            raise DevError("is a table; name it by itself, and choose its columns with --column")
        if kind == "csv":
            return self._csv(path, tensor)
        if kind == "npz":
            named = npy_files.load_archive(Path(path))
        elif kind == "npy":
            named = _fields(array := npy_files.load(Path(path))) or {tensor.name: array}
        else:
            document = json_files.parse(Path(path).read_bytes())
            is_named = isinstance(document, dict) and (chosen or tensor.name in document)
            named = json_files.tensors_of(document if is_named else {tensor.name: document})
        if chosen:
            columns.require(chosen, list(named))
            return columns.as_input(named, chosen, tensor)
        if tensor.name not in named and len(named) != 1:
            raise DevError(f'expected one array or one named "{tensor.name}", got {list(named)}')
        return convert(named.get(tensor.name, next(iter(named.values()))), tensor)

    def from_text(self, text: str, tensor: Tensor) -> Array:
        """What follows `NAME=`: a file if it has an extension that we know, or else a value."""
        path = os.path.expanduser(text)  # noqa: PTH111 (a Path would tidy a text)
        is_json = text.startswith(("[", '"', "{"))
        is_file = os.path.isfile(path) and not text.isdecimal()  # noqa: PTH113 (a long text)
        if not is_json and (kind_of(text) or is_file):
            return self.from_file(path, tensor)
        if tensor.name in self.choice:
            raise DevError(f"--column {tensor.name} would have no effect; leave one of them out")
        if tensor.datatype == "BYTES" and not text.startswith(("[", '"')):
            return convert(os.fsencode(text), tensor)
        if not is_json and re.search(r"/|\.[A-Za-z]\w*$|^\.+$", text):
            raise DevError("no such file")
        return convert(json_files.shaped(json_files.parse(os.fsencode(text))), tensor)

    def _csv(self, path: str, tensor: Tensor) -> Array:
        return csv_files.read(Path(path), tensor, self.choice.get(tensor.name), self.dialect)

    def _folder(self, folder: Path) -> Request:
        dump, arrays = read_dump(folder), {}
        files = dump.files if dump else npy_files.in_folder(folder)
        if not (files or dump or (folder / NOTHING_FILE).exists()):
            raise DevError("the folder holds no <tensor name>.npy files")
        for name, file in files.items():
            with labelled(file.name):
                _check_size(file)
                arrays[name] = npy_files.load(file)
            # A dump holds what the pipeline saw, after any reshape; a folder for `dev run` may too.
            tensor = self.signature.inputs.get(name)
            if tensor and (dump or not tensor.accepts(arrays[name].shape)):
                arrays[name] = arrays[name].reshape(tensor.before_reshape(arrays[name].shape))
        return self.converted(arrays), dump.parameters if dump else {}


def file_as_tensor(path: str, tensor: Tensor) -> Array:
    """Its bytes as they are: one string, or a UINT8 tensor's values."""
    if tensor.datatype not in {"BYTES", "UINT8", "INT8"}:
        raise DevError(f"--bytes is for a BYTES or UINT8 input, not {tensor}")
    with labelled(path):
        _check_size(Path(path))
        data = Path(path).read_bytes()
        is_text = tensor.datatype == "BYTES"
        return convert(
            np.array(data, object) if is_text else np.frombuffer(data, tensor.dtype), tensor
        )


def _fields(array: Array) -> dict[str, Array]:
    return {name: array[name] for name in array.dtype.names or ()}


def _check_size(path: Path) -> None:
    if path.stat().st_size >= MAX_EVENT_BYTES:
        raise DevError("is over the limit of 2 GiB; split it, or save its events as Parquet")
