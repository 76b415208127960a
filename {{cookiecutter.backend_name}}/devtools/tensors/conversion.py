"""Turns what a user gave into a tensor's type and shape."""

import math
import reprlib
from decimal import Decimal
from typing import Any

import ml_dtypes
import numpy as np

from ..errors import DevError
from .arrays import Array
from .signature import Tensor, format_shape

_NUMBERS = (int, float, Decimal, np.integer, np.floating, np.bool_)


def parse_real(text: str) -> float | Decimal:
    """A Decimal where the float would be a whole number other than the one that is written."""
    value = float(text)
    if math.isinf(value) and "inf" not in text.lower():
        raise DevError(f"{text[:40]} is too large for any type")
    return Decimal(text) if value.is_integer() and Decimal(text) != value else value


def convert(values: Any, tensor: Tensor) -> Array:
    """Nested lists or an array in the tensor's type. Floats may round; nothing else may change."""
    array = convert_values(values, tensor)
    return array.reshape(tensor.full_shape(array.shape))


def convert_values(values: Any, tensor: Tensor) -> Array:
    """As `convert`, for a part of the tensor: the shape stays."""
    try:
        array = values if isinstance(values, np.ndarray) else _from_lists(values)
        if array.ndim > len(tensor.shape):  # NumPy cannot even walk the deepest
            raise ValueError(f"got the shape {format_shape(array.shape)}")
        array = _as_text(array) if tensor.datatype == "BYTES" else _as_numbers(array, tensor)
    except (ValueError, MemoryError) as error:
        raise DevError(f"input {tensor}: {error}") from None
    return array


def _from_lists(values: Any) -> Array:
    # As objects, integers beyond 2**53 stay exact beside floats and negative numbers.
    array = np.array(values, dtype=object)
    if any(isinstance(item, list | tuple | np.ndarray) for item in array.ravel()):
        raise ValueError("its rows differ in length; every row needs the same")
    return array


def _as_text(array: Array) -> Array:
    items = array.ravel().tolist()
    if others := [item for item in items if not isinstance(item, str | bytes)]:
        raise ValueError(f"expected strings, got {reprlib.repr(others[0])}")
    try:
        encoded = [item.encode() if isinstance(item, str) else item for item in items]
    except UnicodeEncodeError as error:
        raise ValueError(
            f"{reprlib.repr(error.object)} holds {error.object[error.start]!a}, which is half of a "
            'character; write both halves, or give raw bytes as {"b64": "..."}'
        ) from None
    return np.array(encoded, object).reshape(array.shape)


def _as_numbers(array: Array, tensor: Tensor) -> Array:
    if array.dtype == tensor.dtype:
        return array
    if array.dtype == np.dtype("V2") and tensor.datatype == "BF16":
        return array.view(tensor.dtype)  # what np.save makes of ml_dtypes.bfloat16
    if array.dtype.names:
        raise ValueError(f"expected plain numbers, got the fields {', '.join(array.dtype.names)}")
    if array.dtype.kind in "OSUTVcMm":
        array = array.astype(object)
        for item in array.flat:
            if not isinstance(item, _NUMBERS):
                raise ValueError(f"expected numbers, got {reprlib.repr(item)}")
    with np.errstate(all="ignore"):
        if tensor.dtype.kind in "biu":
            return _as_integers(array, tensor)
        try:
            wide = array.astype(np.float64)
        except OverflowError:
            raise ValueError(f"a value is too large for {tensor.datatype}") from None
        result = wide.astype(tensor.dtype)
        overflowed = np.isfinite(wide) & ~np.isfinite(result)
    if overflowed.any():
        largest = float(ml_dtypes.finfo(tensor.dtype).max)  # type: ignore[no-untyped-call]
        raise ValueError(f"{wide[overflowed].flat[0]:g} is beyond the type's limit of {largest:g}")
    return result


def _as_integers(array: Array, tensor: Tensor) -> Array:
    limits = None if tensor.datatype == "BOOL" else np.iinfo(tensor.dtype)
    low, high = (limits.min, limits.max) if limits else (0, 1)
    if (
        array.dtype.kind in "biu"
        and array.size
        and low <= int(array.min()) <= int(array.max()) <= high
    ):
        return array.astype(tensor.dtype)
    exact = array.astype(object)  # Python compares integers with floats without rounding
    for item in exact.flat:
        if not (low <= item <= high and item == int(item)):
            raise ValueError(f"expected whole numbers from {low} to {high}, got {item}")
    return exact.astype(tensor.dtype)
