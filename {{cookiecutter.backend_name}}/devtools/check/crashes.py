"""Turns crashes into findings: one for each place, with the least that is seen to do the same."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..tensors import format_shape
from . import shrinking
from .cases import Case, unequal_dims_hint
from .findings import Finding
from .runs import CrashError, Launcher
from .subject import Subject

_MOST_FINDINGS = 3
_MOST_VALUES_SHOWN = 12
_HANG_SECONDS = 0.3
_INPUT_CAUSE = (
    "the code takes for granted something about its input that a client can break. Check it, and "
    "throw tp::InvalidArgument"
)
_STATE_CAUSE = (
    "state kept between events, since a new process survives the last event alone. Look for a "
    "member or static that an earlier event sized, freed or overwrote"
)
_HANG_CAUSE = "a loop whose end depends on the input's values. If it is only slow, raise --timeout"


def findings(subject: Subject, crashes: Iterable[CrashError]) -> Iterator[tuple[str, Finding]]:
    """Each with its check: `order` if the crash needs an earlier event, and otherwise `edges`."""
    distinct: dict[str, dict[str, tuple[CrashError, Sequence[Case]]]] = {"order": {}, "edges": {}}
    for crash in crashes:
        cases = _events_needed(subject, crash)
        places = distinct["order" if len(cases) > 1 else "edges"]
        place = crash.line or crash.what
        if place not in places or not places[place][1]:
            places[place] = crash, cases
    for check, places in distinct.items():
        for crash, cases in [*places.values()][:_MOST_FINDINGS]:
            yield check, _finding(subject, crash, cases)


def _events_needed(subject: Subject, crash: CrashError) -> Sequence[Case]:
    """Its last event or its whole history. Empty if neither makes it happen again."""
    for cases in (crash.history[-1:], crash.history) if crash.history else ():
        if _shows(subject, crash, cases):
            return cases
    return []


def _shows(subject: Subject, crash: CrashError, cases: Sequence[Case]) -> bool:
    quick = replace(crash.launcher, reports_crashes=False)  # a stack takes a while
    if crash.is_hang:
        slowest = max(subject.seconds.values(), default=0)
        quick = replace(quick, timeout=_HANG_SECONDS + 10 * slowest)
    again = crash_on(quick, cases)
    return again is not None and again.is_hang == crash.is_hang and again.line in (None, crash.line)


def crash_on(launcher: Launcher, cases: Sequence[Case]) -> CrashError | None:
    try:
        launcher.replay(cases)
    except CrashError as crash:
        return crash
    return None


def _smallest(
    subject: Subject, crash: CrashError, cases: Sequence[Case]
) -> tuple[CrashError, Sequence[Case]]:
    """Fewer or smaller events, and the crash that they give."""

    def shows(some: Sequence[Case]) -> bool:
        return _shows(subject, crash, some)

    if len(cases) > 1:  # cut down, the last one might crash alone, for another reason
        smallest = shrinking.with_fewest_before(cases, shows)
    else:
        smallest = [shrinking.smallest(cases[0], subject.signature, lambda case: shows([case]))]
    # The quick runs cannot tell one line from another, nor a delay from a hang.
    again = crash_on(crash.launcher, smallest)
    if again and (again.is_hang if crash.is_hang else again.line == crash.line):
        return again, smallest
    return crash_on(crash.launcher, cases) or crash, cases


def _finding(subject: Subject, crash: CrashError, needed: Sequence[Case]) -> Finding:
    cause = _STATE_CAUSE if len(needed) > 1 else _HANG_CAUSE if crash.is_hang else _INPUT_CAUSE
    if not crash.history:
        problem, said = f"the pipeline {crash.what} as it starts", crash.log.splitlines()[-1:]
        return Finding(problem, cause, [subject.base], said, line=crash.line)
    if needed:
        (crash, cases), details = _smallest(subject, crash, needed), []
    else:
        cases, details = crash.history, ["It did not happen again when the same events were sent."]
    *earlier, case = cases
    problem = f"the pipeline {crash.what}, on {case.name}"
    if earlier and needed:
        after = earlier[0].name if len(earlier) == 1 else f"{len(earlier):,} others"
        problem += f", after {after}"
        inputs = earlier[0].events[-1].inputs
        shapes = ", ".join(f'"{name}" {format_shape(a.shape)}' for name, a in inputs.items())
        details.append(f"earlier, {earlier[0].name} had {shapes}")
    for name, array in case.events[-1].inputs.items():
        values = f" {array.tolist()!s:.200}" if 0 < array.size <= _MOST_VALUES_SHOWN else ""
        details.append(f'input "{name}" {format_shape(array.shape)}{values}')
    hint = unequal_dims_hint(case, subject.signature)
    return Finding(problem, cause, cases, details, line=crash.line, log=crash.last_lines, hint=hint)
