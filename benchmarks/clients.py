"""tp::Client against perf_analyzer, local calls against the loopback, and the client's build."""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from devtools.client import Client
from devtools.server import Server

from . import models, throughput
from .echo_call import check_echo
from .intervals import take_turns
from .throughput import MB, SMALL, Case, Rates

_SOURCE = Path(__file__).with_name("client")
_MODEL = models.model_name("echo", "ours")
# A peer, and the one whose rate it must reach.
TARGETS = {"C++": "perf_analyzer", "C++ local": "C++", "Python local": "Python"}
_PEERS = list(dict.fromkeys([*TARGETS, *TARGETS.values()]))
_CASES = {
    SMALL: _PEERS,
    replace(SMALL, concurrency=16): ["C++", "perf_analyzer"],
    replace(SMALL, payload=4 * MB): _PEERS,
}


def add_load_generator(repository: Path, work: Path) -> None:
    """This follows `add_echo_models`, and gives its project that echo as a model of its own."""
    config = (repository / _MODEL / "config.pbtxt").read_text()
    shutil.rmtree(work / "echo/model_repository")
    models.add_model(work / "echo/model_repository" / _MODEL, config)
    _build(work / "load", f"-DPROJECT={work / 'echo'}")


def measure_clients(server: Server, work: Path, rounds: int, seconds: float) -> list[Rates]:
    with contextlib.ExitStack() as stack:
        clients = {
            "Python": stack.enter_context(Client(server.grpc_url)),
            "Python local": stack.enter_context(Client.local(work / "echo")),
        }
        places = {"C++": server.grpc_url, "C++ local": work / "echo/model_repository"}

        def rate(case: Case, peer: str) -> float:
            if peer in clients:
                return _python_rate(clients[peer], int(case.payload), seconds)
            if peer in places:
                words = work / "load/load", places[peer], _MODEL, case.payload, case.concurrency
                return float(subprocess.check_output([*map(str, words), str(seconds)]))
            return throughput.rate(server, _MODEL, case, seconds)

        taken = take_turns(_CASES, rounds, rate)
    return [Rates(case, rates) for case, rates in taken.items()]


def measure_client_build(work: Path) -> float:
    """Seconds from what `dev client` writes to a program, with no compiler cache."""
    shutil.rmtree(work / "alone", ignore_errors=True)
    command = [sys.executable, "-m", "devtools", "client", "-o", str(work / "alone")]
    subprocess.run(command, cwd=work / "echo", check=True, capture_output=True)
    start = time.perf_counter()
    _build(work / "alone/build", f"-DALONE={work / 'alone'}")
    return time.perf_counter() - start


def _python_rate(client: Client, size: int, seconds: float) -> float:
    """One request at a time, as in a notebook."""
    inputs = {"INPUT0": np.arange(size // 4, dtype=np.int32)}
    check_echo(_MODEL, inputs["INPUT0"], client.infer(_MODEL, inputs)["OUTPUT0"])
    start, calls = time.perf_counter(), 0
    while (taken := time.perf_counter() - start) < seconds:
        client.infer(_MODEL, inputs)
        calls += 1
    return calls / taken


def _build(folder: Path, option: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    for words in ["-S", _SOURCE, "-B", folder, option], ["--build", folder, "-t", "load", jobs]:
        subprocess.run(["cmake", *map(str, words)], check=True, stdout=subprocess.DEVNULL)
