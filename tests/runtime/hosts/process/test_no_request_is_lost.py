"""What a worker must survive, and what must not run twice when it does not."""

import os
import signal
import time
from functools import partial

import pytest

from tests.runtime.crash.deaths import unsanitized
from tests.runtime.gates import Gate
from tests.runtime.hosts.process import processes
from tests.runtime.serving import Model, at_once, serve, wait_for, waiting_for
from tests.runtime.wire import Wire, y_of

in_workers = partial(Model, "careless", isolation="process")


def test_each_instance_has_its_own_statics(tmp_path):
    model = in_workers("usesAStatic", "instance_group { count: 2 kind: KIND_CPU }")
    with serve({"m": model}) as served:
        wire, gates, futures = Wire(served), [Gate(tmp_path), Gate(tmp_path)], []
        for x, gate in enumerate(gates):
            futures.append(wire.start("m", [x], **gate.parameters))
            gate.wait_until_reached()
        for gate in gates:
            gate.open()
        assert [y_of(future.result()) for future in futures] == [[0], [1]]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda each: each.name)
def test_a_signal_to_the_server_and_its_workers_loses_no_request(gate, number):
    with serve({"m": in_workers("usesAStatic")}, exit_status=None) as served:
        future = Wire(served).start("m", [7], **gate.parameters)
        gate.wait_until_reached()
        for pid in [*processes.children(served.server.pid), served.server.pid]:
            os.kill(pid, number)
        served.logs("Waiting for in-flight requests")
        gate.open()
        assert y_of(future.result()) == [7]
        wait_for(lambda: served.server.poll() is not None, "the server to end")
        assert served.server.poll() == 0


def test_a_burst_of_deferred_requests_leaves_few_mappings():
    with serve({"m": in_workers("HoldsAll")}) as served:
        wire = Wire(served)
        futures = [wire.start("m", [x], until=1024) for x in range(1024)]
        assert [y_of(future.result()) for future in futures] == [[x] for x in range(1024)]
        for pid in served.server.pid, *processes.children(served.server.pid):
            assert 0 < processes.mappings(pid).count("memfd:triton_pipeline") < 30


def test_the_memory_of_a_burst_is_given_back():
    def shared_kib():
        return int(processes.status(served.server.pid, "RssShmem"))

    with serve({"m": in_workers("HoldsAll")}) as served:
        wire = Wire(served)
        for future in [wire.start("m", [1] * 100_000, until=64) for _ in range(64)]:
            future.result()
        assert shared_kib() > 40_000
        for _ in range(200):
            wire.start("m", [1], until=1).result()
        assert shared_kib() < 4_000


@unsanitized
def test_a_worker_keeps_the_memory_that_each_request_frees():
    with serve({"m": in_workers("churnsTheHeap")}) as served:
        first, *_, last = (served.grpc.infer("m", {"X": [0]})["Y"].item() for _ in range(4))
    assert last < first / 10


@unsanitized
def test_a_request_whose_call_has_returned_does_not_run_again_after_a_death(gate):
    with serve({"m": in_workers("LogsCalls", waiting_for(3))}) as served:
        wire, futures = Wire(served), []
        for x in 1, 0, 2:
            futures.append(wire.start("m", [[x]], **gate.parameters))
            time.sleep(0.1)  # any order is right, but only this one tests it
        served.logs("called for 2.")
        gate.open()
        deferred, guilty, _ = at_once(*(future.exception for future in futures))
        assert "SIGABRT" in guilty.details()
        assert deferred is None or "SIGABRT" in deferred.details()
        assert [served.server.log().count(f"called for {x}.") for x in range(3)] == [1, 1, 1]
