"""A model's tensors, and arrays that fit them."""

from .arrays import Array, datatype_of, for_wire
from .conversion import convert
from .random_values import random_inputs
from .signature import Signature, Tensor, fits, format_shape

__all__ = [
    "Array",
    "Signature",
    "Tensor",
    "convert",
    "datatype_of",
    "fits",
    "for_wire",
    "format_shape",
    "random_inputs",
]
