"""Requests a second, from perf_analyzer, with the contenders taking turns at one server."""

import statistics
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from devtools.client import Client
from devtools.perf_analyzer import Load, measure
from devtools.server import Server

from .intervals import take_turns
from .jobs import EVENTS, PICTURES, SENTENCES, Tensors, jobs
from .models import GPU_JOBS, model_name

MB = 1_000_000
_SHARED_MEMORY = {"shm": "system", "cuda shm": "cuda"}


@dataclass(frozen=True)
class Case:
    job: str
    """One of `jobs()`."""
    payload: int | str
    """Bytes to echo, or the name of the job's requests."""
    transport: str
    """`grpc` or `http`; or `shm` or `cuda shm`: shared memory, with gRPC for the messages."""
    concurrency: int
    with_worker: bool = False
    """Whether ours also takes part with `isolation=process`."""

    @property
    def peers(self) -> tuple[str, ...]:
        return (*jobs()[self.job].peers, *["worker"] * self.with_worker)


@dataclass(frozen=True)
class Rates:
    case: Case
    rounds: Mapping[str, Sequence[float]]
    """For each peer, its requests a second in each round."""

    def median(self, peer: str) -> float:
        return statistics.median(self.rounds[peer])

    def ratios(self, peer: str, base: str) -> list[float]:
        """Round by round, so that a slow spell falls on both sides."""
        return [a / b for a, b in zip(self.rounds[peer], self.rounds[base], strict=True)]


SMALL = Case("echo", 64, "grpc", 4)
LARGE = Case("echo", 4 * MB, "shm", 4)
ISOLATED_SMALL, ISOLATED_LARGE = (replace(case, job="isolation") for case in (SMALL, LARGE))
ISOLATED_SENT = replace(ISOLATED_LARGE, transport="grpc")
QUEUED = replace(SMALL, job="queued", concurrency=16)
RELAY = replace(SMALL, job="relay")
CALL = replace(SMALL, job="calls")
RECORDING = replace(SMALL, job="recording")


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
    return [Case("jets", name, "grpc", 4) for name in EVENTS]


def box_cases() -> list[Case]:
    return [Case("boxes", name, "grpc", 4) for name in PICTURES]


def onnx_cases() -> list[Case]:
    return [Case("onnx", name, "grpc", 8) for name in SENTENCES]


def gpu_cases() -> list[Case]:
    requests = (64, "grpc"), (4 * MB, "cuda shm")
    return [Case(job, size, transport, 8) for size, transport in requests for job in GPU_JOBS]


def check_answers(server: Server, cases: Sequence[Case]) -> None:
    """perf_analyzer does not look at what comes back. Requests overlap, so that batches form."""
    with Client(server.grpc_url) as client:
        for case in cases:
            job = jobs()[case.job]
            requests = [
                {name: array[None] if job.batched else array for name, array in request.items()}
                for request in _requests(case)
            ]
            models = [model_name(case.job, peer) for peer in case.peers]
            with ThreadPoolExecutor(case.concurrency) as pool:
                answers = [list(pool.map(partial(client.infer, m), requests)) for m in models]
            for model, theirs in zip(models, answers, strict=True):
                for request, first, answer in zip(requests, answers[0], theirs, strict=True):
                    job.check(model, request, first, answer)


def measure_rates(
    server: Server, cases: Sequence[Case], rounds: int, seconds: float
) -> list[Rates]:
    taken = take_turns(
        {case: case.peers for case in cases},
        rounds,
        lambda case, peer: rate(server, model_name(case.job, peer), case, seconds),
    )
    return [Rates(case, rates) for case, rates in taken.items()]


def rate(server: Server, model: str, case: Case, seconds: float) -> float:
    load = Load(model, server.grpc_url, concurrency=case.concurrency, seconds=seconds)
    if case.transport == "http":
        load = replace(load, url=server.http_url, protocol="http")
    if isinstance(case.payload, str):
        load = replace(load, inputs=_requests(case))
    else:
        # Every third of the time must see some requests end.
        slow = case.payload >= 40 * MB and case.transport not in _SHARED_MEMORY
        load = replace(
            load,
            shapes={"INPUT0": [case.payload // 4]},
            shared_memory=_SHARED_MEMORY.get(case.transport, "none"),
            output_bytes=case.payload,
            seconds=seconds * (3 if slow else 1),
        )
    return measure(load).requests_per_second


def _requests(case: Case) -> list[Tensors]:
    if named := jobs()[case.job].requests:
        return named(str(case.payload))
    return [{"INPUT0": np.arange(1, int(case.payload) // 4 + 1, dtype=np.int32)}]
