"""Stage timers in traces and histograms, and what a client can learn of the model."""

import json
import re
import subprocess

import pytest

from tests.runtime import building
from tests.runtime.scraping import metric
from tests.runtime.serving import OLDEST, Model, serve

MODELS = {"timed": Model("services", "Measured"), "odd": Model("services", "timeOddly")}


def traced(tmp_path, requests, **options):
    """For each request, the names and times of its activities, as they were reported."""
    file = tmp_path / "trace.json"
    args = [
        f"--trace-config={each}" for each in ("level=TIMESTAMPS", "rate=1", f"triton,file={file}")
    ]
    with serve(MODELS, args=args, **options) as served:
        for model, values in requests:
            served.grpc.infer(model, {"X": values})
    traces = {}
    for entry in json.loads(file.read_bytes()):
        for stamp in entry.get("timestamps", ()):
            traces.setdefault(entry["id"], []).append((stamp["name"], stamp["ns"]))
    return [traces[number] for number in sorted(traces)]


def test_stages_are_nested_spans_within_the_computing(tmp_path):
    plain, odd, many = traced(tmp_path, [("timed", [1, 2]), ("odd", [1]), ("timed", [1] * 1500)])
    ours = [(name, time) for name, time in plain if name[0].islower()]
    each = ["each_START", "each_END"]
    assert [name for name, _ in ours] == ["whole_START", *each, *each, "whole_END"]
    times = [dict(plain)["COMPUTE_START"], *(time for _, time in ours), dict(plain)["COMPUTE_END"]]
    assert times == sorted(times)
    overlapping = ["a _quote__START", "a _quote__END", "next_START", "next_END"]
    assert [name for name, _ in odd if name[0].islower()] == overlapping
    assert sum(name == "each_START" for name, _ in many) == 1000


def test_an_old_server_has_no_spans_and_serves(tmp_path):
    with serve(MODELS, OLDEST) as served:
        served.grpc.infer("timed", {"X": [1, 2]})
        assert metric(served, "pipeline_stage_duration_seconds_count", stage="each") == 2


def test_a_stage_has_a_histogram():
    with serve(MODELS) as served:
        served.grpc.infer("timed", {"X": [1, 2, 3]})
        name = "pipeline_stage_duration_seconds"
        assert metric(served, f"{name}_bucket", stage="each", le="70") == 3
        total = metric(served, "pipeline_stage_seconds_total", stage="each")
        assert metric(served, f"{name}_sum", stage="each") == pytest.approx(total)


def test_a_client_can_ask_for_the_build_and_the_parameters_in_force(mover, protocol):
    model = Model("services", "Measured", parameters={"radius": 0.4, "cut": 1})
    with serve({"m": model}, mover=mover, args=["--backend-config=services,radius=0.8"]) as served:
        client = served.client(protocol)
        told = client.infer("m", {"X": [1]}, parameters={"pipeline_info": True}).parameters
        assert not any(
            key.startswith("pipeline") for key in client.infer("m", {"X": [1]}).parameters
        )
        assert "pipeline_info" not in served.server.log()
    assert (told["pipeline_parameter.radius"], told["pipeline_parameter.cut"]) == ("0.8", "1")
    in_worker = building.ISOLATION == "process"
    code = building.built("worker_services") if in_worker else building.backend("services", mover)
    notes = subprocess.check_output(["readelf", "-n", code], text=True)
    assert told["pipeline_build"] == re.search(r"Build ID: (\w+)", notes)[1]
