"""From production to the desk, and out again."""

import contextlib
import itertools
import json
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from devtools.client import Client
from devtools.server import Server
from tests.runtime.serving import refused, wait_for
from tests.template.support import run

POLLING = "--model-control-mode=poll", "--repository-poll-secs=1"
EXPLICIT = "--model-control-mode=explicit", "--load-model=*"
both_ways = pytest.mark.parametrize("meter", ["process", "none"], indirect=True)


@contextlib.contextmanager
def under_load(work, threads=2):
    """Raises what any call of `work` raised."""
    done = threading.Event()

    def repeat():
        while not done.wait(0.002):
            work()

    with ThreadPoolExecutor(threads) as pool:
        running = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield
        finally:
            done.set()
    for each in running:
        each.result()


def who(client):
    answer = client.infer("who", {"READING": 0})
    return answer.parameters["version"], answer["TOTAL"][0]


def next_edition(meter, number):
    meter.edit("src/pipeline.cc", f"kEdition = {number - 1}", f"kEdition = {number}")
    meter.edit("src/gain.cc", f"return {number - 1}", f"return {number}")
    run("cmake", "--build", meter.root / "build", "-j2")


@both_ways
def test_no_request_fails_and_none_gets_another_versions_code(meter, tmp_path):
    live, seen = tmp_path / "live models", set()
    assert "who: published version 1" in meter.dev("publish", live)
    assert meter.dev("publish", live).count("unchanged") == 2
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(Server(live, args=args)) for args in (POLLING, EXPLICIT)]
        polling, explicit = (stack.enter_context(Client(each.grpc_url)) for each in servers)

        def both_serve(version):
            explicit.triton.load_model("who")
            assert who(explicit)[0] == version
            wait_for(lambda: who(polling)[0] == version, f"version {version}", 60)

        def load():
            return under_load(lambda: seen.update(map(who, (polling, explicit))))

        next_edition(meter, 2)
        with load():
            meter.edit("model_repository/who/config.pbtxt", "backend", "# Edited\nbackend")
            said = meter.dev("publish", live, "-m", "who")
            both_serve(2)
            told = polling.infer("who", {"READING": 0}, parameters={"pipeline_info": True})
            assert f"version 2, build {told.parameters['pipeline_build']}" in said

            subprocess.run(re.search("To go back: (.*)", said)[1], shell=True, check=True)
            both_serve(1)
            assert "Edited" not in (live / "who/config.pbtxt").read_text()

        next_edition(meter, 3)
        with load():
            assert "published version 3" in meter.dev("publish", live, "-m", "who")
            both_serve(3)
        assert seen <= {(1, 11), (2, 22), (3, 33)}
        assert [who(polling), who(explicit)] == [(3, 33)] * 2
        assert not any("two copies" in server.log() for server in servers)
    assert sorted(path.name for path in live.iterdir()) == ["meter", "who"]


def test_a_change_of_tensors_is_refused_and_nothing_is_written(meter, tmp_path):
    meter.dev("publish", tmp_path)
    before = sorted(tmp_path.rglob("*"))
    meter.edit("src/pipeline.cc", "tp::Output<int>", "tp::Output<std::int64_t>")
    said = meter.dev("publish", tmp_path, status=1)
    assert 'output "TOTAL": version 1 has TYPE_INT32 [1], and this build has TYPE_INT64' in said
    assert sorted(tmp_path.rglob("*")) == before
    assert "the project's own" in meter.dev("publish", "model_repository", status=1)


@both_ways
def test_an_installed_model_works_alone_and_never_runs_an_older_library(meter, tmp_path):
    def install(name):
        run("cmake", "--build", "build", "--parallel", 2)
        run("cmake", "--install", "build", "--prefix", tmp_path / "prefix")
        shutil.copytree(tmp_path / "prefix/model_repository/who", tmp_path / "models" / name)
        shutil.rmtree(tmp_path / "prefix")

    install("who")
    next_edition(meter, 2)
    install("later")
    args = "--model-control-mode=explicit", "--load-model=who"
    with Server(tmp_path / "models", args=args) as server, Client(server.grpc_url) as client:
        assert who(client) == (1, 11)
        if (tmp_path / "models/who/triton_meter_worker").exists():
            client.triton.load_model("later")
            assert client.infer("later", {"READING": 0})["TOTAL"] == [22]
        else:
            with refused("later/libgain.so.1 has been rebuilt"):
                client.triton.load_model("later")


def test_the_whole_loop(meter, tmp_path):
    live, recorded, trace = tmp_path / "live", tmp_path / "recorded", tmp_path / "trace.json"
    meter.dev("publish", live, "-m", "meter")
    args = [
        *POLLING,
        *(
            f"--backend-config=meter,{each}"
            for each in (f"record_requests={recorded}", "record_one_in=3")
        ),
        *(
            f"--trace-config={each}"
            for each in ("level=TIMESTAMPS", "rate=5", f"triton,file={trace}")
        ),
    ]
    numbers = itertools.count(1)
    with Server(live, args=args) as server, Client(server.grpc_url) as client:

        def step(number, reading, **place):
            inputs = {"READING": reading}
            return client.infer("meter", inputs, sequence_id=number, version="1", **place)["TOTAL"]

        def sequence():
            number = next(numbers)
            totals = [step(number, number, start=n == 0, end=n == 3) for n in range(4)]
            assert totals == [number * n for n in (1, 2, 3, 4)]

        with under_load(sequence, threads=4):
            wait_for(lambda: len(list(recorded.glob("*-000003"))) >= 10, "ten sequences")
        assert step(10**6, 5, start=True) == 5

        meter.edit("src/pipeline.cc", "total +=", "total =")  # it loses its state
        assert "TOTAL" in meter.dev("compare", recorded, "--against", recorded, status=1)
        meter.edit("src/pipeline.cc", "total = calibrated", "total = total + calibrated")
        meter.dev("compare", recorded, "--against", recorded)
        (later_step, *_) = sorted(recorded.glob("*-000002"))
        meter.dev("compare", later_step, "--against", later_step)

        assert "published version 2" in meter.dev("publish", live, "-m", "meter")
        wait_for(lambda: client.triton.is_model_ready("meter", "2"), "version 2", 60)
        assert step(10**6, 1, end=True) == 6  # the policy has kept version 1's open sequence
    names = {
        s["name"] for each in json.loads(trace.read_text()) for s in each.get("timestamps", ())
    }
    assert {"adding_START", "adding_END"} <= names


def test_dev_bench_gives_a_stages_p99(meter):
    quick = "-c", 1, "--rounds", 1, "--seconds", 0.5
    (result,) = json.loads(meter.stdout("bench", *quick, "--json"))["results"]
    assert 0 < result["stages"]["adding"] < 1e6
    assert 0 < result["stages_p99"]["adding"] < 1e6
