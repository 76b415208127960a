"""Awkward's arrays as our columns, and back."""

from typing import Any

import numpy as np

from .. import extras
from .columns import Column, offsets_of


def column_of(array: Any) -> Column:
    """Of one that has no records."""
    ak, offsets, nulls = extras.load("awkward"), [], []
    while True:
        nulls.append(ak.to_numpy(ak.is_none(array)) if array.layout.is_option else None)
        if array.ndim == 1:
            break
        offsets.append(offsets_of(ak.to_numpy(ak.fill_none(ak.num(array), 0))))
        array = ak.flatten(array)
    if array.layout.purelist_parameter("__array__") in {"string", "bytestring"}:
        texts = [each or b"" for each in ak.to_list(array)]
        raw = [t if isinstance(t, bytes) else t.encode(errors="surrogateescape") for t in texts]
        return Column(np.array(raw, object), offsets, nulls)
    return Column(np.ma.getdata(ak.to_numpy(array)), offsets, nulls)


def array_of(column: Column, text_type: str) -> Any:
    """`text_type` is "string" or "bytes"."""
    ak, values = extras.load("awkward"), column.values
    if values.dtype == object:
        letters = ak.Array(np.frombuffer(b"".join(values), np.uint8))
        lengths = np.array(list(map(len, values)), np.int64)
        array = ak.enforce_type(ak.unflatten(letters, lengths), text_type)
    else:
        array = ak.Array(values)
    for offsets in reversed(column.offsets):
        array = ak.unflatten(array, np.diff(offsets))
    return array if column.nulls[0] is None else ak.mask(array, ~column.nulls[0])
