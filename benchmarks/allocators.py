"""The echo in one server for each allocator, since a process has only one."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from devtools.server import Server

from . import usage
from .echo_call import echo_call
from .intervals import take_turns
from .models import model_name, serve_only
from .throughput import LARGE, SMALL, Case, Rates, rate

CASES = (replace(LARGE, transport="grpc"), SMALL)
# The allocator, and TCMALLOC_RELEASE_RATE: its own default, or that of NVIDIA's images.
_PEERS = {
    "glibc": (None, 1),
    "tcmalloc": ("tcmalloc", 1),
    "tcmalloc, release rate 200": ("tcmalloc", 200),
    "jemalloc": ("jemalloc", 1),
}
_MODEL = model_name("echo", "ours")
_REST_SECONDS = 0.3


@dataclass(frozen=True)
class RatesAndMemory(Rates):
    """The server's resident bytes, for each peer and round."""

    peak_bytes: Mapping[str, Sequence[float]]
    idle_bytes: Mapping[str, Sequence[float]]
    """Shortly after the client has left."""


def measure_allocators(repository: Path, rounds: int, seconds: float) -> list[RatesAndMemory]:
    # Servers of its own for each case, or the small one would show the large one's memory.
    return [_measure(repository, case, rounds, seconds) for case in CASES]


def _measure(repository: Path, case: Case, rounds: int, seconds: float) -> RatesAndMemory:
    with contextlib.ExitStack() as stack:
        servers = {}
        for peer, (allocator, release_rate) in _PEERS.items():
            env = {"LD_PRELOAD": "", "TCMALLOC_RELEASE_RATE": str(release_rate)}
            server = Server(repository, args=serve_only([_MODEL]), env=env, allocator=allocator)
            servers[peer] = server.start()
            stack.callback(server.stop, timeout=0)
            with echo_call(server, _MODEL, int(case.payload), case.transport) as call:
                call()
        taken = take_turns(
            {case: list(servers)}, rounds, lambda _, peer: _turn(servers[peer], case, seconds)
        )[case]
    columns = ({peer: [turn[i] for turn in taken[peer]] for peer in taken} for i in range(3))
    return RatesAndMemory(case, *columns)


def _turn(server: Server, case: Case, seconds: float) -> tuple[float, float, float]:
    usage.forget_peak(server.pid)
    measured = rate(server, _MODEL, case, seconds)
    time.sleep(_REST_SECONDS)
    return measured, usage.peak_bytes(server.pid), usage.resident_bytes(server.pid)
