"""`dev` on what it stored, and on the formats that programs parse."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pyarrow.parquet
import pytest
import uproot

from devtools.cli import main

STORED = Path("stored")
STEPS = "stored/steps.parquet -m sums --sequence-column run"
CHECKS = {"repeats", "order", "instances", "joining", "edges", "memory", "growth"}


@pytest.fixture
def dev(monkeypatch, capfd):
    def call(line, status=0):
        monkeypatch.setattr(sys, "argv", ["dev", *shlex.split(line)])
        with pytest.raises(SystemExit) as caught:
            main()
        printed = capfd.readouterr()
        assert caught.value.code == status, printed
        return printed.out

    return call


@pytest.fixture
def url(triton_server):
    return f"--url {triton_server.grpc_url}"


def assert_keeps(new, old):
    """Keys may be added. Those that were there keep their place and value."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_keeps(new[key], value)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_keeps(*pair)
    else:
        assert new == old


def read(path):
    return json.loads(path.read_text())


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def columns(path):
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path).to_pydict()
    with uproot.open(path) as file:
        rows = file["Events"].arrays()
    return {name: rows[name].tolist() for name in rows.fields}


def test_version(dev):
    assert re.search(r"\d+\.\d+\.\d+", dev("--version"))


@pytest.mark.parametrize(
    ("events", "saved", "status"),
    [
        ("stored/events", "results.root", 1),
        ("stored/events", "results.parquet", 1),
        (STEPS, "sums.root", 0),
        (STEPS, "sums.parquet", 0),
        (STEPS, "sums", 0),
        ("stored/steps.parquet -m later --limit 1", "streams.root", 1),
    ],
)
def test_saved_results_open_and_are_written_alike(dev, url, tmp_path, events, saved, status):
    strictly = f"--same-errors --atol 0 --rtol 0 --allow-failures {status}"
    dev(f"compare {events} --against {STORED / saved} {strictly} {url}")
    if (STORED / saved).is_file():
        dev(f"infer {events} -o {tmp_path / saved} {url}", status)
        assert_keeps(columns(tmp_path / saved), columns(STORED / saved))


@pytest.mark.parametrize("saved", ["sums.root", "sums.parquet"])
def test_saved_sequences_read_back_as_inputs(dev, url, saved):
    found = lines(dev(f"infer {STORED / saved} -m sums --column X=Y --json {url}"))
    totals = {line["event"]: line["outputs"]["Y"] for line in found}
    assert totals == {"0": [1], "1": [4], "2": [10], "3": [40]}


def test_lines_of_json(dev, url):
    old = lines((STORED / "sums.jsonl").read_text())
    named = f"{STEPS} --event-column run,step --json"
    assert_keeps(lines(dev(f"infer {named} {url}")), old)
    assert_keeps(lines(dev(f"run {named} --no-build --output Y")), old)


@pytest.mark.parametrize(
    "inputs",
    [
        "stored/results.root --column HITS=KEPT_HITS --event a",
        "stored/results.parquet --column HITS=KEPT_HITS --event-column '' --event 0",
        "stored/hits.txt --format csv --skip-rows 1 --delimiter ';' --decimal , --encoding latin-1",
    ],
)
def test_inputs(dev, url, inputs):
    assert json.loads(dev(f"infer {inputs} --json {url}"))["KEPT_HITS"] == [[3, 4, 5.5]]


def test_a_table_of_your_own_as_the_reference(dev, url):
    events = "stored/hits.parquet --column HITS=x,y,z --event-column id --output LABELS"
    dev(f"compare {events} --against stored/hits.parquet --against-column LABELS=label {url}")


def test_tokens_and_headers(dev, url, tmp_path, monkeypatch):
    def seen(options):
        told = json.loads(dev(f"infer {options} --json {url}"))["_parameters"]
        return told["saw_authorization"], told["saw_x-site"]

    (file := tmp_path / "word").write_text("sesame")
    monkeypatch.setenv("TRITON_TOKEN", "barley")
    assert seen(f"--token-file {file} --header x-site=north") == ("Bearer sesame", "north")
    assert seen(f"--header x-site=@{file}") == ("Bearer barley", "sesame")


@pytest.mark.parametrize(("model", "failures"), [("frozen", 1), ("sums", 0), ("later", 1)])
def test_a_recording_is_a_data_set_and_a_reference(dev, url, model, failures):
    folder = STORED / "recorded" / model
    dev(f"compare {folder} --against {folder} -m {model} --allow-failures {failures} {url}")


