"""Plan a pipeline that serves any signature, for the templates to write out.

An output copies a required input of its type and dims, where there is one, and is otherwise zeros.
One output is *featured*: the stub fills it element by element, in a kernel for CUDA, to show how.
In a sequence it holds the number of earlier requests.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .answers import Project
from .datatypes import DataType
from .names import dim_constant, member_names
from .quoting import cpp_string
from .tensors import Tensor

_CONTROL = "Controls, which the server supplies."
_BATCH_INPUT = "What batch_input makes for each call; see tp::jagged."
_STATE_BEFORE = "Implicit state, as the sequence's last request left it."
_STATE_AFTER = "Implicit state, for the sequence's next request."
_ON_HOST = _CONTROL, _BATCH_INPUT


@dataclass(frozen=True)
class Member:
    """A tensor as a member of Inputs or Outputs."""

    tensor: Tensor
    name: str
    batched: bool
    on_device: bool
    is_any: bool
    """Whether only the config declares it."""
    note: str = ""
    """What it is, if the server supplies or keeps it."""
    flat: bool = False
    """Whether it has the elements of all requests in one dim."""

    @property
    def rank(self) -> int:
        return len(self.tensor.dims) + self.batched

    @property
    def open_axes(self) -> dict[int, str]:
        """With the name of each, or ""."""
        axes = enumerate(self.tensor.written_dims, int(self.batched))
        return {a: d if isinstance(d, str) else "" for a, d in axes if isinstance(d, str) or d < 0}

    def of(self, struct: str) -> str:
        if self.is_any:
            return f"{struct}[{cpp_string(self.tensor.name)}]"
        return f"{struct}.{self.name}"

    def declaration(self, side: str) -> str:
        kind = f"{'Optional' * self.tensor.optional}{'Device' * self.on_device}{side}"
        dims = [dim_constant(d) if isinstance(d, str) else d for d in self.tensor.written_dims]
        arguments = _commas([self.tensor.type.cpp, *["tp::Batch"] * self.batched, *dims])
        return f"tp::{kind}<{arguments}> {self.name}{{{cpp_string(self.tensor.name)}}};"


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
    def named_dims(self) -> dict[str, str]:
        """The constant for each letter."""
        members = (*self.inputs, *self.outputs)
        return {n: dim_constant(n) for member in members for n in member.tensor.dim_names if n}

    @property
    def copies(self) -> bool:
        return self.output.name in self.sources

    @property
    def copies_by_position(self) -> bool:
        """If so, an engine's stub need name no tensor, and serves other configs too."""
        sources = tuple(self.sources.get(output.name) for output in self.outputs)
        return self.output.is_any and sources == self.inputs[: len(sources)]

    @property
    def kernel_takes_input(self) -> bool:
        return self.output.on_device and self.input.on_device and not self.input.tensor.optional

    @property
    def reads_input(self) -> bool:
        if self.input.is_any or self.output.is_any:
            return False
        return (
            self.kernel_takes_input
            or self.copies
            or any(
                self._followed_axis(output) is not None
                for output in self.outputs
                if output.name not in self.sources
            )
        )

    @property
    def element(self) -> str:
        """The value of `output[i]`."""
        if self.copies:
            return "input[i]"
        return (_step if self.counts_steps else _zero)(self.output.tensor.type)

    @property
    def other_statements(self) -> list[str]:
        return [
            f"{output.of('out')}.assign({self.sources[output.name].of('in')});"
            if output.name in self.sources
            else f"{output.of('out')}.allocate({self.extents(output)});"
            for output in self.outputs
            if output != self.output or output.is_any
        ]

    def extents(self, output: Member) -> str:
        """What to pass to `allocate`."""
        if output.is_any:
            rows = [f"{self.input.of('in')}.shape()[0]"] * output.batched
            return f"{{{_commas([*rows, *map(abs, output.tensor.dims)]) or 1}}}"
        if output.flat:
            return f"{output.of('out')}.expectedSize()"
        axes = output.open_axes
        required = [member for member in self.inputs if not member.tensor.optional]
        if all(_extents_named(name, required) for name in axes.values() if name):
            axes = {axis: name for axis, name in axes.items() if not name}
        if output.name in self.sources:
            return _commas([f"input.extent({axis})" for axis in axes])
        extents = {axis: self._extent(name) for axis, name in axes.items()}
        if (axis := self._followed_axis(output)) is not None:
            extents[axis] = f"input.extent({min(self.input.open_axes)})"
        return _commas(list(extents.values()))

    def _followed_axis(self, output: Member) -> int | None:
        """Only one follows the input: with more, the size would grow as a power of its length."""
        can_lead = self.input.open_axes and not (self.input.tensor.optional or self.input.is_any)
        can_lead = can_lead and not (self.input.flat or output.flat)
        axis, name = next(iter(output.open_axes.items()), (None, ""))
        return axis if can_lead and not name else None

    def _extent(self, name: str) -> str:
        required = [member for member in self.inputs if not member.tensor.optional]
        if settled := _extents_named(name, required):
            return settled[0]
        # The extents of an absent input are 0.
        given = _extents_named(name, self.inputs) or ["1"]
        return given[0] if len(given) == 1 else f"std::max({{{_commas(given)}}})"


