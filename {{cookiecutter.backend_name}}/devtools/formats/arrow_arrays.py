"""Arrow's arrays as our columns, and back."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import extras
from ..tensors import Array
from .columns import Column, offsets_of


def _arrow() -> Any:
    return extras.load("pyarrow")


def leaves(kind: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """The paths to the plain values inside a type, each after `path`."""
    kind = getattr(kind, "storage_type", kind)
    if _arrow().types.is_struct(kind):
        for field in kind:
            yield from leaves(field.type, (*path, field.name))
    elif kind.num_fields:  # any kind of list, or a map, which is a list of keys and values
        yield from leaves(kind.field(0).type, path)
    else:
        yield path


def column_of(array: Any, path: Sequence[str]) -> Column:
    arrow, fields = _arrow(), list(path)
    offsets: list[Array] = []
    nulls: list[Array | None] = []
    while True:
        if isinstance(array, arrow.FixedShapeTensorArray):
            array = _as_lists(array)
        array = getattr(array, "storage", array)
        if arrow.types.is_struct(array.type):
            array = array.flatten()[array.type.get_field_index(fields.pop(0))]
            continue
        nulls.append(_numpy(array.is_null()) if array.null_count else None)
        if not array.type.num_fields:
            return Column(_values(array), offsets, nulls)
        if arrow.types.is_map(array.type):
            array = array.view(arrow.list_(array.type.field(0)))
        offsets.append(offsets_of(_numpy(array.value_lengths().fill_null(0))))
        array = array.flatten()


def array_of(column: Column, text_type: str) -> Any:
    """`text_type` is "string" or "bytes"."""
    arrow, kind = _arrow(), None
    if column.values.dtype == object:
        kind = arrow.large_binary() if text_type == "bytes" else arrow.string()
    array = arrow.array(column.values, kind, mask=column.nulls[-1])
    for offsets, nulls in reversed(list(zip(column.offsets, column.nulls, strict=False))):
        mask = None if nulls is None else arrow.array(nulls)
        array = arrow.LargeListArray.from_arrays(offsets, array, mask=mask)
    return array


def _as_lists(tensors: Any) -> Any:
    array = tensors.drop_null().to_numpy_ndarray()
    lists = _arrow().array(array.ravel())
    for extent in reversed(array.shape[1:]):
        lists = _arrow().FixedSizeListArray.from_arrays(lists, extent)
    present = _numpy(tensors.is_valid())
    return lists.take(_arrow().array(np.cumsum(present) - 1, mask=~present))


def _values(array: Any) -> Array:
    if _arrow().types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if not _arrow().types.is_primitive(array.type):  # strings and decimals
        return np.array(array.to_pylist(), object)
    if not array.null_count:
        return _numpy(array)
    # NumPy would turn integers into floats, to make room for NaN.
    present = _numpy(array.drop_null())
    values = np.zeros(len(array), present.dtype)
    values[_numpy(array.is_valid())] = present
    return values


def _numpy(array: Any) -> Array:
    return np.asarray(array.to_numpy(zero_copy_only=False))
