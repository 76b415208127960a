"""Reads Parquet files, a few rows at a time."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import extras
from ..errors import DevError
from ..tensors import Array
from .columns import Column, chunk_rows

START = b"PAR1"
_READ_BYTES = 1 << 18
_VALUE_BYTES = 8


class ParquetTable:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._arrow = extras.load("pyarrow")
        with self._opened() as file:
            self.rows: int = file.metadata.num_rows
            self.schema = file.schema_arrow
        self._paths = {
            ".".join(path): path
            for field in self.schema
            for path in self._leaves(field.type, (field.name,))
        }
        self.names: Sequence[str] = list(self._paths)

    def chunks(self, names: Sequence[str]) -> Iterator[tuple[int, Mapping[str, Column]]]:
        tops = list(dict.fromkeys(self._paths[name][0] for name in names))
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
        try:
            with parquet.ParquetFile(self._path, buffer_size=_READ_BYTES, pre_buffer=False) as file:
                yield file
        except (self._arrow.ArrowException, OSError) as error:
            raise DevError(f"not a whole Parquet file ({error}); copy or save it again") from None

    def _leaves(self, kind: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        kind = getattr(kind, "storage_type", kind)
        if self._is_list(kind):
            yield from self._leaves(kind.value_type, path)
        elif self._arrow.types.is_struct(kind):
            for field in kind:
                yield from self._leaves(field.type, (*path, field.name))
        else:
            yield path

    def _is_list(self, kind: Any) -> bool:
        types = self._arrow.types
        return any(f(kind) for f in (types.is_list, types.is_large_list, types.is_fixed_size_list))

    def _column(self, batch: Any, name: str) -> Column:
        top, *fields = self._paths[name]
        array, nulls = batch.column(top), []
        offsets: list[Array] = []
        while True:
            if isinstance(array, self._arrow.FixedShapeTensorArray):
                array = self._as_lists(array.to_numpy_ndarray())
            array = getattr(array, "storage", array)
            if self._arrow.types.is_struct(array.type):
                array = array.flatten()[array.type.get_field_index(fields.pop(0))]
                continue
            nulls.append(_numpy(array.is_null()) if array.null_count else None)
            if not self._is_list(array.type):
                return Column(self._values(array), offsets, nulls)
            lengths = _numpy(array.value_lengths().fill_null(0))
            offsets.append(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))
            array = array.flatten()

    def _as_lists(self, array: Array) -> Any:
        lists = self._arrow.array(array.ravel())
        for extent in reversed(array.shape[1:]):
            lists = self._arrow.FixedSizeListArray.from_arrays(lists, extent)
        return lists

    def _values(self, array: Any) -> Array:
        if self._arrow.types.is_dictionary(array.type):
            array = array.dictionary_decode()
        if not array.null_count:
            return _numpy(array)
        # NumPy would turn integers into floats, to make room for NaN.
        present = _numpy(array.drop_null())
        values = np.zeros(len(array), present.dtype)
        values[_numpy(array.is_valid())] = present
        return values


def _numpy(array: Any) -> Array:
    return np.asarray(array.to_numpy(zero_copy_only=False))
