"""Makes the events that show a fault as few and as small as it can, in a limited time."""

import bisect
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from ..tensors import Array, Signature
from .cases import Case, open_axes

Shows = Callable[[Sequence[Case]], bool]
"""Whether these, sent in turn to a new process, show the fault."""
_Item = TypeVar("_Item")
_SECONDS = 20
_MOST_TRIED_ONE_BY_ONE = 16


def fewest(items: Sequence[_Item], shows: Callable[[Sequence[_Item]], bool]) -> Sequence[_Item]:
    """A part of `items`, which as a whole show the fault. It is never empty."""
    deadline = time.monotonic() + _SECONDS

    def still(some: Sequence[_Item]) -> bool:
        return time.monotonic() < deadline and shows(some)

    if len(items) < 2 or still(items[-1:]):
        return items[-1:]
    # Each search ends at a length that has been seen to show it.
    items = items[: 1 + bisect.bisect(range(1, len(items)), False, key=lambda n: still(items[:n]))]
    items = items[
        -1 - bisect.bisect(range(1, len(items)), False, key=lambda n: still(items[-n:])) :
    ]
    if len(items) > 2 and still(ends := [items[0], items[-1]]):
        return ends
    for index in range(len(items) - 2, 0, -1) if len(items) <= _MOST_TRIED_ONE_BY_ONE else ():
        if still(others := [*items[:index], *items[index + 1 :]]):
            items = others
    return items


def with_fewest_before(cases: Sequence[Case], shows: Shows) -> list[Case]:
    """The last one stays, after as few of the others as it needs."""
    *earlier, last = cases
    if not earlier or shows([last]):
        return [last]
    return [*fewest(earlier, lambda some: shows([*some, last])), last]


def smallest(whole: Case, signature: Signature, shows: Callable[[Case], bool]) -> Case:
    """Cuts down its steps, and then each length that its inputs have."""
    case = whole.with_events(fewest(whole.events, lambda steps: shows(whole.with_events(steps))))
    lengths = {
        array.shape[axis]
        for event in case.events
        for name, array in event.inputs.items()
        for axis in open_axes(signature.inputs[name])
    }
    for length in sorted(lengths - {0, 1}):
        case = _cut(case, length, signature, shows)
    return Case(f"{whole.name}, cut down", case.events) if case.size < whole.size else case


def _cut(case: Case, length: int, signature: Signature, shows: Callable[[Case], bool]) -> Case:
    """Open dims of one length may belong together, so all keep the same indices."""

    def keeping(indices: Sequence[int]) -> Case:
        def change(name: str, array: Array) -> Array:
            for axis in open_axes(signature.inputs[name]):
                array = array.take(indices, axis) if array.shape[axis] == length else array
            return array

        return case.changed(change)

    return keeping(fewest(range(length), lambda indices: shows(keeping(indices))))
