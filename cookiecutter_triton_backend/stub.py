"""Plan a pipeline that serves any signature, for the templates to write out.

An output copies a required input of its type and dims, where there is one, and is otherwise zeros.
One output is *featured*: the stub fills it element by element, in a kernel for CUDA, to show how.
In a sequence it holds the number of earlier requests.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from .answers import Project
from .datatypes import DataType
from .names import member_names
from .quoting import cpp_string
from .tensors import Tensor, parse_tensors

# What tests and the README send for a dim of any length.
_EXAMPLE_EXTENT = 2


@dataclass(frozen=True)
class Member:
    """A tensor as a member of Inputs or Outputs."""

    tensor: Tensor
    name: str
    batched: bool
    on_device: bool

    @property
    def rank(self) -> int:
        return len(self.tensor.dims) + self.batched

    @property
    def open_axes(self) -> list[int]:
        return [axis for axis, dim in enumerate(self.tensor.dims, int(self.batched)) if dim == -1]

    def declaration(self, side: str) -> str:
        kind = f"{'Optional' * self.tensor.optional}{'Device' * self.on_device}{side}"
        batch = ["tp::Batch"] * self.batched
        arguments = ", ".join([self.tensor.type.cpp, *batch, *map(str, self.tensor.dims)])
        return f"tp::{kind}<{arguments}> {self.name}{{{cpp_string(self.tensor.name)}}};"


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
        return f"{{{cpp_string(self.tensor.name)}, {values}, {{{_commas(self.shape)}}}}}"

    @property
    def numpy(self) -> str:
        data_type = self.tensor.type
        if data_type.is_bytes:
            return f'np.full({list(self.shape)}, b"text", object)'
        special = {"BF16": "ml_dtypes.bfloat16", "BOOL": "bool"}
        return f"np.ones({list(self.shape)}, {special.get(data_type.wire, 'np.' + data_type.name)})"


@dataclass(frozen=True)
class Stub:
    inputs: tuple[Member, ...]
    outputs: tuple[Member, ...]
    sources: dict[str, Member]
    """The input that an output copies, by the output's member name."""
    input: Member
    """The featured input, whose view the stub calls `input`."""
    output: Member
    """The featured output, whose view the stub calls `output`."""
    counts_steps: bool

    @property
    def copies(self) -> bool:
        return self.output.name in self.sources

    @property
    def kernel_takes_input(self) -> bool:
        return self.output.on_device and self.input.on_device and not self.input.tensor.optional

    @property
    def reads_input(self) -> bool:
        sized_by_input = any("input" in self.extents(output) for output in self._allocated)
        return self.copies or self.kernel_takes_input or sized_by_input

    @property
    def element(self) -> str:
        """The value of `output[i]`."""
        if self.copies:
            return "input[i]"
        return (_step if self.counts_steps else _zero)(self.output.tensor.type)

    @property
    def other_statements(self) -> list[str]:
        return [
            f"out.{output.name}.assign(in.{self.sources[output.name].name});"
            if output.name in self.sources
            else f"out.{output.name}.allocate({self.extents(output)});"
            for output in self.outputs
            if output != self.output
        ]

    def extents(self, output: Member) -> str:
        """What to pass to `allocate`."""
        if output.name in self.sources:
            return _commas([f"input.extent({axis})" for axis in output.open_axes])
        extents = ["1"] * len(output.open_axes)
        # Only one follows the input: with more, the size would grow as a power of its length.
        if extents and self.input.open_axes and not self.input.tensor.optional:
            extents[0] = f"input.extent({self.input.open_axes[0]})"
        return _commas(extents)

    @property
    def _allocated(self) -> list[Member]:
        return [output for output in self.outputs if output.name not in self.sources]


def plan_stub(project: Project) -> Stub:
    inputs, outputs = _members(project.inputs, project), _members(project.outputs, project)
    output = next((member for member in outputs if member.on_device), outputs[0])
    sources = _match_sources(inputs, outputs)
    if project.sequences:
        sources.pop(output.name, None)
    best_input = min(inputs, key=lambda m: (m.tensor.optional, m.on_device != output.on_device))
    featured_input = sources.get(output.name, best_input)
    return Stub(inputs, outputs, sources, featured_input, output, project.sequences)


def examples(project: Project, wire_inputs: str = "") -> list[Example]:
    """Return every input. `wire_inputs` stands in for the answer where a config reshapes them."""
    batch = (1,) * project.batched
    return [
        Example(tensor, batch + tuple(_EXAMPLE_EXTENT if d == -1 else d for d in tensor.wire_dims))
        for tensor in (parse_tensors(wire_inputs) if wire_inputs else project.inputs)
    ]


def _members(tensors: Sequence[Tensor], project: Project) -> tuple[Member, ...]:
    names = member_names(tensor.name for tensor in tensors)
    return tuple(
        Member(tensor, name, project.batched, project.cuda and not tensor.type.is_bytes)
        for tensor, name in zip(tensors, names, strict=True)
    )


def _match_sources(inputs: Sequence[Member], outputs: Sequence[Member]) -> dict[str, Member]:
    """Pair the n-th output of a type and dims with the n-th such input, or else the last."""
    waiting: dict[tuple[DataType, tuple[int, ...]], list[Member]] = {}
    for member in inputs:
        if not member.tensor.optional:
            waiting.setdefault((member.tensor.type, member.tensor.dims), []).append(member)
    sources = {}
    for output in outputs:
        if alike := waiting.get((output.tensor.type, output.tensor.dims)):
            sources[output.name] = alike.pop(0) if len(alike) > 1 else alike[0]
    return sources


def _zero(data_type: DataType) -> str:
    return (
        "0.0F" if data_type.is_half else {"BOOL": "false", "BYTES": '""'}.get(data_type.wire, "0")
    )


def _one(data_type: DataType) -> str:
    special = {"BOOL": "true", "BYTES": '"text"'}
    return "1.0F" if data_type.is_half else special.get(data_type.wire, "1")


def _step(data_type: DataType) -> str:
    special = {"BOOL": "step > 0", "BYTES": "std::to_string(step)", "INT32": "step"}
    cast = f"static_cast<{'float' if data_type.is_half else data_type.cpp}>(step)"
    return special.get(data_type.wire, cast)


def _commas(items: Sequence[object]) -> str:
    return ", ".join(map(str, items))
