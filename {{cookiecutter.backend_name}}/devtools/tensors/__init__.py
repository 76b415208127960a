"""A model's tensors, and arrays that fit them."""

from .arrays import Array, datatype_of, for_wire
from .conversion import convert, convert_values, parse_real
from .random_values import random_inputs
from .signature import DimNames, Signature, Tensor, fits, format_shape
from .wire import from_wire, to_wire

__all__ = [
    "Array",
    "DimNames",
    "Signature",
    "Tensor",
    "convert",
    "convert_values",
    "datatype_of",
    "fits",
    "for_wire",
    "format_shape",
    "from_wire",
    "parse_real",
    "random_inputs",
    "to_wire",
]
