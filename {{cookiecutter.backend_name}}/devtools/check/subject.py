"""The model that is being checked, and what several checks need to know of its answers."""

import contextlib
import functools
import math
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from ..config.file import ConfigFile
from ..tensors import Signature
from . import edge_cases
from .answers import (
    WHOLE,
    Differences,
    differences,
    is_parameter,
    is_refused,
    outputs_in,
    usual_sizes,
)
from .cases import Case
from .findings import NotRunError
from .runs import Answers, CrashError, Launcher, Run
from .settings import Settings

_MOST_CRASHES = 6
_BASE_SIZE = 100
# The next input is four times as large, and the work may go with the cube of that, or grow
# faster: FastJet can take nearly 100 times as long. The rest is a margin.
_NEXT_MAY_TAKE = 300
_FRESH_TWICE = 3


class Subject:
    def __init__(
        self,
        settings: Settings,
        config: ConfigFile,
        launcher: Launcher,
        signature: Signature,
        cases: Sequence[Case],
    ) -> None:
        self.settings, self.config, self.launcher = settings, config.message, launcher
        self.signature = signature
        self.backend = settings.setup.project.backend_of(config)
        self.parameters = {**config.parameters(), **settings.setup.parameters}
        """The config's."""
        self.crashes: list[CrashError] = []
        """On the events and on their edge cases, where no check was running."""
        self.crashes_in_checks: list[CrashError] = []
        """Those that a check met, and that are not what it looks for."""
        self.seconds: dict[Case, float] = {}
        """The least that each has taken."""
        self.answers: dict[Case, Answers] = {}
        """The first that each got."""
        self.cases = self._try(cases)
        """All but those that crash it."""
        self.has_unsent_events = len(self.cases) + len(self.crashes) < len(cases)
        """It gave up before the last of them."""
        self.answered = [case for case in self.cases if not is_refused(self.answers[case])]
        scales = usual_sizes(self.answers.values())
        self.tolerance = replace(settings.tolerance, scales=scales)
        self.base = min(self.answered or cases, key=_distance_from_base_size)
        """The one that edge cases are made of."""
        self._fresh: dict[Case, Answers] = {}

    @property
    def has_given_up(self) -> bool:
        """Each crash takes a while, and most will have the same cause."""
        return len(self.crashes) >= _MOST_CRASHES or any(each.is_hang for each in self.crashes)

    @functools.cached_property
    def edges(self) -> list[Case]:
        """The small edge cases that it survives."""
        skipped = "edges" in self.settings.skip
        return [] if skipped else self._try(edge_cases.small(self.base, self.signature))

    @functools.cached_property
    def large(self) -> list[Case]:
        """The large ones that it survives. They end before one that might rightly time out."""

        def ladder() -> Iterator[Case]:
            before = self.base
            for case in edge_cases.large(self.base, self.signature):
                if not self._is_quick(before):
                    return
                if case.size > self.base.size:
                    yield (before := case)

        return [] if "edges" in self.settings.skip else self._try(ladder())

    def fresh(self, case: Case) -> Answers:
        """What it gets as the first of a new process."""
        if case not in self._fresh:
            (self._fresh[case],) = self.launcher.replay([case])
        return self._fresh[case]

    @functools.cached_property
    def chance(self) -> dict[Case, Differences]:
        """How some differ from one new process to the next."""
        some = [self.base, *self.answered[: _FRESH_TWICE - 1]]
        return {c: self.differences(self.launcher.replay([c])[0], self.fresh(c)) for c in some}

    @functools.cached_property
    def twice(self) -> dict[Case, list[Answers]]:
        """What each gets when it is sent twice in a row."""
        with self.launcher.start() as run:
            return {case: [self._timed(run, case) for _ in range(2)] for case in self.cases[::-1]}

    @functools.cached_property
    def unsteady(self) -> set[str]:
        """The outputs and response parameters that change even with one instance and no batch."""
        found = {name for each in self.chance.values() for name in each}
        for case, both in self.twice.items():
            for answers in both:
                strictly = self.differences(answers, self.answers[case], strict=True)
                found |= {
                    *filter(is_parameter, strictly),
                    *self.differences(answers, self.answers[case]),
                }
        return found

    def differences(
        self, got: Answers, expected: Answers, ignored: Collection[str] = (), strict: bool = False
    ) -> Differences:
        return differences(got, expected, self.tolerance, ignored, strict)

    def require_answers(self) -> None:
        if not self.answered:
            raise NotRunError("no event was answered")

    def without(self, ignored: Collection[str]) -> str:
        """For a summary, which outputs are left out. Raises if that leaves nothing to compare."""
        outputs = {name for name, _ in outputs_in(self.answers[case] for case in self.answered)}
        if ignored and outputs <= set(ignored) and (outputs or WHOLE in ignored):
            raise NotRunError("every output changes from call to call, so nothing can be compared")
        names = ", ".join(sorted(name for name in ignored if not is_parameter(name)))
        return f"; not compared, as it changes from call to call: {names}" if names else ""

    def repeats_in(self, seconds: float, case: Case) -> int:
        """How often it can be run in about that time."""
        return max(int(seconds / self.seconds[case]), 1)

    def _is_quick(self, case: Case) -> bool:
        """Enough so that the next larger one cannot rightly time out."""
        most = self.launcher.timeout / _NEXT_MAY_TAKE
        if self.seconds.get(case, 0) > most:
            self._try([case, case])  # the machine may have been busy
        return self.seconds.get(case, math.inf) <= most

    def _timed(self, run: Run, case: Case) -> Answers:
        start, answers = time.monotonic(), run.answers(case)
        self.seconds[case] = min(time.monotonic() - start, self.seconds.get(case, math.inf))
        return answers

    def _try(self, cases: Iterable[Case]) -> list[Case]:
        """Notes what each gets, and gives those that get an answer or a refusal."""
        survivors: list[Case] = []
        with contextlib.ExitStack() as runs:
            run = None
            for case in cases:
                if self.has_given_up:
                    break
                run = run or runs.enter_context(self.launcher.start())
                try:
                    self.answers.setdefault(case, self._timed(run, case))
                except CrashError as crash:
                    self.crashes.append(crash)
                    run = None
                    runs.close()
                else:
                    survivors.append(case)
        return survivors


def _distance_from_base_size(case: Case) -> float:
    size = sum(array.size for array in case.events[0].inputs.values())
    return abs(math.log((size + 1) / _BASE_SIZE))
