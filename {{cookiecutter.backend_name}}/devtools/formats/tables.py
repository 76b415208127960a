"""Finds the Parquet and ROOT tables in a file or a folder, and reads them row by row."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import DevError
from ..tensors import Array
from . import columns, parquet_files, root_files
from .columns import Column, Table
from .kinds import TABLES, in_order, kind_of, labelled, stem

# The columns that saved results have beside their outputs.
EVENT, SEQUENCE, ERROR = "_event", "_sequence", "_error"
REPLY = "_reply"
"""Null for a stream that had no reply, which still needs a row."""
SHAPE = "_shape_{}"
"""Lists cannot spell the dims inside an empty one."""


@dataclass(frozen=True)
class TableFile:
    path: str
    label: str
    """What goes before a row's number, where there are several files."""
    table: Table

    def keys(self, names: Sequence[str]) -> Iterator[str]:
        """For each row, its values in those columns as text; with none, its number."""
        if not names:
            yield from map(str, range(self.table.rows))
            return
        with labelled(self.path):
            columns.require(names, self.table.names)
        rows = Rows(self, names)
        for row in range(self.table.rows):
            values = rows.read(row)
            with labelled(f"{self.path}, row {row}"):
                key = ":".join(_key(name, values[name]) for name in names)
            yield key


class Rows:
    """Some columns of a file. Each row that is asked for lies after the one before."""

    def __init__(self, file: TableFile, names: Sequence[str]) -> None:
        self._file, self._names = file, list(dict.fromkeys(names))
        self._shapes = {n: s for n in names if (s := SHAPE.format(n)) in file.table.names}
        self._chunks = file.table.chunks([*self._names, *self._shapes.values()])
        self._chunk: Mapping[str, Column] = {}
        self._start = self._stop = 0
        self._damage = ""

    def read(self, row: int) -> dict[str, Array | None]:
        while row >= self._stop:
            with labelled(self._file.path):
                count, self._chunk = self._next_chunk()
            self._start, self._stop = self._stop, self._stop + count
        return {name: self._value(name, row - self._start) for name in self._names}

    def _next_chunk(self) -> tuple[int, Mapping[str, Column]]:
        try:
            return next(self._chunks)
        except DevError as error:
            self._damage = str(error)
        except StopIteration:
            self._damage = self._damage or "holds fewer rows than it says"
        raise DevError(self._damage)

    def _value(self, name: str, index: int) -> Array | None:
        try:
            array = self._chunk[name].row(index)
        except DevError as error:
            raise DevError(f'the column "{name}" {error}') from None
        if array is not None and array.size == 0 and name in self._shapes:
            shape = self._chunk[self._shapes[name]].row(index)
            return array if shape is None or shape.all() else array.reshape(tuple(shape))
        return array


def text_of(value: Array) -> str:
    item = value.item()
    if isinstance(item, bytes):
        return item.decode(errors="backslashreplace")
    return str(int(item) if isinstance(item, float) and item.is_integer() else item)


def _key(name: str, value: Array | None) -> str:
    if value is None or value.size != 1 or value != value or not (text := text_of(value)):
        raise DevError(f'"{name}" must hold one value in each row, to name its event or sequence')
    return text


def split_tree(source: str) -> tuple[str, str | None]:
    """Of `run.root:Events` or `runs/:Events`."""
    path, _, tree = source.rpartition(":")
    return (path, tree) if path and not os.path.lexists(source) else (source, None)


def is_partition(path: str) -> bool:
    """Whether it is a folder such as `year=2024`, with tables in it."""
    return "=" in Path(path).name and Path(path).is_dir() and any(_tables_in(path))


def _tables_in(folder: str) -> Iterator[str]:
    for path in in_order(folder):
        if kind_of(path) in TABLES or is_partition(path):
            yield from _tables_in(path) if Path(path).is_dir() else [path]


def open_tables(path: str, tree: str | None, kind: str | None = None) -> list[TableFile]:
    """Of a folder, or of one file of that `kind`."""
    is_folder, found = Path(path).is_dir(), []
    for each in _tables_in(path) if is_folder else [path]:
        inner = Path(each).relative_to(path) if is_folder else Path(Path(path).name)
        label = ":".join([*inner.parts[:-1], stem(each), *(tree.split("/") if tree else ())])
        with labelled(each):
            if (kind_of(each) or kind) == "root":
                found.append(TableFile(each, label, root_files.RootTable(Path(each), tree)))
            elif tree:
                raise DevError(f'only a ROOT file has trees; leave out ":{tree}"')
            else:
                found.append(TableFile(each, label, parquet_files.ParquetTable(Path(each), inner)))
    return found
