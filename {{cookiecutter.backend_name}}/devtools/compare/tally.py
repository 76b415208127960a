"""Sums up how the answers to many events differ, in memory that does not grow with them."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ..client.comparison import Answer, Finding, Tolerance, errors_in, findings
from ..client.events import Event
from ..formats.results import MISSING

WORST_KEPT = 10
NAMES_KEPT = 1000
BINS_IN_A_DECADE = 4


@dataclass
class OutputTally:
    events: int = 0
    differing: int = 0
    absolute: float | None = None
    relative: float | None = None
    bins: Counter[int] = field(default_factory=Counter)
    """Events by the logarithm of their largest difference, if that is finite and not 0."""

    def add(self, found: list[Finding]) -> None:
        """One event's: a stream has one for each response."""
        self.events += 1
        self.differing += any(each.difference for each in found)
        if sizes := [each.absolute for each in found if each.absolute is not None]:
            self.absolute = max(self.absolute or 0, *sizes)
            self.relative = max(self.relative or 0, *(each.relative or 0 for each in found))
            if 0 < max(sizes) < math.inf:
                self.bins[math.floor(BINS_IN_A_DECADE * math.log10(max(sizes)))] += 1


@dataclass(frozen=True)
class Differing:
    event: str
    differences: list[str]
    size: float
    """The largest absolute difference; infinite for one that is not a number."""


@dataclass
class Tally:
    tolerance: Tolerance
    events: int = 0
    differing: int = 0
    unread: int = 0
    failed: int = 0
    """On both sides, and so in agreement."""
    first_failure: tuple[str, str, str] | None = None
    """The event, our error and the reference's."""
    outputs: defaultdict[str, OutputTally] = field(default_factory=lambda: defaultdict(OutputTally))
    worst: list[Differing] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    """Of the first events that differ."""
    batches: int | None = None
    """With no reference: how many held several events."""
    remarks: list[str] = field(default_factory=list)
    complete: bool = True

    def add(self, event: Event, got: Answer, expected: Answer) -> None:
        self.events += 1
        if event.problem:
            self.unread += 1
            return
        if expected is MISSING:
            found = [Finding(None, str(MISSING[0]))]
        else:
            found = findings(got, expected, self.tolerance)
        for output in dict.fromkeys(each.output for each in found):
            if output is not None:
                self.outputs[output].add([each for each in found if each.output == output])
        if wrong := [each for each in found if each.difference]:
            self._note(event.name, wrong)
        elif errors := errors_in(got):
            self.failed += 1
            example = event.name, errors[0], errors_in(expected)[0]
            self.first_failure = self.first_failure or example

    @property
    def passed(self) -> bool:
        return self.complete and bool(self.outputs) and not (self.differing or self.unread)

    def _note(self, event: str, wrong: list[Finding]) -> None:
        self.differing += 1
        if len(self.names) < NAMES_KEPT:
            self.names.append(event)
        size = max(math.inf if each.absolute is None else each.absolute for each in wrong)
        self.worst.append(Differing(event, [str(each.difference) for each in wrong], size))
        self.worst.sort(key=lambda each: -each.size)
        del self.worst[WORST_KEPT:]
