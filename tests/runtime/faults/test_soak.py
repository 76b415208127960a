"""Sixteen clients mix every kind of request while the models are unloaded and loaded again."""

import collections
import contextlib
import http.client
import itertools
import json
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tritonclient.grpc

from tests.runtime import building
from tests.runtime.faults import workloads
from tests.runtime.faults.board import Board
from tests.runtime.faults.workloads import DECOUPLED, SEQUENCES, failed, refused_by_pipeline
from tests.runtime.serving import serve, wait_for

CLIENTS = 16
# Triton's words for a model that is away, and for a sequence that went with it.
SERVER_REFUSAL = re.compile("Request for unknown model|must specify the START flag")


def models(library):
    batches = workloads.batching(4, wait_microseconds=200)
    kinds = {
        "plain": ("plain", ""),
        "words": ("words", ""),
        "joined": ("joined", batches),
        "together": ("Together", batches),
        "stream": ("Stream", DECOUPLED),
        "later": ("Later", ""),
        "sequence": ("sum", SEQUENCES),
        "services": ("Services", ""),
        "call": ("call", ""),
    }
    return {name: workloads.model(library, *kind, instances=2) for name, kind in kinds.items()}


class Outages:
    """A refusal is right only if a model that the request needs was away during it."""

    def __init__(self):
        self.changes = collections.Counter()  # odd while the model is away

    def watch(self, name):
        needed = [name, "services"] if name == "call" else [name]
        before = [self.changes[each] for each in needed]
        return lambda: (
            any(count % 2 for count in before) or before != [self.changes[each] for each in needed]
        )


class Customer:
    """Its numbers are its own, so an answer that was meant for another request is wrong."""

    def __init__(self, server, number, outages):
        self.triton = tritonclient.grpc.InferenceServerClient(server.grpc_url)
        self.http_url, self.outages = server.http_url, outages
        self.random = random.Random(number)
        self.sequence_ids = itertools.count(number + 1, CLIENTS)
        self.tally = collections.Counter()

    def values(self, bad=False):
        values = [self.random.randrange(1, 10**8) for _ in range(self.random.choice([2, 2, 5]))]
        return [*values[:-1], -1] if bad else values

    def judge(self, kind, answer, right, was_away):
        if not right:
            assert failed(answer), f"{kind}: wrong answer {answer}"
            assert SERVER_REFUSAL.search(answer.message()), f"{kind}: {answer}"
            assert was_away(), f"{kind}: refused though its model was there: {answer}"
        self.tally[kind if right else "refused during a reload"] += 1
        return right

    def unary(self, name):
        bad = self.random.random() < 0.1
        values = self.values(bad)
        expected = [2 * value for value in values]
        if name == "words":
            values = [str(value).encode() for value in values]
            expected = [2 * value for value in values]
        elif name in {"joined", "together"}:
            values, expected = [values], [expected]
        was_away = self.outages.watch(name)
        answer = workloads.ask(self.triton, name, values)
        right = refused_by_pipeline(answer) if bad else answer == expected
        self.judge("throwing" if bad else name, answer, right, was_away)

    def malformed(self):
        was_away = self.outages.watch("words")
        answer = workloads.ask(self.triton, "words", workloads.overlong_prefix())
        right = failed(answer) and "length prefix" in answer.message()
        self.judge("malformed", answer, right, was_away)

    def stream(self):
        values = self.values(bad=self.random.random() < 0.1)
        was_away = self.outages.watch("stream")
        *body, last = workloads.ask_stream(self.triton, "stream", values)
        expected = [[2 * value] for value in values]
        ends_right = refused_by_pipeline(last) if values[-1] < 0 else last == expected[-1]
        self.judge("stream", last, body == expected[:-1] and ends_right, was_away)

    def cancelled(self):
        """The pipeline is running when the cancellation comes."""
        value = self.values()[0]
        was_away = self.outages.watch("stream")
        [first] = workloads.ask_stream(self.triton, "stream", [value, 0], cancel_after=1)
        self.judge("cancelled", first, first == [2 * value], was_away)

    def abandoned(self):
        """Hangs up at any moment. Not over gRPC, where that can crash or hang Triton 2.51."""
        name = self.random.choice(["plain", "later", "call"])
        body = {"inputs": [{"name": "X", "datatype": "INT32", "shape": [2], "data": [1, 2]}]}
        with contextlib.closing(http.client.HTTPConnection(self.http_url)) as connection:
            connection.request("POST", f"/v2/models/{name}/infer", json.dumps(body))
            time.sleep(self.random.random() / 500)
        self.tally["abandoned"] += 1

    def sequence(self):
        values, total, sequence_id = self.values(), 0, next(self.sequence_ids)
        was_away = self.outages.watch("sequence")
        for step, value in enumerate(values):
            total += 2 * value
            flags = {"sequence_start": step == 0, "sequence_end": step == len(values) - 1}
            answer = workloads.ask(
                self.triton, "sequence", [value], sequence_id=sequence_id, **flags
            )
            if not self.judge("sequence", answer, answer == [total], was_away):
                return

    def act(self):
        unary = ["plain", "words", "joined", "together", "later", "services", "call"]
        others = [self.malformed, self.stream, self.cancelled, self.abandoned, self.sequence]
        chosen = self.random.choice([*unary * 3, *others])
        self.unary(chosen) if chosen in unary else chosen()


