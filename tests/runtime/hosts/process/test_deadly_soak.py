"""Of 16 clients' requests, 1% kill the worker. Every other gets its own answer."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tritonclient.utils import InferenceServerException

from tests.runtime.crash.deaths import Death, mortal, unsanitized
from tests.runtime.hosts.process import processes
from tests.runtime.scraping import metric
from tests.runtime.serving import serve, wait_for

CLIENTS = 16
CONFIG = "dynamic_batching {} instance_group { count: 2 kind: KIND_CPU }"
DEATHS = [Death.SEGFAULT, Death.ABORT, Death.EXIT, Death.OVERFLOW, Death.KILLED, Death.FATAL] * 5
DEATHS += [Death.HANG]


def client(served, seed, count):
    rng, seen = random.Random(seed), Counter()
    for number in range(count):
        deadly = number % 100 == seed % 100
        x = int(rng.choice(DEATHS)) if deadly else rng.randrange(100, 2**30)
        try:
            y = served.grpc.infer("m", {"X": np.array([[x]], np.int32)})["Y"].item()
        except InferenceServerException as error:
            seen["failed" if deadly else f"innocent: {error}"] += 1
        else:
            seen["right" if y == 2 * x and not deadly else "wrong"] += 1
    return seen


def usage(served):
    pid = served.server.pid
    wait_for(lambda: len(processes.children(pid)) == 2, "both workers")
    return int(processes.status(pid, "RssAnon")), processes.descriptors(pid)


@unsanitized
@pytest.mark.parametrize("each", [100, pytest.param(700, marks=pytest.mark.slow)])
def test_soak(each):
    rounds = 2 if each == 100 else 5
    seen, used = Counter(), []
    with (
        serve({"m": mortal("process", CONFIG, max_request_seconds=2)}) as served,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        for turn in range(rounds):
            seeds = [7 * (turn * CLIENTS + number) for number in range(CLIENTS)]
            seen += sum(pool.map(lambda seed: client(served, seed, each), seeds), Counter())
            used.append(usage(served))
        restarts = metric(served, "pipeline_worker_restarts_total", model="m")
    print(dict(seen), f"{restarts:.0f} restarts; KiB and descriptors after each round: {used}")
    total = rounds * CLIENTS * each
    assert seen == {"right": total * 99 // 100, "failed": total // 100}
    assert restarts >= seen["failed"] - 2
    (first_memory, first_files), (last_memory, last_files) = used[0], used[-1]
    assert last_memory < first_memory + 2048
    assert last_files <= first_files + 6  # what a worker that is just starting has in hand
