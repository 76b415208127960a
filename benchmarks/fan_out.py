"""What it costs to have very many calls to another model in flight."""

import re
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from devtools.client import Client
from devtools.server import Server
from devtools.tensors import Array

from . import usage
from .echo_call import WrongAnswerError, check_echo
from .models import FAN_OUT, SLOW, SLOW_INSTANCES

CALLEE_SECONDS = 0.001
# Time for the pipeline to make its calls, before they are watched.
_HEAD_START_SECONDS = 1


@dataclass(frozen=True)
class FanOut:
    calls: int
    seconds: float
    """From the request to its answer."""
    threads_gained: int
    waiting_cpu: float
    """The server's share of a core while every call waits."""
    idle_cpu: float
    """The same with no request."""


def measure_fan_out(server: Server, calls: int, seconds: float) -> FanOut:
    """One request is timed. In a second, the first calls hold up the rest, which are watched."""
    threads, idle_cpu = usage.threads(server.pid), _cpu_share(server, seconds)
    with Client(server.grpc_url) as client, ThreadPoolExecutor(1) as pool:
        start = time.perf_counter()
        _echo(client, np.full(calls, CALLEE_SECONDS))
        taken = time.perf_counter() - start

        delays = np.zeros(calls)
        delays[:SLOW_INSTANCES] = _HEAD_START_SECONDS + seconds
        held = pool.submit(_echo, client, delays)
        while _queued(server) < calls - SLOW_INSTANCES and not held.done():
            time.sleep(0.02)
        waiting_cpu, gained = _cpu_share(server, seconds), usage.threads(server.pid) - threads
        still_queued = _queued(server)
        held.result()
    if still_queued < calls - SLOW_INSTANCES:
        raise WrongAnswerError(
            f'"{FAN_OUT}": expected {calls} calls to be in flight within {_HEAD_START_SECONDS} s, '
            f"and {still_queued} were queued after the watch; use an idle machine"
        )
    return FanOut(calls, taken, gained, waiting_cpu, idle_cpu)


def _echo(client: Client, delays: Array) -> None:
    pairs = np.column_stack([1e6 * delays, np.arange(len(delays))]).astype(np.int32).ravel()
    check_echo(FAN_OUT, pairs, client.infer(FAN_OUT, {"INPUT0": pairs})["OUTPUT0"])


def _cpu_share(server: Server, seconds: float) -> float:
    before = usage.cpu_seconds(server.pid)
    time.sleep(seconds)
    return (usage.cpu_seconds(server.pid) - before) / seconds


def _queued(server: Server) -> int:
    with urllib.request.urlopen(f"http://{server.metrics_url}/metrics", timeout=60) as page:
        pattern = rf'nv_inference_pending_request_count{{model="{SLOW}".*}} (\d+)'
        return int(re.findall(pattern, page.read().decode())[0])
