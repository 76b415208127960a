"""Sums up how the answers to many events differ, in memory that does not grow with them."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..client.comparison import Finding, Tolerance, findings
from ..client.events import Answer, Event, Reply, errors_in, responses_in
from ..formats.output_files import parameters_of
from ..formats.saved_results import MISSING
from ..tensors import Signature

Pair = tuple[Event, Answer, Answer]
"""An event, what it got, and what was expected."""

WORST_KEPT = 10
NAMES_KEPT = 1000
BINS_IN_A_DECADE = 4


@dataclass
class OutputTally:
    events: int = 0
    differing: int = 0
    values: int = 0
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
    signature: Signature
    """Ours, with the outputs that were asked for."""
    tolerance: Tolerance
    allowed_failures: int = 0
    chosen: bool = False
    """Whether the user chose among the outputs, so that a reference may have others."""
    limit: int | None = None
    names_events: bool = False
    events: int = 0
    differing: int = 0
    unread: int = 0
    failed: int = 0
    """Refused by both sides."""
    first_failure: tuple[str, str, str] | None = None
    """The event, our error and the reference's."""
    unasked: Sequence[str] = ()
    """The events that only the reference has."""
    later_steps: int = 0
    """Answered events that were not the first of their sequence."""
    outputs: defaultdict[str, OutputTally] = field(default_factory=lambda: defaultdict(OutputTally))
    worst: list[Differing] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    """Of the first events that differ."""
    batches: int | None = None
    """With no reference: how many held several events."""
    remarks: dict[str, str] = field(default_factory=dict)
    """By subject."""
    complete: bool = True

    def add(self, event: Event, got: Answer, expected: Answer) -> None:
        self.events += 1
        if event.problem:
            self.unread += 1
            return
        if expected is MISSING:
            found = [Finding(None, str(MISSING[0]))]
        else:
            found = findings(got, list(map(self._comparable, expected)), self.tolerance)
        for output in dict.fromkeys(each.output for each in found):
            if output is not None:
                self.outputs[output].add([each for each in found if each.output == output])
                self.outputs[output].values += sum(
                    r[output].size for r in responses_in(got) if output in r
                )
        if any(map(parameters_of, responses_in([*got, *expected]))):
            self.remarks["parameters"] = "Not compared: response parameters."
        if wrong := [each for each in found if each.difference]:
            self._note(event.name, wrong)
        elif errors := errors_in(got):
            self.failed += 1
            example = event.name, errors[0], errors_in(expected)[0]
            self.first_failure = self.first_failure or example
        self.later_steps += bool(event.step and not event.step.start and not errors_in(got))

    def note_unasked(self, names: Sequence[str]) -> None:
        """`--event` and `--limit` narrow the reference too."""
        room = 0 if self.names_events else self.limit - self.events if self.limit else len(names)
        self.unasked = names[:room]
        if left_out := len(names[room:]):
            self.remarks["narrowed"] = (
                f"Not compared: {left_out:,} other event(s) of the reference."
            )

    def faults(self) -> list[str]:
        """Each reason that the comparison does not pass."""
        events, faults = f"{self.events:,} event{'s' * (self.events != 1)}", []
        if self.differing:
            faults.append(f"{self.differing:,} of {events} differ.")
        if self.unread:
            faults.append(f"{self.unread:,} of {events} could not be read.")
        if self.failed > self.allowed_failures:
            faults.append(
                f"{self.failed:,} of {events} failed on both sides; if that is expected, give "
                f"--allow-failures {self.failed}."
            )
        if self.unasked:
            faults.append(
                f'{len(self.unasked):,} event(s) are only in the reference, such as "'
                f'{self.unasked[0]}"; --limit and --event narrow both sides.'
            )
        if not self.complete:
            faults.append(f"Interrupted after {events}.")
        if not (self.outputs or self.differing):
            why = "no event got an output" if self.events else "the data set holds no events"
            faults.append(f"Nothing was compared: {why}.")
        elif self.signature.keeps_state and not (self.later_steps or faults):
            faults.append(
                "No sequence had a second step, so the model's state was not compared; give "
                "--sequence-column or --one-sequence."
            )
        return faults

    @property
    def passed(self) -> bool:
        return not self.faults()

    def _comparable(self, expected: Reply) -> Reply:
        """Triton lets a Python model leave out the batch dim that its config promises."""
        if isinstance(expected, str):
            return expected
        outputs = self.signature.outputs
        arrays = {name: a for name, a in expected.items() if name in outputs or not self.chosen}
        for name, tensor in outputs.items():
            if tensor.batched and name in arrays and arrays[name].ndim == len(tensor.dims):
                arrays[name] = arrays[name][None]
                self.remarks[f"batch dim of {name}"] = (
                    f'The reference gives "{name}" no batch dim, and was compared as a batch of '
                    "one; its clients will now get that dim."
                )
        return arrays

    def _note(self, event: str, wrong: list[Finding]) -> None:
        self.differing += 1
        if len(self.names) < NAMES_KEPT:
            self.names.append(event)
        size = max(math.inf if each.absolute is None else each.absolute for each in wrong)
        self.worst.append(Differing(event, [str(each.difference) for each in wrong], size))
        self.worst.sort(key=lambda each: -each.size)
        del self.worst[WORST_KEPT:]
