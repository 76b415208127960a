"""Answers as a table: a row for each reply, with a column of nested lists for each output."""

import functools
import itertools
import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..client.events import Answer, Event, Reply, responses_in
from ..errors import DevError
from ..tensors import Array, Signature, Tensor, datatype_of, format_shape
from . import columns
from .columns import CHUNK_BYTES, CHUNK_ROWS, Column
from .kinds import kind_of, labelled
from .parquet_files import ParquetWriter
from .root_files import RootWriter
from .tables import ERROR, EVENT, REPLY, SEQUENCE, SHAPE, Rows, TableFile, text_of

Stored = tuple[str, Callable[[], Answer]]
"""An event's name, and what reads its answer."""
_FORMAT = 1


class TableWriter:
    def __init__(self, path: Path, signature: Signature) -> None:
        outputs = signature.outputs
        if taken := outputs.keys() & {EVENT, SEQUENCE, REPLY, ERROR, *map(SHAPE.format, outputs)}:
            raise DevError(f'a table keeps the name "{min(taken)}" for itself; save to a folder')
        about = {"format": _FORMAT, "outputs": {n: t.config_type for n, t in outputs.items()}}
        kind = RootWriter if kind_of(path) == "root" else ParquetWriter
        self._file, self._signature = kind(path, json.dumps(about)), signature
        self._rows: list[tuple[str, str | None, int | None, Reply]] = []
        self._bytes = 0

    def add(self, event: Event, answer: Answer) -> None:
        for response in responses_in(answer):
            for name, array in response.items():
                self._check(event.name, name, array)
                self._bytes += sum(map(len, array.flat)) if array.dtype == object else array.nbytes
        replies: list[tuple[int | None, Reply]] = [*enumerate(answer)] or [(None, {})]
        self._rows += [(event.name, event.sequence, *each) for each in replies]
        if self._bytes >= 4 * CHUNK_BYTES or len(self._rows) >= CHUNK_ROWS:
            self.flush()

    def flush(self) -> None:
        rows, self._rows, self._bytes = self._rows, [], 0
        if not rows:
            return
        events, sequences, numbers, replies = zip(*rows, strict=True)
        table = {EVENT: _texts(events)}
        if self._signature.keeps_state:
            # An event that is no step is a whole sequence.
            pairs = zip(events, sequences, strict=True)
            table[SEQUENCE] = _texts([sequence or f"event {event}" for event, sequence in pairs])
        if self._signature.streams:
            table[REPLY] = Column(
                np.array([n or 0 for n in numbers], np.int32), [], [_nulls(numbers)]
            )
        for name, tensor in self._signature.outputs.items():
            table |= _columns(
                tensor, [None if isinstance(r, str) else r.get(name) for r in replies]
            )
        table[ERROR] = _texts([reply if isinstance(reply, str) else None for reply in replies])
        self._file.write(table)

    def close(self) -> None:
        self._file.close()

    def _check(self, event: str, name: str, array: Array) -> None:
        tensor = self._signature.outputs.get(name)
        if tensor is None or (tensor.dtype, len(tensor.shape)) != (array.dtype, array.ndim):
            raise DevError(
                f'event {event}: got "{name}" {datatype_of(array)} {format_shape(array.shape)}, '
                f"where the config has {tensor or 'no such output'}; a table's column has one "
                "type, so correct the config, or save to a folder"
            )


def _nulls(values: Sequence[object]) -> Array:
    return np.array([value is None for value in values], bool)


def _texts(texts: Sequence[str | None]) -> Column:
    encoded = [(text or "").encode(errors="replace") for text in texts]
    return Column(np.array(encoded, object), [], [_nulls(texts)])


def _columns(tensor: Tensor, arrays: Sequence[Array | None]) -> dict[str, Column]:
    rank = len(tensor.shape)
    table = {tensor.name: columns.stacked(arrays, tensor.dtype, rank)}
    if rank > 1:
        shapes = [None if array is None else np.array(array.shape) for array in arrays]
        table[SHAPE.format(tensor.name)] = columns.stacked(shapes, np.dtype(np.int64), 1)
    return table


def unknown_columns(file: TableFile, choice: columns.Choice, known: Collection[str]) -> list[str]:
    """Those of another program's table that may be outputs, and that nothing reads."""
    used = {*itertools.chain(*choice.values()), *known}
    # ROOT stores the length of the branch `x` as `nx`, and that of `x_a` and `x_b` too.
    counters = {f"n{part}" for name in file.table.names for part in (name, name.partition("_")[0])}
    names = [] if file.table.about else file.table.names
    return [name for name in names if name not in used | counters and not name.startswith("_")]


def read_answers(
    file: TableFile, keys: Sequence[str], outputs: Mapping[str, Tensor], choice: columns.Choice
) -> Iterator[Stored]:
    """A table that we saved says what it holds. Any other has columns named as our `outputs`."""
    there = file.table.names
    with labelled(file.path):
        if file.table.about:
            about = json.loads(file.table.about)
            if about["format"] != _FORMAT:
                raise DevError(f"has format {about['format']}, not {_FORMAT}; `cruft update`")
            outputs = {name: Tensor(name, kind, ()) for name, kind in about["outputs"].items()}
        found = {name: [name] for name in outputs if name in there} | dict(choice)
        if not found:
            raise DevError(
                f"has no column named as an output ({', '.join(outputs)}); choose from "
                f"{columns.listed(there)} with --against-column NAME=A,B,..."
            )
        names = [*itertools.chain(*found.values()), *{ERROR, REPLY}.intersection(there)]
        columns.require(names, there)
    rows = Rows(file, names)

    def reply(values: Mapping[str, Any]) -> Reply:
        if values.get(ERROR) is not None:
            return text_of(values[ERROR])
        arrays = {name: [values[column] for column in each] for name, each in found.items()}
        present = {name: each for name, each in arrays.items() if all(a is not None for a in each)}
        if file.table.about:
            return {name: each[0].astype(outputs[name].dtype) for name, each in present.items()}
        return {name: _like(each, found[name], outputs[name]) for name, each in present.items()}

    def answer(numbers: Sequence[int]) -> Answer:
        return [
            reply(values) for values in map(rows.read, numbers) if values.get(REPLY, 0) is not None
        ]

    # Only a stream has several rows for one event.
    named = enumerate(file.keys(keys))
    for _, group in itertools.groupby(named, lambda row: row[REPLY in there]):
        numbers, events = zip(*group, strict=True)
        yield events[0], functools.partial(answer, numbers)


def _like(arrays: Sequence[Array], names: Sequence[str], tensor: Tensor) -> Array:
    """With the dims that go without saying. Any other difference is left to be found."""
    try:
        return columns.joined(arrays, names, tensor)
    except DevError:
        if any(array.shape != arrays[0].shape for array in arrays):
            raise
        return np.stack(arrays, axis=-1) if arrays[1:] else arrays[0]
