"""Whether an event gets the same answer after others as it does in a new process."""

import itertools
import random
import time
from collections.abc import Collection, Iterator, Sequence

from . import shrinking
from .cases import Case, unequal_dims_hint
from .findings import Finding, Outcome
from .runs import Answers
from .subject import Subject

_FRESH_SECONDS = 1.5
_LEAST_FRESH = 3
_INTERLEAVED = 4
_CAUSE = (
    "a member or static that keeps something of an earlier event: a buffer that is not cleared, a "
    "cache with too short a key, or a table that is made from the first event"
)
_SEQUENCE_CAUSE = (
    "a member or static holds what belongs to one sequence; keep it in "
    "request().sequence().state<T>()"
)


def check(subject: Subject) -> Outcome:
    subject.require_answers()
    ignored = {name for found in subject.chance.values() for name in found}
    if "repeats" in subject.settings.skip:  # by which the user says that these may change
        pairs = subject.twice.values()
        ignored |= {name for pair in pairs for name in subject.differences(pair[1], pair[0])}
    left_out, cases = subject.without(ignored), [*subject.cases, *subject.edges]

    # Where start-up is slow, the others are held against what they got in another order.
    expected: dict[Case, Answers] = {}
    deadline = time.monotonic() + _FRESH_SECONDS
    for case in cases:
        if len(expected) < _LEAST_FRESH or time.monotonic() < deadline:
            expected[case] = subject.fresh(case)
    summary = f"{len(cases):,} in several orders, {len(expected):,} also in new processes{left_out}"

    histories: dict[Case, Sequence[Case]] = {}
    for order in _orders(subject):
        for index, answers in enumerate(subject.launcher.replay(order)):
            case = order[index]
            if case not in expected:
                expected[case], histories[case] = answers, order[: index + 1]
            elif subject.differences(answers, expected[case], ignored):
                is_wrong = subject.differences(answers, subject.fresh(case), ignored)
                history = order[: index + 1] if is_wrong else histories.get(case, [case])
                return Outcome(summary, [_smallest(subject, history, ignored)])
    return Outcome(summary, _interleaved(subject, ignored) if subject.signature.keeps_state else [])


def _orders(subject: Subject) -> Iterator[Sequence[Case]]:
    cases, edges = subject.cases, subject.edges
    yield cases
    yield sorted(cases, key=lambda case: -case.size)
    # An event that is refused half-way may leave something behind.
    yield [each for edge in edges for each in (edge, subject.base)]
    for seed in range(2):
        yield random.Random(seed).sample([*cases, *edges], len(cases) + len(edges))


def _smallest(subject: Subject, history: Sequence[Case], ignored: Collection[str]) -> Finding:
    case = history[-1]
    hint = unequal_dims_hint(case, subject.signature)

    def differences(cases: Sequence[Case]) -> dict[str, str]:
        return subject.differences(subject.launcher.replay(cases)[-1], subject.fresh(case), ignored)

    cases = shrinking.with_fewest_before(history, lambda some: bool(differences(some)))
    if len(cases) == 1 or not (found := differences(cases)):
        problem = f"{case.name} got another answer once, but not whenever it follows those events"
        cause = "chance, or memory that is read before it is written"
        return Finding(problem, cause, history, hint=hint)
    after = cases[0].name if len(cases) == 2 else f"{len(cases) - 1:,} others"
    problem = f"{case.name} gets another answer after {after} than in a new process"
    return Finding(problem, _CAUSE, cases, [*found.values()], [*found], hint=hint)


def _interleaved(subject: Subject, ignored: Collection[str]) -> list[Finding]:
    batching = subject.config.sequence_batching
    rows = subject.config.max_batch_size
    slots = batching.oldest.max_candidate_sequences if batching.HasField("oldest") else rows
    some = subject.answered[:_INTERLEAVED]
    for pair in itertools.pairwise(some):
        with subject.launcher.start() as run:
            both = run.side_by_side(pair, batched=False)
        for case, other, answers in zip(pair, pair[::-1], both, strict=True):
            if found := subject.differences(answers, subject.fresh(case), ignored):
                problem = (
                    f"{case.name} gets another answer when its steps alternate with {other.name}"
                )
                problem += "" if slots > 1 else ", as they would if an instance had several slots"
                details = [*found.values()]
                return [Finding(problem, _SEQUENCE_CAUSE, pair, details, [*found], None, slots > 1)]
    return []