def plan_stub(project: Project) -> Stub:
    before = {output.name: tensor for tensor, output in project.states}
    after = {output.name: output for _, output in project.states}
    listed = {tensor.name for tensor in project.outputs}
    inputs = _members(
        project,
        project.any_inputs,
        [(tensor, "") for tensor in project.inputs]
        + [(control, _CONTROL) for control in project.controls]
        + [(tensor, _STATE_BEFORE) for tensor in before.values()]
        + [(tensor, _BATCH_INPUT) for tensor in project.batch_inputs],
        project.flat_inputs,
    )
    outputs = _members(
        project,
        project.any_outputs,
        [(after[t.name], _STATE_AFTER) if t.name in after else (t, "") for t in project.outputs]
        + [(tensor, _STATE_AFTER) for name, tensor in after.items() if name not in listed],
        project.flat_outputs,
    )
    sent = inputs[: len(project.inputs)]
    output = min(outputs[: len(project.outputs)], key=lambda m: (bool(m.note), not m.on_device))
    sources = {}
    if project.any_inputs == project.any_outputs:
        sources = _match_sources(
            [m for m in sent if not m.flat], [m for m in outputs if not (m.note or m.flat)]
        )
        if project.has_steps and not output.is_any:
            sources.pop(output.name, None)
        by_name = {member.tensor.name: member for member in inputs}
        sources |= {m.name: by_name[before[m.tensor.name].name] for m in outputs if m.note}
    best_input = min(sent, key=lambda m: (m.tensor.optional, m.on_device != output.on_device))
    featured_input = sources.get(output.name, best_input)
    counts_steps = project.has_steps and not (output.name in sources or output.is_any)
    return Stub(inputs, outputs, sources, featured_input, output, counts_steps)


def _members(
    project: Project, is_any: bool, noted: Sequence[tuple[Tensor, str]], flat: Sequence[str]
) -> tuple[Member, ...]:
    members = []
    names = member_names(tensor.name for tensor, _ in noted)
    for (tensor, note), name in zip(noted, names, strict=True):
        on_device = project.cuda and not (tensor.type.is_bytes or is_any or note in _ON_HOST)
        is_flat = tensor.name in flat or (note == _BATCH_INPUT and tensor.dims == (-1,))
        declared = replace(tensor, dims=(-1,), dim_names=()) if is_flat else tensor
        batched = project.batched and not is_flat
        members.append(Member(declared, name, batched, on_device, is_any, note, is_flat))
    return tuple(members)


def _match_sources(inputs: Sequence[Member], outputs: Sequence[Member]) -> dict[str, Member]:
    """Pair the n-th output of a type and dims with the n-th such input, or else the last."""
    waiting: dict[tuple[DataType, tuple[int | str, ...]], list[Member]] = {}
    for member in inputs:
        if not member.tensor.optional:
            # An output's -1 fits a named dim too.
            for dims in {member.tensor.written_dims, member.tensor.dims}:
                waiting.setdefault((member.tensor.type, dims), []).append(member)
    sources = {}
    for output in outputs:
        if alike := waiting.get((output.tensor.type, output.tensor.written_dims)):
            sources[output.name] = alike.pop(0) if len(alike) > 1 else alike[0]
    return sources


def _extents_named(name: str, inputs: Sequence[Member]) -> list[str]:
    return [
        f"in.{member.name}.extent({axis})"
        for member in inputs
        for axis, other in member.open_axes.items()
        if name and other == name
    ]


def _zero(data_type: DataType) -> str:
    return (
        "0.0F" if data_type.is_half else {"BOOL": "false", "BYTES": '""'}.get(data_type.wire, "0")
    )


def _step(data_type: DataType) -> str:
    special = {"BOOL": "step > 0", "BYTES": "std::to_string(step)", "INT32": "step"}
    cast = f"static_cast<{'float' if data_type.is_half else data_type.cpp}>(step)"
    return special.get(data_type.wire, cast)


def _commas(items: Sequence[object]) -> str:
    return ", ".join(map(str, items))
