"""In a worker, a bad event fails one request, and a new worker serves the next."""

import dataclasses
import os
import re
import shutil
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from tests.runtime import building
from tests.runtime.crash.deaths import (
    CAUSES,
    SEGFAULT_LINE,
    Death,
    manifests,
    mortal,
    send,
    unsanitized,
)
from tests.runtime.cuda.hardware import BOTH, affine, at_once, hardware_for, needs_nvcc, rows
from tests.runtime.cuda.preloading import Preloaded
from tests.runtime.hosts.process import processes
from tests.runtime.scraping import metric
from tests.runtime.serving import VERSIONS, Model, refused, serve, wait_for

pytestmark = unsanitized
isolated = partial(mortal, "process")
ALL_CAUSES = CAUSES | {
    Death.HANG: "ran past max_request_seconds (1)",
    Death.FATAL: "the engine is lost",
    Death.KILLED: "SIGKILL (it may have run out of memory)",
    Death.QUICK_EXIT: "exited with status 5",
    Death.STOPPED: "did not answer within max_request_seconds",
    Death.CLOSES: "closed the worker's sockets",
    Death.FORKS: "died of SIGSEGV",
}
FOUR_AT_ONCE = "dynamic_batching { preferred_batch_size: 4 max_queue_delay_microseconds: 50000000 }"


@pytest.fixture(scope="module")
def served(mover):
    with serve({}, mover=mover) as served:
        yield served


@pytest.fixture
def load(served, request):
    name = re.sub(r"\W", "_", request.node.name)

    def load(model):
        served.load(name, model)
        return name

    yield load
    served.grpc.triton.unload_model(name)
    wait_for(lambda: not processes.children(served.server.pid), "the workers to end")


def worker_of(served, name, **options):
    result = send(served, name, 100, **options)
    assert result["Y"] == 200
    return result["PID"].item()


@pytest.mark.parametrize("death", ALL_CAUSES, ids=lambda death: death.name.lower())
def test_a_death_fails_one_request(served, load, tmp_path, death):
    name = load(isolated(max_request_seconds=1, dump_failed_requests=tmp_path))
    before = worker_of(served, name)
    with refused(re.escape(ALL_CAUSES[death]), "INTERNAL"):
        send(served, name, death, request_id="guilty")
    assert worker_of(served, name) != before
    assert [(each["id"], ALL_CAUSES[death] in each["error"]) for each in manifests(tmp_path)] == [
        ("guilty", True)
    ]
    assert metric(served, "pipeline_worker_restarts_total", model=name) == 1
    wait_for(
        lambda: not any(map(processes.is_running, processes.having("NSpgid", before))), "its own"
    )


@pytest.mark.parametrize("version", VERSIONS)
def test_the_report_has_the_request_and_the_line_in(version):
    with serve({"m": isolated()}, version) as served:
        with refused("SIGSEGV"):
            send(served, "m", Death.SEGFAULT, request_id="7")
        assert re.search(r'^E m: the pipeline died .* request "7"', served.server.log(), re.M)
        assert re.search(rf"writeToNowhere.* at {SEGFAULT_LINE}", served.server.log())
        worker_of(served, "m")


@pytest.mark.parametrize("death", [Death.SEGFAULT, Death.FATAL, Death.HANG], ids=lambda d: d.name)
def test_of_joined_requests_only_the_guilty_one_fails(served, load, tmp_path, death):
    settings = {"max_request_seconds": 1, "dump_failed_requests": tmp_path, "join_requests": True}
    name = load(isolated(FOUR_AT_ONCE, **settings))
    *good, bad = at_once(*(partial(send, served, name, x) for x in (101, 102, 103, death)))
    assert [result["Y"].item() for result in good] == [202, 204, 206]
    assert ALL_CAUSES[death] in str(bad)
    assert len(manifests(tmp_path)) == 1
    served.logs(f"{name}: a request with no id shared a batch with one that ended the worker")


@pytest.mark.parametrize("death", [Death.SEGFAULT, Death.FATAL, Death.HANG], ids=lambda d: d.name)
def test_in_a_batch_that_is_not_joined_only_the_guilty_one_fails(
    served, load, wire, tmp_path, death
):
    name = load(isolated(FOUR_AT_ONCE, max_request_seconds=1, dump_failed_requests=tmp_path))
    futures = []
    for x in 101, death, 102, 103:
        futures.append(wire.start(name, [[x]]))
        time.sleep(0.1)  # any order is right, but only this one has requests on both sides
    assert ALL_CAUSES[death] in futures.pop(1).exception().details()
    assert [future.exception() for future in futures] == [None] * 3
    assert len(manifests(tmp_path)) == 1
    assert metric(served, "pipeline_worker_restarts_total", model=name) == 1


