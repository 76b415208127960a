"""Repeats perf_analyzer's measurements in interleaved rounds."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from ..client import Client
from ..client.events import Event, errors_in, responses_in
from ..client.sender import Sender
from ..errors import DevError, say
from ..server.ports import Address
from ..tensors import Array, Signature, to_wire
from . import scan
from .perf_analyzer import Load, Measurement, measure

_MIN_OUTPUT_BYTES = 1 << 20


@dataclass(frozen=True)
class Result:
    load: Load
    rounds: list[Measurement] = field(default_factory=list)
    instances: int | None = None
    """None: as the config says."""
    stage_rounds: list[Mapping[str, float]] = field(default_factory=list)
    """In each round, the mean microseconds of each of the pipeline's timers."""
    stage_p99_rounds: list[Mapping[str, float]] = field(default_factory=list)
    server: Address = field(default_factory=Address)
    is_reference: bool = False

    @property
    def name(self) -> str:
        return f"{self.load.model} (old)" if self.is_reference else self.load.model

    @property
    def stages(self) -> dict[str, float]:
        return _medians(self.stage_rounds)

    @property
    def stage_p99s(self) -> dict[str, float]:
        return _medians(self.stage_p99_rounds)

    @property
    def median(self) -> Measurement:
        names = [each.name for each in fields(Measurement)]
        return Measurement(*(statistics.median(getattr(m, n) for m in self.rounds) for n in names))

    @property
    def extremes(self) -> tuple[float, float]:
        rates = [measurement.requests_per_second for measurement in self.rounds]
        return min(rates), max(rates)


def _medians(rounds: Sequence[Mapping[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for each in rounds for name in each)
    return {n: statistics.median(each[n] for each in rounds if n in each) for n in names}


def with_events(load: Load, events: Iterable[Event], client: Client) -> Load:
    """`load`, sending `events` in turn. A trial of each sizes outputs, and drops failures."""
    signature = client.signature(load.model)
    if signature.streams and (load.protocol != "grpc" or load.shared_memory != "none"):
        raise DevError(
            f'"{load.model}" streams, and perf_analyzer measures streams only over gRPC with no '
            "shared memory; leave out --protocol http and --shared-memory"
        )
    sequences, largest = _tried(
        load, events, Sender(client, load.model, signature, 4, {"parameters": load.parameters})
    )
    good = [event for steps in sequences for event in steps]
    if not good:
        raise DevError(f'no event is left to measure "{load.model}" with')
    parameters = {**good[0].parameters, **load.parameters}
    if odd := [e.name for e in good if {**e.parameters, **load.parameters} != parameters]:
        raise DevError(
            f"events {good[0].name} and {odd[0]} have different request parameters, and "
            "perf_analyzer sends the same with all; set those with -p"
        )
    batch_size = _batch_size(good[0].inputs, signature, load.batch_size)
    if signature.max_batch_size and any(
        _batch_size(e.inputs, signature, load.batch_size) != batch_size for e in good
    ):
        say(f"The events differ in rows; perf_analyzer regroups them, {batch_size} to a request.")
    examples = [[x for e in steps for x in _examples(e.inputs, signature)] for steps in sequences]
    if signature.sequences and sum(map(len, examples)) > len(good):
        raise DevError("perf_analyzer sends one row in each step of a sequence; give such events")
    return replace(
        load,
        inputs=examples if signature.sequences else [x for each in examples for x in each],
        parameters=parameters,
        batch_size=batch_size,
        streaming=signature.streams or (signature.sequences and load.protocol == "grpc"),
        times_first_response=signature.streams,
        output_bytes=max(_MIN_OUTPUT_BYTES, 2 * largest),
    )


def _tried(load: Load, events: Iterable[Event], sender: Sender) -> tuple[list[list[Event]], int]:
    """The sequences, or lone events, that can be measured, and the bytes of the largest output."""
    sequences: dict[tuple[bool, str], list[Event]] = {}
    failed, largest = set(), 0
    for event, answer in sender(replace(each, wanted=True) for each in events):
        key = (True, event.step.sequence) if event.step else (False, event.name)
        sequences.setdefault(key, []).append(event)
        left_out = "is left out with its sequence" if event.step else "is left out"
        if errors := errors_in(answer):
            say(f"Event {event.name} failed, and {left_out}: {errors[0]}")
            failed.add(key)
        elif load.shared_memory != "none" and not all(a.size for a in event.inputs.values()):
            say(f"Event {event.name} {left_out}: perf_analyzer cannot share an empty tensor")
            failed.add(key)
        sizes = [len(to_wire(array)) for each in responses_in(answer) for array in each.values()]
        largest = max([largest, *sizes])
    return [steps for key, steps in sequences.items() if key not in failed], largest


def run_rounds(results: Sequence[Result], rounds: int, executable: Path | None = None) -> None:
    """Each round measures every load once, so that a busy spell does not fall on one alone."""
    for number in range(1, rounds + 1):
        say(f"Round {number} of {rounds}")
        for result in results:
            model, server = result.load.model, result.server
            if result.instances:
                with Client(server.grpc_url) as client:
                    scan.set_instances(client, model, result.instances)
            before = scan.stage_totals(server.metrics_url, model)
            result.rounds.append(measure(result.load, executable))
            after = scan.stage_totals(server.metrics_url, model)
            result.stage_rounds.append(scan.stage_means(before, after))
            result.stage_p99_rounds.append(scan.stage_p99s(before, after))


def _examples(inputs: Mapping[str, Array], signature: Signature) -> list[dict[str, Array]]:
    """perf_analyzer takes single examples, and makes each batch from those in turn."""
    if not signature.max_batch_size:
        return [dict(inputs)]
    rows = range(_batch_size(inputs, signature, 1))
    return [{name: array[row] for name, array in inputs.items()} for row in rows]


def _batch_size(inputs: Mapping[str, Array], signature: Signature, wanted: int) -> int:
    if wanted > max(signature.max_batch_size, 1):
        raise DevError(f"the batch size {wanted} is over max_batch_size {signature.max_batch_size}")
    given = len(next(iter(inputs.values()))) if signature.max_batch_size and inputs else 1
    return wanted if wanted > 1 else given
