"""Whether answers stay the same when several instances run at once in one process."""

import contextlib
import itertools
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from multiprocessing.pool import ThreadPool
from statistics import median

from .cases import Case
from .findings import Finding, NotRunError, Outcome
from .runs import Answers, CrashError, Run
from .subject import Subject

_INSTANCES = 2
# A race in what is set up at first use has one chance in each process.
_ROUNDS = 3
_ROUND_SECONDS = 0.1
# On a busy machine, or on one core, the instances seldom meet. A round goes on until they have,
# and often, since a race may need them to meet in one short part of a call.
_MEETINGS, _MOST_ROUND_SECONDS = 200, 30
_MEETING_SECONDS = 2
"""Slow calls need only meet as often as they can be run in this time."""
_SECONDS_APART = 1.5
"""A round in separate processes, whose meetings cannot be counted."""
_CAUSE = (
    "a static or global, in your code or in a library, or an object from context().shared(), that "
    "both instances write. Make it a member, lock it, or keep to isolation=process"
)
_OUTSIDE_CAUSE = "a file or something else outside the process, which both instances write"


def check(subject: Subject) -> Outcome:
    subject.require_answers()
    if len(subject.answered) < _INSTANCES:
        raise NotRunError("only one event was answered, and a race shows only between two")
    left_out = subject.without(subject.unsteady)
    summary = f"{len(subject.answered):,} on {_INSTANCES} instances at once{left_out}"
    cases = list(subject.answered)
    # Only a lone step can be repeated fast enough to meet another.
    cases += [c.with_events(c.events[:1]) for c in cases if len(c.events) > 1]
    expected = dict(zip(cases, subject.launcher.replay(cases), strict=True))
    if not (finding := _race(subject, expected, in_one_process=True)):
        return Outcome(summary, advice="" if left_out else "safe for isolation=none")
    if subject.backend.worker is None:
        if _count(subject) > 1:
            return Outcome(summary, [finding])
        advice = "not safe for more than one instance, model or version, with isolation=none"
    elif _count(subject) > 1 and (outside := _race(subject, expected, in_one_process=False)):
        return Outcome(summary, [outside])
    else:
        advice = "not safe for isolation=none"
    return Outcome(summary, [replace(finding, is_fault=False)], advice)


def _count(subject: Subject) -> int:
    """Of the instances that run this pipeline, in all of the project's models and versions."""
    project, count = subject.launcher.project, 0
    for model in project.models():
        file = project.model(model).config(subject.settings.config_name)
        config = file.message
        is_ours = file.parameters().get("pipeline") == subject.parameters.get("pipeline")
        if model == subject.settings.model or (is_ours and config.backend == subject.backend.name):
            groups, policy = config.instance_group, config.version_policy
            instances = sum(max(g.count, 1) * max(len(g.gpus), 1) for g in groups) or 1
            folders = sum(path.name.isdecimal() for path in project.model(model).path.iterdir())
            served = len(policy.specific.versions) or policy.latest.num_versions or 1
            count += instances * max(folders if policy.HasField("all") else min(served, folders), 1)
    return count


def _race(
    subject: Subject, expected: Mapping[Case, Answers], in_one_process: bool
) -> Finding | None:
    cases, ended = list(expected), threading.Event()
    where = f"{_INSTANCES} instances run at once in "
    where += "one process" if in_one_process else "their own processes"
    cause = _CAUSE if in_one_process else _OUTSIDE_CAUSE
    possible = median(subject.repeats_in(_MEETING_SECONDS, case) for case in subject.answered)
    meetings = min(_MEETINGS, possible)

    def is_over(run: Run, seconds: float) -> bool:
        if not in_one_process:
            return seconds > _SECONDS_APART
        return seconds > (_ROUND_SECONDS if run.meetings >= meetings else _MOST_ROUND_SECONDS)

    def work(run: Run, instance: int, own: Sequence[Case]) -> Finding | None:
        """Sends each of its own at least once, and goes on until the round is over."""
        start = time.monotonic()
        for count, case in enumerate(itertools.cycle(own)):
            if ended.is_set() or (count >= len(own) and is_over(run, time.monotonic() - start)):
                break
            answers = run.burst(case, instance)
            if found := subject.differences(answers, expected[case], subject.unsteady):
                ended.set()
                problem = f"{case.name} gets another answer when {where}"
                return Finding(problem, cause, subject.answered, [*found.values()], [*found])
        return None

    for number in range(_ROUNDS):
        share = cases[number::_ROUNDS] if len(cases) >= 2 * _ROUNDS else cases
        try:
            with ThreadPool(_INSTANCES) as pool, contextlib.ExitStack() as runs:
                start = subject.launcher.start
                if in_one_process:
                    run = runs.enter_context(start(_INSTANCES))
                    lanes = [(run, index) for index in range(_INSTANCES)]
                else:
                    lanes = [(runs.enter_context(start()), 0) for _ in range(_INSTANCES)]
                tasks = [(*lane, share[i::_INSTANCES]) for i, lane in enumerate(lanes)]
                if findings := list(filter(None, pool.starmap(work, tasks))):
                    return findings[0]
                if in_one_process and run.meetings < meetings:
                    raise NotRunError("the instances hardly ran at once; use a less busy machine")
        except CrashError as crash:
            for index in range(_INSTANCES):  # these raise if one instance is enough for a crash
                subject.launcher.replay([*share[index::_INSTANCES], *share])
            problem = f"the pipeline {crash.what} when {where}"
            said, log = (
                ([], crash.last_lines) if crash.history else (crash.log.splitlines()[-1:], ())
            )
            return Finding(problem, cause, subject.answered, said, line=crash.line, log=log)
    return None
