"""How time and memory grow with the size of one request."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from devtools.server import Server

from . import usage
from .echo_call import TRANSPORTS, echo_call
from .models import model_name, serve_only

PEERS = ("ours", "floor")


@dataclass(frozen=True)
class Point:
    peer: str
    transport: str
    size: int
    seconds: float
    """The median round trip, after one request to warm up."""
    peak_bytes: int
    """How far the server's resident memory rose, pages of shared memory included."""


def measure_scaling(repository: Path, sizes: Sequence[int], requests: int) -> list[Point]:
    return [
        _measure(repository, peer, transport, size, requests)
        for transport in TRANSPORTS
        for size in sizes
        for peer in PEERS
    ]


def _measure(repository: Path, peer: str, transport: str, size: int, requests: int) -> Point:
    model = model_name("echo", peer)
    # A server of its own, since the peak of a process never falls.
    with Server(repository, args=serve_only([model])) as server:
        before = usage.peak_bytes(server.pid)
        times = []
        with echo_call(server, model, size, transport) as call:
            for _ in range(1 + requests):
                start = time.perf_counter()
                call()
                times.append(time.perf_counter() - start)
            growth = usage.peak_bytes(server.pid) - before
        server.stop(timeout=0)
    return Point(peer, transport, size, statistics.median(times[1:]), growth)
