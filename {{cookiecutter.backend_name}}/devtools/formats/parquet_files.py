"""Reads and writes Parquet files, a few rows at a time."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import extras
from .arrow_arrays import array_of, column_of, leaves
from .columns import Column, chunk_rows
from .kinds import unreadable

_ABOUT = b"triton_pipeline"
_READ_BYTES = 1 << 18
_VALUE_BYTES = 8


def _partition_keys(path: Path) -> dict[str, Any]:
    """The values that the folders of a path such as `year=2024/a.parquet` give to all its rows."""
    arrow, datasets = extras.load("pyarrow"), extras.load("pyarrow.dataset")
    names = {part.partition("=")[0] for part in path.parts[:-1] if "=" in part}
    scheme = datasets.HivePartitioning(arrow.schema(dict.fromkeys(names, arrow.string())))
    keys = datasets.get_partition_keys(scheme.parse(str(path)))
    # Only where the number spells the text again, as 007 and 7 are two keys.
    return {
        k: int(v) if re.fullmatch("0|-?[1-9][0-9]{0,17}", v or "") else v for k, v in keys.items()
    }


class ParquetTable:
    def __init__(self, path: Path, inner: Path) -> None:
        """`inner` is its path within the data set's folder."""
        self._path, self._arrow = path, extras.load("pyarrow")
        keys = _partition_keys(inner) if inner.parent.name else {}
        with self._opened() as file:
            # The footer has a total too, which some writers leave at 0.
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            self.rows: int = sum(group.num_rows for group in groups)
            schema = file.schema_arrow
        self.about: str | None = (schema.metadata or {}).get(_ABOUT, b"").decode() or None
        self._keys = {name: value for name, value in keys.items() if name not in schema.names}
        paths = [path for field in schema for path in leaves(field.type, (field.name,))]
        self._paths = {".".join(path): path for path in paths}
        self.names: Sequence[str] = [*map(".".join, paths), *self._keys]

    def chunks(self, names: Sequence[str]) -> Iterator[tuple[int, Mapping[str, Column]]]:
        tops = list(dict.fromkeys(self._paths[name][0] for name in names if name in self._paths))
        with self._opened() as file:
            # One group at a time, or Arrow holds on to those that it has read.
            for index in range(file.num_row_groups):
                group = file.metadata.row_group(index)
                size = sum(
                    max(leaf.total_uncompressed_size, leaf.num_values * _VALUE_BYTES)
                    for leaf in map(group.column, range(group.num_columns))
                    if leaf.path_in_schema.startswith(tuple(tops))
                )
                rows = chunk_rows(group.num_rows, size)
                for batch in file.iter_batches(rows, [index], tops, use_threads=False):
                    yield len(batch), {name: self._column(batch, name) for name in names}

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        parquet = extras.load("pyarrow.parquet")
        options = {"buffer_size": _READ_BYTES, "pre_buffer": False}
        try:
            with parquet.ParquetFile(
                self._path, page_checksum_verification=True, **options
            ) as file:
                yield file
        except (self._arrow.ArrowException, OSError) as error:
            raise unreadable(self._path, "Parquet", error) from None

    def _column(self, batch: Any, name: str) -> Column:
        if name in self._keys:
            return column_of(self._arrow.repeat(self._keys[name], len(batch)), ())
        top, *fields = self._paths[name]
        return column_of(batch.column(top), fields)


class ParquetWriter:
    def __init__(self, path: Path, about: str) -> None:
        self._path, self._about, self._arrow = path, about, extras.load("pyarrow")
        self._file: Any = None

    def write(self, columns: Mapping[str, Column]) -> None:
        # Strings in lists are a tensor's, and may be any bytes. Others are text.
        arrays = {n: array_of(c, "bytes" if c.offsets else "string") for n, c in columns.items()}
        table = self._arrow.table(arrays, metadata={_ABOUT: self._about})
        if not self._file:
            self._file = extras.load("pyarrow.parquet").ParquetWriter(self._path, table.schema)
        self._file.write_table(table)

    def close(self) -> None:
        if self._file:
            self._file.close()