def test_a_deferred_request_dies_with_its_worker(served, load, wire, gate):
    name = load(isolated(pipeline="MortalLater"))
    waiting = wire.start(name, [[100]], **gate.parameters)
    gate.wait_until_reached()
    with refused("SIGABRT"):
        send(served, name, Death.ABORT)
    assert "SIGABRT" in waiting.exception().details()
    worker_of(served, name)


def test_a_sequence_whose_state_died_gets_an_error(served, load):
    name = load(isolated("sequence_batching { max_sequence_idle_microseconds: 50000000 }"))
    step = partial(send, served, name, parameters={"sum": True})
    step(100, sequence_id=1, start=True)
    assert step(101, sequence_id=1)["Y"] == 201
    with refused("SIGSEGV"):
        step(Death.SEGFAULT, sequence_id=2, start=True, end=True)
    with refused("its state died with a worker"):
        step(102, sequence_id=1, end=True)
    assert step(103, sequence_id=1, start=True, end=True)["Y"] == 103


def test_a_worker_that_is_killed_while_idle_costs_no_request(served, load):
    name = load(isolated())
    for _ in range(10):
        os.kill(pid := worker_of(served, name), signal.SIGKILL)
        wait_for(lambda pid=pid: not processes.is_running(pid), "its end")
    worker_of(served, name)


def test_a_worker_that_keeps_dying_at_start_up_backs_off_and_is_unready(tmp_path):
    spy, broken = Preloaded(tmp_path, "spy"), tmp_path / "broken"
    with serve({"m": isolated(dies_if=broken)}, env=spy.env) as served:
        broken.touch()
        with refused("SIGABRT"):
            send(served, "m", Death.ABORT)
        served.logs("tries again in 400 ms")
        assert re.findall(r"again in (\d+)", served.server.log())[:3] == ["100", "200", "400"]
        assert not served.grpc.triton.is_model_ready("m")
        with refused("keeps dying as it starts.*SIGSEGV", "UNAVAILABLE"):
            send(served, "m", 100)
        broken.unlink()
        wait_for(lambda: served.grpc.triton.is_model_ready("m"), "it to be ready")
        worker_of(served, "m")


def test_a_worker_that_hangs_as_it_restarts_is_given_up(served, load, tmp_path):
    name = load(isolated(hangs_if=tmp_path / "stuck", max_request_seconds=0.2))
    (tmp_path / "stuck").touch()
    with refused("SIGABRT"):
        send(served, name, Death.ABORT)
    with refused("hung outside any request", "UNAVAILABLE"):
        send(served, name, 100)


def test_a_worker_that_hangs_after_an_early_answer_is_replaced(served, load):
    name = load(isolated(pipeline="MortalLater", max_request_seconds=0.5))
    with refused("answered early"):
        send(served, name, Death.HANG, parameters={"early": True})
    worker_of(served, name)


def test_a_pipelines_children_keep_their_own_files(served, load):
    name = load(Model("deaths", "forksTwice", isolation="process"))
    assert served.grpc.infer(name, {"X": [0]})["Y"] == 1


def test_exit_on_fatal_ends_a_server_whose_workers_cannot_start(tmp_path):
    model = isolated(dies_if=tmp_path / "broken", exit_on_fatal=True)
    with serve({"m": model}, exit_status=70) as served:
        with refused("the engine is lost"):
            send(served, "m", Death.FATAL)
        worker_of(served, "m")
        (tmp_path / "broken").touch()
        with refused("the engine is lost"):
            send(served, "m", Death.FATAL)
        wait_for(lambda: served.server.poll() is not None, "the server to end")


def test_a_death_in_the_first_start_up_fails_the_load(served, load):
    with refused("died of SIGSEGV.*as it started"):
        load(isolated(dies_if="/"))


def test_nothing_that_a_damaged_worker_writes_is_believed(served, load):
    name = load(isolated())
    with refused("it cannot shrink"):
        send(served, name, Death.TRUNCATES)
    causes = set()
    for seed in range(1, 200):
        with refused(None) as caught:
            send(served, name, -seed)
        causes.update(re.findall(r"it sent (.*)", caught.value.message()))
    assert len(causes) > 4
    worker_of(served, name)


