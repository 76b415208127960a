"""NumPy arrays as Triton sees them."""

import functools
from typing import Any

from numpy.typing import NDArray
from tritonclient.utils import np_to_triton_dtype

from ..errors import DevError

Array = NDArray[Any]
_triton_type = functools.cache(np_to_triton_dtype)


def datatype_of(array: Array) -> str:
    datatype: str | None = _triton_type(array.dtype)
    if datatype is None:
        raise DevError(f"Triton has no data type for NumPy's {array.dtype}; convert the array")
    return datatype


def for_wire(array: Array) -> Array:
    """The same values in native byte order, with text as UTF-8."""
    if array.dtype.kind in "UT":
        return array.astype(object)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
