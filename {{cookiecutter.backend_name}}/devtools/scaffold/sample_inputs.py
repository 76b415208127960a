"""The inputs that the generated tests and the README send."""

from __future__ import annotations

import math
from dataclasses import dataclass

from .answers import Project
from .datatypes import DataType
from .quoting import cpp_string
from .tensors import Tensor, parse_tensors

# For every dim of any length, so that those of one name agree.
_EXAMPLE_EXTENT = 2


@dataclass(frozen=True)
class Example:
    """An input to send, with its shape on the wire."""

    tensor: Tensor
    shape: tuple[int, ...]

    @property
    def cpp(self) -> str:
        data_type = self.tensor.type
        element = "std::string" if data_type.is_bytes else data_type.cpp
        values = f"std::vector<{element}>({math.prod(self.shape)}, {_one(data_type)})"
        shape = ", ".join(map(str, self.shape))
        return f"{{{cpp_string(self.tensor.name)}, {values}, {{{shape}}}}}"

    @property
    def numpy(self) -> str:
        data_type = self.tensor.type
        if data_type.is_bytes:
            return f'np.full({list(self.shape)}, b"text", object)'
        special = {"BF16": "ml_dtypes.bfloat16", "BOOL": "bool"}
        return f"np.ones({list(self.shape)}, {special.get(data_type.wire, 'np.' + data_type.name)})"


def examples(project: Project, wire_inputs: str = "") -> list[Example]:
    """Return every input. `wire_inputs` stands in for the answer where a config reshapes them."""
    batch = (1,) * project.batched
    return [
        Example(tensor, batch + tuple(_EXAMPLE_EXTENT if d == -1 else d for d in tensor.wire_dims))
        for tensor in (parse_tensors(wire_inputs) if wire_inputs else project.inputs)
    ]


def _one(data_type: DataType) -> str:
    special = {"BOOL": "true", "BYTES": '"text"'}
    return "1.0F" if data_type.is_half else special.get(data_type.wire, "1")
