"""What the checks send as one unit: an event, or a whole sequence."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..client import Parameter
from ..client.events import Event, Step
from ..errors import DevError
from ..tensors import Array, Signature, Tensor

MOST_BYTES = 256 << 20
"""Of all the events, which stay in memory."""
_STEP_OF_A_FLOAT = 2.0**-20


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    """As a report calls it."""
    events: Sequence[Event]

    @property
    def size(self) -> int:
        return sum(array.size for event in self.events for array in event.inputs.values())

    def with_events(self, events: Sequence[Event], name: str = "") -> "Case":
        """The steps of a sequence get its flags anew."""
        if step := events[0].step:
            last = len(events) - 1
            events = [
                replace(e, step=Step(step.sequence, i == 0, i == last))
                for i, e in enumerate(events)
            ]
        return Case(name or self.name, events)

    def changed(self, change: Callable[[str, Array], Array], name: str = "") -> "Case":
        """`change` takes each input's name and values."""
        events = [
            replace(event, inputs={key: change(key, array) for key, array in event.inputs.items()})
            for event in self.events
        ]
        return Case(name or self.name, events)

    def renamed(self, suffix: str) -> "Case":
        """With new request ids, and a new sequence id."""
        events = [
            replace(
                e,
                name=e.name + suffix,
                step=e.step and replace(e.step, sequence=e.step.sequence + suffix),
            )
            for e in self.events
        ]
        return Case(self.name, events)


def gather(
    events: Iterable[Event], signature: Signature, parameters: Mapping[str, Parameter]
) -> list[Case]:
    """As many as fit in memory. A sequence that is cut short ends with its last step here."""
    groups: dict[str, list[Event]] = {}
    size = 0
    for event in events:
        if event.problem:
            raise DevError(f"event {event.name}: {event.problem}")
        name = f"sequence {event.sequence}" if event.step else f"event {event.name}"
        step = Step(name, True, True) if signature.keeps_state else None
        sent = replace(event, parameters={**event.parameters, **parameters}, step=step)
        groups.setdefault(name, []).append(sent)
        if (size := size + sum(array.nbytes for array in event.inputs.values())) > MOST_BYTES:
            break
    if not groups:
        raise DevError("the data set holds no events")
    return [Case(name, ()).with_events(steps) for name, steps in groups.items()]


def open_axes(tensor: Tensor) -> list[int]:
    """Without the batch dim."""
    return [axis for axis, dim in enumerate(tensor.dims, int(tensor.batched)) if dim < 0]


def most_open_axes(signature: Signature) -> int:
    return max((len(open_axes(tensor)) for tensor in signature.inputs.values()), default=0)


def unequal_dims_hint(case: Case, signature: Signature) -> str:
    """Empty unless its inputs differ in open dims that have no name."""
    all_names, extents = signature.dim_names(), {}
    for name, array in case.events[-1].inputs.items():
        tensor = signature.inputs[name]
        dims = zip(tensor.served_dims, all_names.get(name, ()), strict=False)
        axes = itertools.zip_longest(open_axes(tensor), (letter for dim, letter in dims if dim < 0))
        if own := {array.shape[axis] for axis, letter in axes if axis is not None and not letter}:
            extents[f'"{name}"'] = own
    if not extents or set.intersection(*extents.values()):
        return ""
    return (
        f"Inputs {', '.join(extents)} differ in length here; for those that must be equal, "
        "declare tp::Dim<'N'> in place of -1"
    )


def resized(array: Array, extents: Mapping[int, int]) -> Array:
    """Cut short or repeated, to these extents by axis."""
    for axis, extent in extents.items():
        if array.shape[axis]:
            array = array.take(np.arange(extent) % array.shape[axis], axis)
        else:
            shape = (*array.shape[:axis], extent, *array.shape[axis + 1 :])
            array = np.full(shape, b"" if array.dtype == object else 0, array.dtype)
    return array


def is_real(array: Array) -> bool:
    return array.dtype.kind not in "biuO"


def scaled(array: Array, steps: int) -> Array:
    """Real numbers become a little smaller, so that they are new but still plausible."""
    if not is_real(array):
        return array
    return np.asarray(array * np.float32(1 - steps * _STEP_OF_A_FLOAT), array.dtype)


def another(case: Case, signature: Signature) -> Case:
    """For a data set of one, as most checks need two."""

    def change(name: str, array: Array) -> Array:
        halves = {axis: (array.shape[axis] + 1) // 2 for axis in open_axes(signature.inputs[name])}
        return scaled(resized(array, halves), 2**17)

    return case.changed(change, f"a smaller copy of {case.name}").renamed(" copy")
