"""Whether memory, or the number of open files, grows with the number of events.

A table or a cache that is filling grows too. So the events double in number, round after round,
until the growth stops or slows, or until there have been more than a cache is likely to hold.
"""

import contextlib
import functools
import itertools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..tensors import Array
from .answers import is_refused, outputs_in
from .cases import Case, scaled
from .findings import Finding, NotRunError, Outcome
from .runs import CrashError, Run
from .subject import Subject

# By what is measured, the least growth in a round that is not noise.
_GAUGES = {"bytes of heap": 6 << 10, "bytes of mapped memory": 1 << 19, "open files": 3}
_QUIET_EVENTS, _QUIET_SECONDS = 4000, 1
_DECISIVE_BYTES, _DECISIVE_FILES = 1 << 30, 400
_MOST_SECONDS = 90
# How many events make growth a fault where time runs out, and how many are sent if it does not.
_REPEATED, _NEW, _FOR_ADVICE = range(10_000, 2**18), range(30_000, 2**17), range(10_000, 2**14)
_BURST_SECONDS = 0.5
_KINDS_OF_CASE = 4
_FIRST_NUMBER = 2**20
_LEAST_IDS = 10

_Change = Callable[[Array, int], Array]
"""Makes an input new, for the event of that number."""


@dataclass(frozen=True)
class _Load:
    send: Callable[[Run, int], int]
    """Sends so many rounds of a few cases, and gives their number."""
    cases: Sequence[Case]
    """For a replay."""
    counts: range
    what: str
    cause: str
    is_fault: bool = True


def check(subject: Subject) -> Outcome:
    subject.require_answers()
    counts = []
    for load in _loads(subject):
        count, growth = _measure(subject, load)
        counts.append(f"{count:,} {load.what}")
        if growth:
            problem = f"each event takes {growth}, even after {counts[-1]}"
            finding = Finding(problem, load.cause, load.cases, is_fault=load.is_fault)
            return Outcome(", ".join(counts), [finding])
    return Outcome(", ".join(counts))


def _loads(subject: Subject) -> Iterator[_Load]:
    by_size = sorted(subject.answered, key=lambda case: abs(case.size - subject.base.size))
    some = by_size[:_KINDS_OF_CASE]
    # An early return or an error may skip the cleaning up.
    refused = {
        str(subject.answers[c])[:30]: c
        for c in [*subject.edges, *subject.cases]
        if is_refused(subject.answers[c])
    }
    same = [*some, *subject.edges[:1], *[*refused.values()][:_KINDS_OF_CASE]]

    def repeat(run: Run, rounds: int) -> int:
        for case in same:
            burst = subject.repeats_in(_BURST_SECONDS, case)
            for done in range(0, rounds, burst):
                run.answers(case, min(burst, rounds - done))
        return rounds * len(same)

    cause = "a leak, or a member or static that each call adds to and nothing clears"
    yield _Load(repeat, same, _REPEATED, "repeated events", cause)

    cause = "a cache or a map, by input or by id, with no limit or a higher one"
    change = _shuffled if _takes(subject, _shuffled) else scaled
    yield _Load(_new_events(some, change), some, _NEW, "new events", cause)

    numbered = [name for name, a in subject.base.events[0].inputs.items() if _holds_numbers(a)]
    if numbered and _takes(subject, _numbered):
        send, what = _new_events(some, _numbered), "events with new integers"
        if any(_is_an_id(name, subject.cases) for name in numbered):
            yield _Load(send, subject.cases, _NEW, what, cause)
        else:
            cause += ". It matters only if clients send ever new integers"
            yield _Load(send, some, _FOR_ADVICE, what, cause, is_fault=False)


def _is_an_id(name: str, cases: Sequence[Case]) -> bool:
    """Whether that input starts with another number in each of many events."""
    inputs = [case.events[0].inputs for case in cases]
    firsts = {each[name].flat[:1].tobytes() for each in inputs if name in each}
    return len(firsts) == len(cases) > _LEAST_IDS


