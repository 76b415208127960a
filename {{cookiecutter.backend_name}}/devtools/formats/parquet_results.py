"""Answers as Parquet: a row for each reply, with a column of nested lists for each output."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import extras
from ..client.comparison import Answer, Reply
from ..errors import DevError
from ..tensors import Array, Tensor, datatype_of, format_shape
from .columns import CHUNK_BYTES, CHUNK_ROWS
from .parquet_files import ParquetTable

_EVENT, _ERROR = "_event", "_error"
# Null for a stream that had no reply, which still needs a row.
_REPLY = "_reply"
# Lists cannot spell the dims inside an empty one.
_SHAPE = "_shape_{}"
_ABOUT = b"triton_pipeline"
_FORMAT = 1


class ParquetWriter:
    def __init__(self, path: Path, outputs: Mapping[str, Tensor], streamed: bool) -> None:
        self._arrow = extras.load("pyarrow")
        self._path, self._outputs, self._streamed = path, outputs, streamed
        self._rows: list[tuple[str, int | None, Reply]] = []
        self._bytes = 0
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = extras.load("pyarrow.parquet").ParquetWriter(path, self._table().schema)

    def add(self, event: str, answer: Answer) -> None:
        for reply in answer:
            for name, array in () if isinstance(reply, str) else reply.items():
                self._check(event, name, array)
                self._bytes += sum(map(len, array.flat)) if array.dtype == object else array.nbytes
        self._rows += [(event, *each) for each in enumerate(answer)] or [(event, None, {})]
        if self._bytes >= 4 * CHUNK_BYTES or len(self._rows) >= CHUNK_ROWS:
            self._flush()

    def close(self) -> None:
        with self._file:
            self._flush()

    def _check(self, event: str, name: str, array: Array) -> None:
        tensor = self._outputs.get(name)
        if tensor is None or (tensor.dtype, len(tensor.shape)) != (array.dtype, array.ndim):
            raise DevError(
                f'event {event}: got "{name}" {datatype_of(array)} {format_shape(array.shape)}, '
                f"where the config has {tensor or 'no such output'}; a column of {self._path} has "
                "one type, so correct the config, or save to a folder"
            )

    def _flush(self) -> None:
        table, self._rows, self._bytes = self._table(), [], 0
        if len(table):
            self._file.write_table(table)

    def _table(self) -> Any:
        arrow, replies = self._arrow, [reply for _, _, reply in self._rows]
        table = {_EVENT: arrow.array([event for event, _, _ in self._rows], arrow.string())}
        if self._streamed:
            table[_REPLY] = arrow.array([index for _, index, _ in self._rows], arrow.int32())
        for name, tensor in self._outputs.items():
            table |= self._columns(
                tensor, [None if isinstance(r, str) else r.get(name) for r in replies]
            )
        errors = [r.encode(errors="replace") if isinstance(r, str) else None for r in replies]
        table[_ERROR] = arrow.array(errors, arrow.string())
        about = {"format": _FORMAT, "outputs": {n: t.config_type for n, t in self._outputs.items()}}
        return arrow.table(table, metadata={_ABOUT: json.dumps(about)})

    def _columns(self, tensor: Tensor, arrays: Sequence[Array | None]) -> dict[str, Any]:
        arrow, rank = self._arrow, len(tensor.shape)
        flat = [array.ravel() for array in arrays if array is not None]
        values = np.concatenate([np.empty(0, tensor.dtype), *flat])
        if tensor.datatype == "BF16":  # which Arrow lacks, and FP32 holds exactly
            values = values.astype(np.float32)
        column = arrow.array(values, arrow.large_binary() if tensor.datatype == "BYTES" else None)
        extents = [(0,) * rank if array is None else array.shape for array in arrays]
        shapes = np.array(extents, np.int64).reshape(-1, rank)
        absent = arrow.array([array is None for array in arrays], arrow.bool_())
        for depth in reversed(range(rank)):
            lengths = np.repeat(shapes[:, depth], shapes[:, :depth].prod(axis=1))
            offsets = np.concatenate([[0], np.cumsum(lengths)])
            column = arrow.LargeListArray.from_arrays(
                offsets, column, mask=None if depth else absent
            )
        if rank == 1:
            return {tensor.name: column}
        edges = np.arange(len(arrays) + 1) * rank
        listed = arrow.LargeListArray.from_arrays(edges, shapes.ravel(), mask=absent)
        return {tensor.name: column, _SHAPE.format(tensor.name): listed}


def read_answers(
    table: ParquetTable, outputs: Mapping[str, Tensor]
) -> Iterator[tuple[str, Answer]]:
    """Of a file that we did not write, each row has the `outputs` that it has columns for."""
    about = json.loads((table.schema.metadata or {}).get(_ABOUT, "null"))
    if about is None:
        yield from _foreign_answers(table, outputs)
        return
    if about["format"] != _FORMAT:
        raise DevError(f"has format {about['format']}, not {_FORMAT}; `cruft update`")
    types = {name: Tensor(name, kind, ()).dtype for name, kind in about["outputs"].items()}
    for event, rows in itertools.groupby(_rows(table, table.names), lambda row: str(row[_EVENT])):
        yield event, [_reply(row, types) for row in rows if row.get(_REPLY, 0) is not None]


def _rows(table: ParquetTable, names: Sequence[str]) -> Iterator[dict[str, Any]]:
    for count, chunk in table.chunks(names):
        for index in range(count):
            yield {name: column.row(index) for name, column in chunk.items()}


def _reply(row: Mapping[str, Any], types: Mapping[str, np.dtype[Any]]) -> Reply:
    if row[_ERROR] is not None:
        return str(row[_ERROR])
    return {
        name: row[name].astype(dtype, copy=False).reshape(row.get(_SHAPE.format(name), -1))
        for name, dtype in types.items()
        if row[name] is not None
    }


def _foreign_answers(
    table: ParquetTable, outputs: Mapping[str, Tensor]
) -> Iterator[tuple[str, Answer]]:
    names = [name for name in outputs if name in table.names]
    if not names:
        raise DevError(f"has no column named as an output: {', '.join(outputs)}")
    for index, row in enumerate(_rows(table, names)):
        yield str(index), [{n: _like(a, outputs[n]) for n, a in row.items() if a is not None}]


def _like(array: Array, tensor: Tensor) -> Array:
    """With the dims that go without saying. Any other difference is left to be found."""
    if array.size == 0 and array.ndim > 1:
        array = array.reshape(0)
    shapes = [array.shape, (*array.shape, 1)] if math.prod(array.shape) else [array.shape]
    for shape in shapes:
        try:
            return array.reshape(tensor.full_shape(shape))
        except DevError:
            continue
    return array
