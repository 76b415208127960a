"""`dev` on what it stored, and on the formats that programs parse."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest

from devtools.cli import main

STORED = Path("stored")
# Figures that no two runs share, and prose.
ANY_VALUE = {"median", "rounds", "stages", "initialize_seconds", "run_seconds", "differences"}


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


def assert_keeps(new, old, exact=True):
    """Keys may be added. Those that were there keep their place, type and value."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_keeps(new[key], value, exact and key not in ANY_VALUE)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_keeps(*pair, exact)
    elif exact:
        assert new == old
    else:
        assert isinstance(new, str if isinstance(old, str) else int | float)


def read(path):
    return json.loads(path.read_text())


def assert_same_files(new, old):
    for path in filter(Path.is_file, old.rglob("*")):
        other = new / path.relative_to(old)
        if path.suffix == ".npy":
            np.testing.assert_array_equal(np.load(other), np.load(path), strict=True)
        elif path.name == ".saved.json":
            assert set(read(other)["files"]) >= set(read(path)["files"])
        elif path.suffix == ".json":
            assert_keeps(read(other), read(path))
        else:
            assert other.read_text() == path.read_text()


@pytest.mark.parametrize(
    ("events", "saved"),
    [
        ("stored/events", "results"),
        ("stored/events", "results.parquet"),
        ("stored/numbers -m stumbling", "streams"),
        ("stored/numbers -m stumbling", "streams.parquet"),
    ],
)
def test_saved_results_open_and_are_written_alike(dev, url, tmp_path, events, saved):
    strictly = "--same-errors --atol 0 --rtol 0 --allow-failures 2"
    dev(f"compare {events} --against {STORED / saved} {strictly} {url}")
    dev(f"infer {events} -c 2 -o {tmp_path / saved} {url}", status=1)  # some events fail
    if (STORED / saved).is_dir():
        assert_same_files(tmp_path / saved, STORED / saved)
    else:
        new, old = (pyarrow.parquet.read_table(folder / saved) for folder in (tmp_path, STORED))
        assert new.select(old.column_names).equals(old)


def test_saved_results_read_back_as_inputs(dev, url):
    line = dev(f"infer stored/results.parquet --column HITS=KEPT --event a --json {url}")
    assert json.loads(line)["LABELS"] == [1]


@pytest.mark.parametrize("saved", ["results", "outputs"])
def test_a_run_clears_what_an_old_record_lists(dev, url, tmp_path, saved):
    folder = shutil.copytree(STORED / saved, tmp_path / saved)
    dev(f"infer HITS=[] --output LABELS -o {folder} {url}")
    assert {path.name for path in folder.iterdir()} == {".saved.json", "LABELS.npy"}


def test_lines_of_json(dev, url):
    lines = dev(f"infer stored/events --json {url}", status=1).splitlines()
    old = (STORED / "infer.jsonl").read_text().splitlines()
    assert_keeps([*map(json.loads, lines)], [*map(json.loads, old)])


def test_compare_json(dev, url):
    line = f"compare stored/events --against stored/results -p strict=false --json {url}"
    new, old = json.loads(dev(line, status=1)), read(STORED / "compare.json")
    assert new["replay"].startswith("dev compare")
    assert_keeps(new, old | {"replay": new["replay"]})


def test_bench_json(dev):
    line = "bench stored/events --limit 2 -c 1 --rounds 1 --seconds 0.5 --json --no-build"
    assert_keeps(json.loads(dev(line)), read(STORED / "bench.json"))


def test_describe_json():
    text = subprocess.check_output(["build/run_pipeline", "--describe"])
    assert_keeps(json.loads(text), read(STORED / "describe.json"))


def test_outputs_and_timings(tmp_path):
    options = ["--param", "cut=0", "--request-param", "strict=false", "--repeat", "2"]
    subprocess.run(["build/run_pipeline", "dump", "-o", tmp_path, *options], check=True)
    assert_same_files(tmp_path, STORED / "outputs")


def test_a_dump_fails_again_and_is_saved_alike(dev, url):
    shutil.rmtree("failed")
    dev(f"infer dump {url}", status=1)
    (folder,) = Path("failed").iterdir()
    new, old = read(folder / "request.json"), read(Path("dump/request.json"))
    # Triton decides what else its config holds, and the order of parameters.
    for key in "parameters", "request_parameters":
        assert all(entry in new[key] for entry in old.pop(key))
    assert_keeps(new, old | {"id": "", "config": {"input": old["config"]["input"]}})


@pytest.mark.parametrize(
    ("inputs", "labels"),
    [
        ("stored/events.parquet --column HITS=x,y,z --event 0", [0, 1]),
        ("stored/events.root:Events --column HITS=x,y,z --event 0", [0, 1]),
        ("stored/hits.csv --column HITS=z,y,x WEIGHTS=[1,0.25]", [0, 0]),
        ("stored/requests.json --event 1", [1]),
    ],
)
def test_inputs(dev, url, inputs, labels):
    assert json.loads(dev(f"infer {inputs} --json {url}"))["LABELS"] == labels


def test_a_file_as_bytes(dev, url):
    line = dev(f"infer -m engine X=[[1,2],[3,4]] --bytes NOTE=stored/hits.csv --json {url}")
    assert json.loads(line)["ECHO"] == [(STORED / "hits.csv").read_text()]


def test_events_as_one_sequence(dev, url):
    lines = dev(f"infer -m sums stored/numbers --one-sequence --json {url}").splitlines()
    assert json.loads(lines[-1])["outputs"] == {"TOTAL": [4]}


def test_events_with_no_server(dev, tmp_path):
    dev(f"run stored/events --no-build -o {tmp_path}/results", status=1)
    assert_same_files(tmp_path / "results", STORED / "results")
    choice = "--model-config-name loose --model-param max_output_bytes=1000 -p strict=false"
    dev(f"run stored/events --event a {choice} --no-build -o {tmp_path}/a.json")
    assert read(tmp_path / "a.json")["LABELS"] == [1, 1]