def _new_events(cases: Sequence[Case], change: _Change) -> Callable[[Run, int], int]:
    numbers = itertools.count(1)

    def send(run: Run, rounds: int) -> int:
        for index in range(rounds * len(cases)):
            run.answers(_made_new(cases[index % len(cases)], change, next(numbers)))
        return rounds * len(cases)

    return send


def _made_new(case: Case, change: _Change, number: int) -> Case:
    return case.changed(lambda _, array: change(array, number)).renamed(f" #{number}")


def _takes(subject: Subject, change: _Change) -> bool:
    """Whether such an event is answered, and in about the usual time."""
    with contextlib.suppress(CrashError), subject.launcher.start() as run:
        run.answers(subject.base)
        for number in 1, 2, 3:  # a busy machine can hold up any one call
            start = time.monotonic()
            answers = run.answers(_made_new(subject.base, change, number))
            if is_quick := time.monotonic() - start < 5 * subject.seconds[subject.base] + 0.02:
                break
        sizes = [
            sum(array.size for _, array in outputs_in([each]))
            for each in (answers, subject.answers[subject.base])
        ]
        return is_quick and not is_refused(answers) and sizes[0] <= 10 * (sizes[1] + 1)
    return False


def _shuffled(array: Array, number: int) -> Array:
    if array.dtype == object:
        return np.asarray(array + b"%d" % number, object)
    if array.dtype.kind in "iu":
        return np.asarray(_random().permuted(array))
    return scaled(array, number)


@functools.cache
def _random() -> np.random.Generator:
    return np.random.default_rng(0)


def _holds_numbers(array: Array) -> bool:
    return array.dtype.kind in "iu" and array.itemsize >= 4 and array.size > 0


def _numbered(array: Array, number: int) -> Array:
    """Downwards, or a buffer of that size would grow."""
    if _holds_numbers(array):
        array = array.copy()
        array.flat[0] = _FIRST_NUMBER - number
    return array


def _measure(subject: Subject, load: _Load) -> tuple[int, str]:
    """How many events were sent, and what each adds, if that does not stop."""
    with subject.launcher.start() as run:
        start, rounds = time.monotonic(), 1
        count = load.send(run, rounds)
        readings = [_read_gauges(subject, run)]
        while True:
            count += load.send(run, rounds)
            rounds, seconds = 2 * rounds, time.monotonic() - start
            readings.append(_read_gauges(subject, run))
            gains = dict(zip(_GAUGES, np.diff(readings, axis=0).T, strict=True))
            growing = [name for name, least in _GAUGES.items() if gains[name][-1] > least]
            if not growing and (count >= _QUIET_EVENTS or seconds > _QUIET_SECONDS):
                return count, ""
            heap, mapped, files = (each.sum() for each in gains.values())
            is_much = max(heap, mapped) > _DECISIVE_BYTES or files > _DECISIVE_FILES
            is_over = is_much or count >= load.counts.stop or 2 * seconds > _MOST_SECONDS
            if is_over and len(readings) > 3:
                break
    for name in growing:
        *_, first, second, third = gains[name]
        if first > 0 and second > 0 and third > 1.5 * second:  # twice the events, twice the growth
            growth = f"{2 * third / count:,.1f} more {name}"
            if is_much or count >= load.counts.start:
                return count, growth
            raise NotRunError(
                f"it took {growth} for each of {count:,} {load.what}, which are too few to tell a "
                "leak from a cache that is filling; try smaller events"
            )
    return count, ""


def _read_gauges(subject: Subject, run: Run) -> list[int]:
    run.answers(subject.base, heap=True)  # so that buffers are as they were the last time
    files = os.listdir(f"/proc/{run.process.popen.pid}/fd")  # noqa: PTH208 (only their number)
    return [run.heap_bytes, run.memory("VmData"), len(files)]
