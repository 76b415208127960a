"""A tensor's bytes, as Triton sends them."""

import functools
from collections.abc import Sequence

import numpy as np
from tritonclient.utils import deserialize_bytes_tensor, serialize_byte_tensor, triton_to_np_dtype

from .arrays import Array, datatype_of, for_wire

_numpy_type = functools.cache(triton_to_np_dtype)


def to_wire(array: Array) -> bytes:
    array = for_wire(array)
    is_text = datatype_of(array) == "BYTES" and array.size > 0
    raw: bytes = serialize_byte_tensor(array).item() if is_text else array.tobytes()
    return raw


def from_wire(raw: bytes, datatype: str, shape: Sequence[int] = (-1,)) -> Array:
    if datatype == "BYTES":
        return np.asarray(deserialize_bytes_tensor(raw), object).reshape(shape)
    return np.frombuffer(raw, _numpy_type(datatype)).reshape(shape)