def resident_mib(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+) kB", status)[1]) / 1024


def reload(triton, name, outages):
    def state():
        index = triton.get_model_repository_index().models
        return next(model.state for model in index if model.name == name)

    outages.changes[name] += 1
    triton.unload_model(name, client_timeout=workloads.PATIENCE)
    wait_for(lambda: state() == "UNAVAILABLE", f"{name} to unload", workloads.PATIENCE)
    triton.load_model(name, client_timeout=workloads.PATIENCE)
    outages.changes[name] += 1


def soak(served, names, requests, reloads):
    """Gives the requests by outcome, and the server's memory before each reload."""
    outages, done, memory = Outages(), threading.Event(), []
    customers = [Customer(served.server, number, outages) for number in range(CLIENTS)]

    def shop(customer):
        try:
            while not done.is_set():
                customer.act()
        finally:
            done.set()
            customer.triton.close()

    def wait_until_sent(count):
        while sum(sum([*each.tally.values()]) for each in customers) < count:
            if done.wait(0.05):
                return

    with ThreadPoolExecutor(CLIENTS) as pool:
        running = [pool.submit(shop, customer) for customer in customers]
        try:
            for turn, name in zip(range(1, reloads + 1), itertools.cycle(names), strict=False):
                wait_until_sent(requests * turn // (reloads + 1))
                if not done.is_set():
                    memory.append(resident_mib(served.server.pid))
                    reload(served.grpc.triton, name, outages)
            wait_until_sent(requests)
        finally:
            done.set()
    assert served.server.poll() is None, served.server.log()[-3000:]
    for each in running:
        each.result()
    tally = sum((customer.tally for customer in customers), collections.Counter())
    print(sum(tally.values()), "requests:", dict(tally))
    assert set(tally) >= {*names, "throwing", "malformed", "cancelled", "abandoned"}
    return memory


def test_a_short_soak():
    chosen = models("workloads")
    with serve(chosen) as served:
        soak(served, list(chosen), requests=3000, reloads=len(chosen))


def test_under_load_each_request_ends_once_and_nothing_leaks(tmp_path):
    """The interposer's counts are exact, where resident memory shows only large leaks."""
    board = Board.create(tmp_path / "board")
    chosen = models("interposed")
    left = []
    with serve(chosen, env={"FAULTS_BOARD": str(tmp_path / "board")}) as served:
        for _ in range(2):
            for name in chosen:
                served.grpc.triton.load_model(name)
            soak(served, list(chosen), requests=1000, reloads=len(chosen))
            board.reaches(requests=0, entered=0)
            for name in chosen:
                served.grpc.triton.unload_model(name)
            board.reaches(models=0, handles=0)
            left.append(board.allocations)
    assert left[1] == left[0], "only the metric series outlive a model, and they are reused"


@pytest.mark.slow
def test_the_long_soak(mover):
    chosen = models("workloads")
    with serve(chosen, mover=mover) as served:
        memory = soak(served, list(chosen), requests=200_000, reloads=50)
    print("MiB before each reload:", [round(each, 1) for each in memory])
    # By the 20th reload each model has had two. A sanitizer holds freed memory back.
    growth = min(memory[-10:]) - min(memory[20:30])
    assert building.SANITIZER or growth < 2, f"the server grew by {growth:.1f} MiB"
