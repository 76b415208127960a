"""`dev infer` from Parquet to Parquet, beside a hand-written loop, on echoes of 64 bytes."""

import contextlib
import io
import os
import random
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import devtools
from devtools.cli import main as dev
from devtools.server import Server
from devtools.tensors import Array

from .echo_call import check_echo
from .models import model_name
from .peers.async_loop import infer_all

_MODEL = model_name("echo", "ours")
_CONCURRENCIES = (1, 4, 16)
_VALUES = 16
# The child's own figure: the one that its parent gets starts from the parent's size.
_WITH_PEAK = """
import sys
from devtools.cli import main
main(sys.argv[1:], standalone_mode=False)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@dataclass(frozen=True)
class Run:
    peer: str
    """`dev` and `loop` run in this process, which has their imports. `command` has its own."""
    concurrency: int
    events: int
    seconds: float
    cpu_seconds: float = 0
    peak_bytes: int = 0


def measure_data_set(
    server: Server, folder: Path, rounds: int, events: int, sizes: Sequence[int]
) -> list[Run]:
    """Rounds of `events` for speed, and then one run of each of `sizes` for memory."""
    folder.mkdir(parents=True, exist_ok=True)
    values, order, runs = _save_events(folder, events), random.Random(0), []
    _run("dev", server, folder, values, 4)  # imports pyarrow's parts
    for _ in range(rounds):
        for concurrency in _CONCURRENCIES:
            for peer in order.sample(["dev", "loop"], 2):
                runs.append(_run(peer, server, folder, values, concurrency))
    return [*runs, *(_command(server, folder, size) for size in sizes)]


def _run(peer: str, server: Server, folder: Path, values: Array, concurrency: int) -> Run:
    events = list(values)
    start, cpu = time.perf_counter(), time.process_time()
    if peer == "loop":
        answers = infer_all(server.grpc_url, _MODEL, events, concurrency)
    else:
        with contextlib.redirect_stderr(io.StringIO()):
            dev(_arguments(server, folder, concurrency), standalone_mode=False)
    run = Run(
        peer, concurrency, len(values), time.perf_counter() - start, time.process_time() - cpu
    )
    check_echo(peer, values, np.array(answers) if peer == "loop" else _saved_answers(folder))
    return run


def _command(server: Server, folder: Path, events: int) -> Run:
    values, concurrency = _save_events(folder, events), _CONCURRENCIES[-1]
    command = [sys.executable, "-c", _WITH_PEAK, *_arguments(server, folder, concurrency)]
    environment = {**os.environ, "PYTHONPATH": str(Path(devtools.__file__).parents[1])}
    start = time.perf_counter()
    peak = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    seconds = time.perf_counter() - start
    check_echo("dev infer", values, _saved_answers(folder))
    return Run("command", concurrency, events, seconds, peak_bytes=1024 * int(peak))


def _arguments(server: Server, folder: Path, concurrency: int) -> list[str]:
    files = str(folder / "events.parquet"), "-o", str(folder / "answers.parquet")
    return ["infer", *files, "--url", server.grpc_url, "-m", _MODEL, "-c", str(concurrency)]


def _save_events(folder: Path, events: int) -> Array:
    values = np.arange(events * _VALUES, dtype=np.int32)
    lists = pa.ListArray.from_arrays(np.arange(events + 1) * _VALUES, values)
    pq.write_table(pa.table({"INPUT0": lists}), folder / "events.parquet")
    return values.reshape(events, _VALUES)


def _saved_answers(folder: Path) -> Array:
    return np.array(pq.read_table(folder / "answers.parquet")["OUTPUT0"].to_pylist(), np.int32)