def test_a_recorded_step_replays_after_the_earlier_ones(dev, url, tmp_path):
    paths = STORED.glob("recorded/sums/*/request.json")
    (step,) = (path.parent for path in paths if read(path)["id"] == "8:1")
    subprocess.run(["build/run_pipeline", step, "-o", tmp_path / "program"], check=True)
    # On one request, `dev run` replaces its process with the program.
    run = [sys.executable, "-m", "devtools", "run", step, "--no-build", "-o", tmp_path / "run"]
    subprocess.run(run, check=True)
    dev(f"infer {step} -m sums -o {tmp_path}/infer {url}")
    for way in "program", "run", "infer":
        assert np.load(tmp_path / way / "Y.npy").tolist() == [30], way


def eventually(find):
    deadline = time.monotonic() + 30
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def test_recordings_are_written_alike(dev, url, triton_server):
    def recorded(model, name):
        paths = Path("recorded", model).glob("[!.]*/request.json")
        return [path for path in paths if read(path)["id"] == name]

    dev(f"infer {STEPS} --event-column run,step {url}")
    dev(f"infer stored/steps.parquet -m later --limit 1 {url}", status=1)
    for path in STORED.glob("recorded/[sl]*/*/request.json"):
        old = read(path)
        new = eventually(lambda old=old: recorded(old["model"], old["id"]))[0]
        found = read(new)
        assert_keeps(found, {key: old[key] for key in ("format", "inputs", "step") if key in old})
        for reply, before in zip(found["replies"], old["replies"], strict=True):
            assert set(reply) >= set(before) & {"outputs", "parameters", "error"}
        assert found["seconds"] >= 0
        assert found["build"]
        if "step" in old:
            assert new.parent.name.startswith(found["first_step"])
            assert (new.parent.parent / found["first_step"]).is_dir()
    with build_opener(ProxyHandler({})).open(f"http://{triton_server.metrics_url}/metrics") as page:
        assert b"pipeline_recorded_requests_total" in page.read()


def test_timers_are_traced(dev, url):
    dev(f"infer {url}")
    stamps = re.compile("SELECT_START.*SELECT_END", re.DOTALL)
    eventually(lambda: any(stamps.search(path.read_text()) for path in Path().glob("trace.json*")))


def assert_reports_alike(new, old):
    """The documented members, but not their prose."""
    assert (new["model"], new["passed"]) == (old["model"], old["passed"])
    assert set(new) >= {"verdict", "remarks"}
    for name in CHECKS:
        now, then = new["checks"][name], old["checks"][name]
        assert now["status"] == then["status"], name
        assert set(now) >= {"summary", "advice"}
        assert bool(now["findings"]) == bool(then["findings"]), name


def test_check_passes(dev):
    line = "check -m doubling --limit 4 --skip memory --skip growth --skip edges --timeout 60"
    assert_reports_alike(json.loads(dev(f"{line} --json --no-build")), read(STORED / "check.json"))


def test_check_finds_a_fault_in_the_events_that_it_saved(dev):
    found = dev("check stored/finding -m forgetful --only order --json --no-build", status=1)
    assert_reports_alike(json.loads(found), read(STORED / "fault.json"))
    assert any(Path("build/check").iterdir())


def test_check_cannot_check_a_model_that_refuses_every_event(dev):
    dev("check stored/events/refused.json --only repeats --no-build", status=2)


def test_client(dev, url, tmp_path):
    dev("client -o frozen_client --no-build")  # later steps build on this folder
    assert_keeps(read(Path("frozen_client/models.json")), read(STORED / "client/models.json"))
    dev(f"client -o {tmp_path}/served {url} -m doubling")
    assert (tmp_path / "served/CMakeLists.txt").exists()
    assert_keeps(read(tmp_path / "served/models.json"), read(STORED / "client/served.json"))


def test_publish(dev, url, tmp_path):
    line = dev(f"infer -p pipeline_info=true --json {url}")
    build = json.loads(line)["_parameters"]["pipeline_build"]
    publish = f"publish {tmp_path} -m frozen --no-build"
    assert build in dev(publish)
    dev(publish)  # nothing has changed
    (version,) = filter(Path.is_dir, (tmp_path / "frozen").glob("[0-9]*"))
    assert (version / "libtriton_frozen.so").exists()
    assert build.encode() in subprocess.check_output(
        ["readelf", "-n", version / "triton_frozen_worker"]
    )
    assert (tmp_path / "frozen/config.pbtxt").exists()


def test_the_order_of_the_prompts(tmp_path):
    (tmp_path / "settings.yaml").write_text("replay_dir: replays\n")
    answers = "piped Text X:fp32[3] Y:int64 4 stream cpu none builtin 24.10 false"
    command = ["-m", "cookiecutter", os.environ["TEMPLATE"], "--config-file", "settings.yaml"]
    typed = answers.replace(" ", "\n") + "\n"
    subprocess.run([sys.executable, *command], input=typed, text=True, cwd=tmp_path, check=True)
    config = (tmp_path / "piped/model_repository/piped/config.pbtxt").read_text()
    assert "max_batch_size: 4" in config
    assert "decoupled: true" in config
