"""Triton's 14 types, and sample arrays of each, for the `transpose` test pipelines."""

import ml_dtypes
import numpy as np

# By wire name: the C++ element type and the NumPy one.
TYPES = {
    "BOOL": ("bool", np.bool_),
    **{f"UINT{n}": (f"std::uint{n}_t", np.dtype(f"uint{n}").type) for n in (8, 16, 32, 64)},
    **{f"INT{n}": (f"std::int{n}_t", np.dtype(f"int{n}").type) for n in (8, 16, 32, 64)},
    "FP16": ("tp::Half", np.float16),
    "FP32": ("float", np.float32),
    "FP64": ("double", np.float64),
    "BYTES": ("tp::Bytes", np.object_),
    "BF16": ("tp::BFloat16", ml_dtypes.bfloat16),
}


def transposer(datatype):
    return f"transpose<{TYPES[datatype][0]}>"


def sample(datatype):
    """A [2,3] array with the type's awkward values."""
    dtype = TYPES[datatype][1]
    if datatype == "BYTES":
        values = [b"", b"a\0b\0", "héllo ✓".encode(), b"\xff\xfe", b"x" * 1000, b"\4\0\0\0"]
    elif datatype == "BOOL":
        values = [True, False, False, True, True, False]
    elif "INT" in datatype:
        values = [np.iinfo(dtype).min, np.iinfo(dtype).max, 1, 2, 3, 4]
    else:
        values = [ml_dtypes.finfo(dtype).min, ml_dtypes.finfo(dtype).tiny, np.inf, 0.5, -2, 3]
    return np.array(values, dtype).reshape(2, 3)
