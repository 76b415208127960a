"""Whether empty, single, large or extreme inputs crash the pipeline, or hang it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..tensors import format_shape
from . import shrinking
from .answers import is_refused
from .cases import Case
from .findings import Finding, Outcome
from .runs import CrashError, Launcher
from .subject import Subject

_MOST_FINDINGS = 3
_MOST_VALUES_SHOWN = 12
_HANG_SECONDS = 0.3
_CAUSE = (
    "the code takes for granted something about its input that a client can break. Check it, and "
    "throw tp::InvalidArgument"
)
_HANG_CAUSE = "a loop whose end depends on the input's values. If it is only slow, raise --timeout"


def check(subject: Subject) -> Outcome:
    survivors = [*subject.edges, *subject.large]
    refused = sum(is_refused(subject.answers[case]) for case in survivors)
    summary = f"{len(survivors) - refused:,} answered, {refused:,} refused"
    if subject.has_given_up:
        summary += "; stopped early, so check again after a fix"
    return Outcome(summary, findings(subject, subject.crashes))


def findings(subject: Subject, crashes: Iterable[CrashError], cause: str = "") -> list[Finding]:
    """One for each place, with the smallest input that is seen to do the same."""
    distinct: dict[str, CrashError] = {}
    for crash in crashes:
        distinct.setdefault(crash.line or crash.what, crash)
    return [_finding(subject, each, cause) for each in [*distinct.values()][:_MOST_FINDINGS]]


def _finding(subject: Subject, crash: CrashError, cause: str) -> Finding:
    cause = cause or (_HANG_CAUSE if crash.is_hang else _CAUSE)
    if not crash.history:
        said = crash.log.splitlines()[-1:]
        return Finding(
            f"the pipeline {crash.what} as it starts", cause, [subject.base], said, line=crash.line
        )
    launcher = quick = replace(crash.launcher, reports_crashes=False)  # a stack takes a while
    if crash.is_hang:
        slowest = max(subject.seconds.values(), default=0)
        quick = replace(launcher, timeout=_HANG_SECONDS + 10 * slowest)

    def shows(cases: Sequence[Case], launcher: Launcher = quick) -> bool:
        try:
            launcher.replay(cases)
        except CrashError as again:
            return again.is_hang == crash.is_hang and again.line in (None, crash.line)
        return False

    cases, details = crash.history, []
    if not (shows(cases[-1:]) or shows(cases)):
        details.append("It did not happen again when the same events were sent.")
    else:
        # On a busy machine, the short time-out can take a delay for a hang.
        smallest = shrinking.smallest(cases, subject.signature, shows)
        cases = smallest if not crash.is_hang or shows(smallest, launcher) else cases
    *earlier, case = cases
    after = earlier[0].name if len(earlier) == 1 else f"{len(earlier):,} others"
    problem = f"the pipeline {crash.what}, on {case.name}" + f", after {after}" * bool(earlier)
    for name, array in case.events[-1].inputs.items():
        values = f" {array.tolist()!s:.200}" if 0 < array.size <= _MOST_VALUES_SHOWN else ""
        details.append(f'input "{name}" {format_shape(array.shape)}{values}')
    return Finding(problem, cause, cases, details, line=crash.line)
