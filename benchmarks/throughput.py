"""Requests a second, from perf_analyzer, with the contenders taking turns at one server."""

import random
import statistics
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from devtools.client import Client
from devtools.perf_analyzer import Load, measure
from devtools.server import Server
from devtools.tensors import Array
from examples.jets.events import DIJETS, PILEUP, read_events

from .echo_call import WrongAnswerError, check_echo
from .models import echo_peers, model_name

MB = 1_000_000


@dataclass(frozen=True)
class Case:
    job: str
    """`echo`, `batched`, `jets`, or `isolation`: an echo, with a worker's among the peers."""
    payload: int | str
    """Bytes to echo, or a file of events."""
    transport: str
    """`grpc`, `http`, or `shm`: system shared memory, with gRPC for the messages."""
    concurrency: int

    @property
    def peers(self) -> tuple[str, ...]:
        if self.job == "jets":
            return ("ours", "python")
        if self.job == "isolation":
            return ("ours", "worker", "python")
        return (*echo_peers(), *["unjoined"] * (self.job == "batched"))


@dataclass(frozen=True)
class Rates:
    case: Case
    rounds: Mapping[str, Sequence[float]]
    """For each peer, its requests a second in each round."""

    def median(self, peer: str) -> float:
        return statistics.median(self.rounds[peer])

    def spread(self, peer: str) -> float:
        return (max(self.rounds[peer]) - min(self.rounds[peer])) / self.median(peer)

    def ratios(self, peer: str, base: str) -> list[float]:
        """Round by round, so that a slow spell falls on both sides."""
        return [a / b for a, b in zip(self.rounds[peer], self.rounds[base], strict=True)]


SMALL = Case("echo", 64, "grpc", 4)
LARGE = Case("echo", 4 * MB, "shm", 4)
ISOLATED_SMALL, ISOLATED_LARGE = (replace(case, job="isolation") for case in (SMALL, LARGE))


def echo_cases() -> list[Case]:
    return [
        *(
            Case("echo", size, transport, 4)
            for transport in ("grpc", "http", "shm")
            for size in (64, 40_000, 4 * MB, 40 * MB)
        ),
        *(Case("echo", c.payload, c.transport, n) for c in (SMALL, LARGE) for n in (1, 16)),
        Case("batched", 64, "grpc", 16),
        Case("batched", 400_000, "shm", 16),
    ]


def jet_cases() -> list[Case]:
    return [Case("jets", name, "grpc", 4) for name in (DIJETS, PILEUP)]


def check_answers(server: Server, cases: Sequence[Case]) -> None:
    """perf_analyzer does not look at what comes back."""
    with Client(server.grpc_url) as client:
        for case in cases:
            for request in _samples(case):
                models = [model_name(case.job, peer) for peer in case.peers]
                answers = [client.infer(model, request) for model in models]
                for model, answer in zip(models, answers, strict=True):
                    if case.job == "jets":
                        _check_jets(model, answers[0], answer)
                    else:
                        check_echo(model, request["INPUT0"], answer["OUTPUT0"])


def measure_rates(
    server: Server, cases: Sequence[Case], rounds: int, seconds: float
) -> list[Rates]:
    """Each round measures everything once, shuffled, so that no peer always follows another."""
    order = random.Random(0)
    taken: dict[Case, dict[str, list[float]]] = {c: {p: [] for p in c.peers} for c in cases}
    for number in range(rounds):
        print(f"Round {number + 1} of {rounds}", file=sys.stderr, flush=True)
        for case in cases:
            for peer in order.sample(case.peers, len(case.peers)):
                load = _load(server, case, peer, seconds)
                taken[case][peer].append(measure(load).requests_per_second)
    return [Rates(case, rates) for case, rates in taken.items()]


def _load(server: Server, case: Case, peer: str, seconds: float) -> Load:
    model = model_name(case.job, peer)
    if isinstance(case.payload, str):
        events = _samples(case)
        return Load(
            model, server.grpc_url, "grpc", case.concurrency, inputs=events, seconds=seconds
        )
    over_http = case.transport == "http"
    # Every third of the time must see some requests end.
    slow = case.payload >= 40 * MB and case.transport != "shm"
    return Load(
        model,
        server.http_url if over_http else server.grpc_url,
        "http" if over_http else "grpc",
        case.concurrency,
        shapes={"INPUT0": [case.payload // 4]},
        shared_memory="system" if case.transport == "shm" else "none",
        output_bytes=case.payload,
        seconds=seconds * (3 if slow else 1),
    )


def _samples(case: Case) -> list[dict[str, Array]]:
    if isinstance(case.payload, str):
        return [{"PARTICLES": event} for event in read_events(case.payload)]
    values = np.arange(1, case.payload // 4 + 1, dtype=np.int32)
    return [{"INPUT0": values[None] if case.job == "batched" else values}]


def _check_jets(model: str, ours: Mapping[str, Array], theirs: Mapping[str, Array]) -> None:
    for name, array in ours.items():
        if array.shape != theirs[name].shape or not np.allclose(array, theirs[name], rtol=1e-12):
            raise WrongAnswerError(f'"{model}": expected {name} {array}, got {theirs[name]}')
