"""In the server's own process, a death is always explained, and never looks healthy."""

import os
import re
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest

from devtools.server import ServerError
from tests.runtime import building
from tests.runtime.crash.deaths import (
    CAUSES,
    SEGFAULT_LINE,
    Death,
    has_frame,
    manifests,
    mortal,
    send,
    unsanitized,
)
from tests.runtime.serving import NEWEST, OLDEST, Model, refused, serve, wait_for

pytestmark = unsanitized
FAILURE = 70
ANOTHER_BACKEND = Model("tensors", "Doubler", isolation="none")


def status_of(death):
    named = re.search(r"SIG[A-Z]+", CAUSES[death])
    return -signal.Signals[named[0]] if named else FAILURE


def die(served, model, death, **options):
    """Gives the log, once the server has ended by itself."""
    with refused(None, "UNAVAILABLE"):
        send(served, model, death, **options)
    wait_for(lambda: served.server.poll() is not None, "the server to end")
    return served.server.log()


@pytest.mark.parametrize("death", CAUSES, ids=lambda death: death.name.lower())
def test_a_death_is_explained_and_dumped_and_ends_the_server(tmp_path, death):
    models = {"m": mortal("none", dump_failed_requests=tmp_path)}
    with serve(models, exit_status=status_of(death)) as served:
        log = die(served, "m", death, request_id="event 7", parameters={"cut": 3})
    assert re.search(
        rf'^E m: the pipeline {re.escape(CAUSES[death])}.*request "event 7"', log, re.M
    )
    assert has_frame(log, "") == (death != Death.POOL_EXIT)
    assert "Scheduler::execute" not in log
    (manifest,) = manifests(tmp_path)
    assert CAUSES[death] in manifest["error"]
    assert (manifest["id"], manifest["request_parameters"][0]["value"]) == ("event 7", "3")


@pytest.mark.parametrize("version", [NEWEST, OLDEST])
def test_a_dump_replays_under_gdb_to_the_line_in_the_report(tmp_path, version):
    if not shutil.which("gdb"):
        pytest.skip("gdb is not installed")
    with serve(
        {"m": mortal("none", dump_failed_requests=tmp_path)}, version, exit_status=-11
    ) as served:
        with refused(None, "UNAVAILABLE"):
            served.grpc.infer("m", {"X": [[Death.SEGFAULT.value]], "NOTE": [[b"ends in\0"]]})
        wait_for(lambda: served.server.poll() is not None, "the server to end")
    assert re.search(rf"writeToNowhere.* at {SEGFAULT_LINE}$", served.server.log(), re.MULTILINE)
    (dump,) = tmp_path.iterdir()
    assert (
        abs(
            time.mktime(time.strptime(dump.name[8:23], "%Y%m%dT%H%M%S"))
            - time.mktime(time.gmtime())
        )
        < 7200
    )
    assert np.load(dump / "input_1.npy.lengths").tolist() == [8]
    gdb = [
        "gdb",
        "-batch",
        "-nx",
        "-ex=run",
        "-ex=bt 1",
        "--args",
        building.built("run_deaths"),
        dump,
    ]
    shown = subprocess.run(gdb, capture_output=True, text=True, timeout=120, check=False).stdout
    assert re.search(rf"#0 .*writeToNowhere.*{SEGFAULT_LINE}$", shown, re.MULTILINE)


def test_a_handler_that_a_library_installs_later_cannot_hang_the_server():
    with serve({"other": ANOTHER_BACKEND}, exit_status=-11) as served:
        served.load("m", mortal("none", own_handler=True))
        assert has_frame(die(served, "m", Death.SEGFAULT), "writeToNowhere")


def test_a_death_in_a_deferred_answer_names_its_request():
    with serve({"m": mortal("none", pipeline="MortalLater")}, exit_status=-11) as served:
        log = die(served, "m", Death.OVERFLOW, request_id="line\nbreak")
    assert 'in Deferred::answer on instance m_0, for request "line?break"' in log


def test_a_death_at_start_up_is_explained():
    with pytest.raises(ServerError) as caught, serve({"m": mortal("none", dies_if="/")}):
        pass
    assert "in initializePipeline on instance m_0" in caught.value.log
    assert SEGFAULT_LINE in caught.value.log


def test_other_crashes_are_left_to_the_servers_own_handler():
    with serve({"m": mortal("none"), "other": ANOTHER_BACKEND}, exit_status=-11) as served:
        send(served, "m", 100)
        served.grpc.infer("other", {"INPUT0": [1]})
        os.kill(served.server.pid, signal.SIGSEGV)
        wait_for(lambda: served.server.poll() is not None, "the server to end")
    assert "Signal (11) received" in served.server.log()
    assert "the pipeline died" not in served.server.log()


def test_reports_can_be_turned_off():
    with serve({"m": mortal("none", report_crashes=False)}, exit_status=-11) as served:
        assert "the pipeline died" not in die(served, "m", Death.SEGFAULT)


@pytest.mark.parametrize("pipeline", ["Mortal", "MortalLater"])
def test_a_hang_is_reported_and_is_fatal(tmp_path, pipeline):
    model = mortal(
        "none", pipeline=pipeline, max_request_seconds=0.5, dump_failed_requests=tmp_path
    )
    with serve({"m": model, "other": ANOTHER_BACKEND}) as served:
        assert send(served, "m", 100)["Y"] == 200
        with refused(r"ran past max_request_seconds \(0.5\)", "INTERNAL"):
            send(served, "m", Death.HANG, request_id="slow")
        assert re.search(r"max_request_seconds.*for request \W+slow", served.server.log())
        assert has_frame(served.server.log(), "spin")
        assert [manifest["id"] for manifest in manifests(tmp_path)] == ["slow"]
        with refused("out of service", "UNAVAILABLE"):
            send(served, "m", 100)
        assert served.grpc.infer("other", {"INPUT0": [1]})["OUTPUT0"] == 2
        served.grpc.triton.unload_model("m")
        served.logs("successfully unloaded 'm'")
        served.load("m", model)
        assert send(served, "m", 100)["Y"] == 200


def test_a_hang_after_an_early_answer_is_fatal_too():
    with serve({"m": mortal("none", pipeline="MortalLater", max_request_seconds=0.3)}) as served:
        with refused("answered early"):
            send(served, "m", Death.HANG, parameters={"early": True})
        with refused("out of service.*ran past"):
            send(served, "m", 100)


def test_a_slow_call_that_returns_after_all_harms_nothing(gate):
    with serve({"m": mortal("none", max_request_seconds=0.3)}) as served:
        with refused("ran past"):
            send(served, "m", 100, parameters={"deaf": True, **gate.parameters})
        gate.open()
        served.logs("the pipeline failed after its request had ended")
        with refused("out of service"):
            send(served, "m", 100)


def test_a_hang_ends_the_server_where_exit_on_fatal_asks():
    model = mortal("none", max_request_seconds=0.2, exit_on_fatal=True)
    with serve({"m": model}, exit_status=FAILURE) as served:
        with refused("ran past"):
            send(served, "m", Death.HANG)
        wait_for(lambda: served.server.poll() is not None, "the server to end")
