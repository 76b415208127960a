"""Whether an event gets the same answer when it is sent again."""

import time

from .answers import Differences
from .cases import Case
from .findings import Finding, Outcome
from .subject import Subject

_LONG_RUN_CALLS, _LONG_RUN_SECONDS = 1100, 2
_BURST_SECONDS = 0.1
_CHANCE = (
    "a random seed, the clock, an address, a thread's timing, or memory that is read before it is "
    "written. If that is meant, give --skip repeats, or --rtol and --atol"
)
_STATE = (
    "a member, static or random generator that each call changes. Reset it in runPipeline, or "
    "make it a local. If that is meant, give --skip repeats"
)


def check(subject: Subject) -> Outcome:
    subject.require_answers()
    summary = f"{len(subject.cases):,} sent twice, and one many times"
    for case, found in subject.chance.items():
        if found:
            return Outcome(summary, [_finding(case, "in another new process", found, _CHANCE)])
    for case, (first, second) in subject.twice.items():
        if found := subject.differences(second, first):
            return Outcome(summary, [_finding(case, "when it is sent again", found, _STATE)])
    # A narrow counter or a periodic update shows only after many calls.
    case = subject.base
    with subject.launcher.start() as run:
        first, count = run.answers(case), 1
        deadline = time.monotonic() + _LONG_RUN_SECONDS
        fewest = subject.repeats_in(_LONG_RUN_SECONDS, case)  # however busy the machine is
        while count < _LONG_RUN_CALLS and (count < fewest or time.monotonic() < deadline):
            repeat = subject.repeats_in(_BURST_SECONDS, case) if len(case.events) == 1 else 1
            count += repeat
            if found := subject.differences(run.answers(case, repeat), first):
                when = f"when it is sent up to {count:,} times"
                return Outcome(summary, [_finding(case, when, found, _STATE)])
    return Outcome(summary)


def _finding(case: Case, when: str, found: Differences, cause: str) -> Finding:
    problem = f"{case.name} gets another answer {when}"
    return Finding(problem, cause, [case], [*found.values()], [*found])
