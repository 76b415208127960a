"""Whether requests get in a batch what they get alone."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..config.parameters import is_true
from ..config.ragged import flattens
from ..tensors import Array
from . import shrinking
from .answers import Differences, is_refused
from .cases import Case, resized
from .findings import Finding, NoNeedError, NotRunError, Outcome
from .runs import CrashError, Launcher
from .subject import Subject

_TARGETS = 8
_MOST_IN_A_BATCH = 64
_NOT_JOINED = re.compile(r"requests are not joined: (.*)")
_CAUSE = (
    "the rows of a batch come from different clients, and the code mixes them, or takes the first "
    "for all. Compute each from its own inputs alone, or set the parameter join_requests to false"
)


def check(subject: Subject) -> Outcome:
    config, signature, launcher = subject.config, subject.signature, subject.launcher
    if signature.max_batch_size < 2:
        raise NoNeedError(f"max_batch_size is {signature.max_batch_size}, so there are no batches")
    subject.require_answers()
    left_out, all_batches = subject.without(subject.unsteady), list(batches(subject))
    summary = f"{len(all_batches):,} batches of up to {max(map(len, all_batches))}{left_out}"
    finding, _ = _first_finding(subject, launcher, all_batches)
    if finding and not (config.HasField("dynamic_batching") or signature.sequences):
        return Outcome(summary, [replace(finding, is_fault=False)], "not safe for dynamic_batching")
    joins = is_true(subject.parameters.get("join_requests", str(flattens(config))))
    if finding or joins or signature.streams or signature.sequences:
        return Outcome(summary, [finding] if finding else [])
    launcher = replace(launcher, command=[*launcher.command, "--param=join_requests=true"])
    finding, log = _first_finding(subject, launcher, all_batches)
    if finding:
        return Outcome(summary, [replace(finding, is_fault=False)], "not safe for join_requests")
    if reason := _NOT_JOINED.search(log):
        return Outcome(summary, advice=f"join_requests would join nothing: {reason[1]}")
    return Outcome(summary, advice="" if left_out else "safe for join_requests")


def batches(subject: Subject) -> Iterator[list[Case]]:
    """As Triton makes them: only the inputs that allow it differ in shape."""
    most = min(subject.signature.max_batch_size, _MOST_IN_A_BATCH)
    targets = dict.fromkeys([subject.base, *subject.answered[:_TARGETS]])
    for number, target in enumerate(targets):
        names = target.events[0].inputs.keys()
        others = [
            c for c in subject.cases if c is not target and c.events[0].inputs.keys() == names
        ]
        others = others[number:] + others[:number] or [target]
        # A step of a sequence has one row.
        rows = [1, 2, 1] if most > 3 and not subject.signature.sequences else [1, 1]
        for counts in [1, 1], [1] * most, rows:
            members = itertools.chain([target], itertools.cycle(others))
            batch = [
                _like(subject, case, target, count).renamed(f" ({index})" * (index > len(others)))
                for index, (count, case) in enumerate(zip(counts, members, strict=False))
            ]
            yield batch[::-1] if number % 2 else batch
    # One client's NaN, or its refusal, must not reach another.
    base = _like(subject, subject.base, subject.base, 1)
    for edge in subject.edges:
        if _shapes(edge) == _shapes(base):
            yield [edge, base]


def _shapes(case: Case) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in case.events[0].inputs.items()}


def _like(subject: Subject, case: Case, target: Case, rows: int) -> Case:
    ragged = {entry.name for entry in subject.config.input if entry.allow_ragged_batch}
    shapes = _shapes(target)

    def change(name: str, array: Array) -> Array:
        extents = {} if name in ragged else dict(enumerate(shapes.get(name, ())))
        return resized(array, {**extents, 0: rows})

    return case.changed(change)


def _first_finding(
    subject: Subject, launcher: Launcher, all_batches: Sequence[Sequence[Case]]
) -> tuple[Finding | None, str]:
    """With the log of the process that got the batches."""
    compared = 0
    with subject.launcher.start() as alone, launcher.start() as together:
        for batch in all_batches:
            expected = [alone.answers(case) for case in batch]
            compared += sum(not is_refused(answers) for answers in expected) > 1
            try:
                got = together.side_by_side(batch, batched=True)
            except CrashError as crash:
                problem = f"the pipeline {crash.what} on a batch of {len(batch)} requests"
                return Finding(problem, _CAUSE, batch, line=crash.line, log=crash.last_lines), ""
            for case, ours, theirs in zip(batch, got, expected, strict=True):
                # Rounding can make any difference to what extreme values give.
                if case in subject.edges and not (is_refused(ours) or is_refused(theirs)):
                    continue
                if found := subject.differences(ours, theirs, subject.unsteady, strict=True):
                    return _smallest(subject, launcher, batch, case, found), ""
        if not compared:
            raise NotRunError("no batch had two requests that are answered alone")
        return None, together.log()


def _smallest(
    subject: Subject, launcher: Launcher, batch: Sequence[Case], case: Case, found: Differences
) -> Finding:
    def with_only(others: Sequence[Case]) -> list[Case]:
        return [each for each in batch if each is case or each in others]

    def differences(others: Sequence[Case]) -> Differences:
        with launcher.start() as run:
            got = run.side_by_side(some := with_only(others), batched=True)[some.index(case)]
        return subject.differences(got, subject.fresh(case), subject.unsteady, strict=True)

    others = shrinking.fewest([c for c in batch if c is not case], lambda s: bool(differences(s)))
    found = differences(others) or found
    company = others[0].name if len(others) == 1 else f"{len(others)} others"
    problem = f"{case.name} gets another answer in a batch with {company} than alone"
    return Finding(problem, _CAUSE, with_only(others), [*found.values()], [*found])