def test_workers_never_outlive_the_server_and_leave_no_file(gate):
    before = set(Path("/dev/shm").glob("*pipeline*"))
    model = isolated("instance_group { count: 2 kind: KIND_CPU }")
    with serve({"m": model}, exit_status=-signal.SIGKILL) as served:
        workers = processes.children(served.server.pid)
        assert len(workers) == 2
        assert not any("/dev/shm" in processes.mappings(pid) for pid in workers)

        def kill_when_busy():
            gate.wait_until_reached()
            os.kill(served.server.pid, signal.SIGKILL)

        at_once(partial(send, served, "m", Death.HANG, parameters=gate.parameters), kill_when_busy)
        wait_for(lambda: not any(map(processes.is_running, workers)), "the workers to end")
    assert set(Path("/dev/shm").glob("*pipeline*")) == before


def test_the_pipeline_has_its_workers_main_thread_and_is_finalized(served, load):
    name = load(isolated(main_thread=True, max_request_seconds=60))
    assert worker_of(served, name) != served.server.pid
    served.grpc.triton.unload_model(name)
    served.logs(f"{name}: finalized")


def test_an_idle_worker_does_not_run(served, load):
    pid = worker_of(served, load(isolated()))
    wait_for(lambda: processes.status(pid, "State") == "S", "it to sleep")
    switches = processes.status(pid, "voluntary_ctxt_switches")
    for _ in range(50):
        served.grpc.triton.is_server_live()
    assert processes.status(pid, "voluntary_ctxt_switches") == switches
    assert processes.status(pid, "Threads") == "1"


def put_in(folder, build, *, library=True, worker=True):
    """Parts of a build, under the names of the backend `deaths`."""
    folder.mkdir(exist_ok=True)
    parts = {
        "libtriton_deaths.so": library and f"proxy_{build}_builtin",
        "triton_deaths_worker": worker and f"worker_{build}",
    }
    for name, target in parts.items():
        if target:
            shutil.copy(building.built(target), folder / "new")
            (folder / "new").replace(folder / name)


@pytest.mark.parametrize(
    ("place", "parts", "message"),
    [
        (".", {"library": False}, "are of different builds; copy both from one build"),
        (".", {"worker": False}, "are of different builds; copy both from one build"),
        ("2", {"library": False}, "2/triton_deaths_worker has no library beside it"),
        ("2", {"worker": False}, "must lie beside the library: .*2/triton_.*_worker"),
    ],
    ids=["worker", "library", "versioned_worker", "versioned_library"],
)
def test_a_proxy_never_runs_the_worker_of_another_build(served, load, place, parts, message):
    name = load(isolated())
    served.grpc.triton.unload_model(name)
    put_in(served.repository / name / place, "process", **parts)
    with refused(message):
        load(isolated())


def test_a_reload_runs_the_new_code_and_a_restart_the_old(served, load):
    name = load(isolated())
    put_in(served.repository / name, "process")
    with refused("SIGABRT"):
        send(served, name, Death.ABORT)
    worker_of(served, name)
    served.grpc.triton.unload_model(name)
    load(Model("deaths", "counts", isolation="process"))
    assert served.grpc.infer(name, {"X": [0]})["Y"].tolist() == [1, 1, 1]


def test_a_worker_that_may_not_be_run_says_so(served, load):
    name = load(isolated())
    served.grpc.triton.unload_model(name)
    worker = served.repository / name / "triton_deaths_worker"
    worker.unlink()
    worker.touch()
    with refused("chmod"):
        load(isolated())


def test_the_server_maps_none_of_the_pipelines_libraries():
    with serve({"m": Model("linked", isolation="process")}) as served:
        assert served.grpc.infer("m", {"INPUT0": [4]})["OUTPUT0"] == 4
        (worker,) = processes.children(served.server.pid)
        assert "libfield" in processes.mappings(worker)
        assert "libfield" not in processes.mappings(served.server.pid)
    needed = subprocess.check_output(
        ["readelf", "-d", building.built("proxy_linked_builtin")], text=True
    )
    assert "libstdc++" not in needed


@needs_nvcc
@pytest.mark.parametrize("kind", BOTH)
def test_a_new_worker_serves_after_a_sticky_cuda_error(kind):
    hardware = hardware_for(kind)
    model = dataclasses.replace(hardware.model("DeviceToDevice"), isolation="process")
    with hardware.serve({"m": model}) as served:
        for _ in range(2):
            with refused("CUDA error 700"):
                served.grpc.infer("m", {"X": rows()}, parameters={"then": "illegal_access"})
            assert_array_equal(served.grpc.infer("m", {"X": rows()})["Y"], affine(rows()))
        assert metric(served, "pipeline_worker_restarts_total", model="m") == 2
