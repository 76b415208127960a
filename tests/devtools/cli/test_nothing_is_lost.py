"""`-o` never harms what a command reads, nor earlier results for the sake of none."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.devtools.processes import ENV, eventually

TARGETS = ["out", "out.parquet"]


@pytest.fixture
def to_hits(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return "--url", address.grpc_url, "-m", "hits"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def files(to_hits):
    for folder in "parts", "res/a", "res/b", "linked", "pointing":
        Path(folder).mkdir(parents=True)
    for name in "data.parquet", "parts/p1.parquet", "parts/p2.parquet":
        pq.write_table(pa.table({"HITS": [[[1.0, 2, 3]]] * 20}), name)
    for name in "res/a/HITS.npy", "res/b/HITS.npy", "hits.npy":
        np.save(name, np.ones((1, 3), "f4"))
    Path("soft.parquet").symlink_to("data.parquet")
    os.link("data.parquet", "hard.parquet")
    Path("alias").symlink_to("parts")
    Path("linked/e.npy").symlink_to("../hits.npy")
    Path("pointing/e").symlink_to("../res/a")


@pytest.mark.parametrize(
    "line",
    [
        "infer data.parquet --event 17 -o data.parquet",
        "infer parts -o parts/p1.parquet",
        "infer parts -o parts/new/answers",
        "infer res/a res/b -o res",
        "infer res/a -o res/a",
        "infer data.parquet -o soft.parquet",
        "infer soft.parquet -o data.parquet",
        "infer data.parquet -o hard.parquet",
        "infer parts -o alias/p2.parquet",
        "infer HITS=hits.npy -o hits.npy",
        "infer linked --event e -o hits.npy",
        "infer pointing -o res",
        "infer pointing/e -o pointing",
        "compare data.parquet --against res --plot res/plot.png",
        "bench parts --plot parts/plot.png",
    ],
)
def test_an_output_that_overlaps_an_input_is_refused(dev, to_hits, files, line):
    before = contents()
    assert "which this command reads" in dev(*line.split(), *to_hits, status=1).output
    assert contents() == before


def test_nor_is_the_file_on_standard_input_replaced(to_hits):
    Path("e.json").write_text("[[1, 2, 3]]")
    line = [sys.executable, "-m", "devtools", "infer", "-", "--format=json", "-o", "e.json"]
    with Path("e.json").open() as file:
        done = subprocess.run([*line, *to_hits], stdin=file, env=ENV, capture_output=True)
    assert b"which this command reads" in done.stderr
    assert Path("e.json").read_text() == "[[1, 2, 3]]"
    piped = {"input": b"[[4, 5, 6]]", "env": ENV, "check": True}
    subprocess.run([*line[:-1], "new/folder/e.json", *to_hits], **piped)
    assert "[[4.0, 5.0, 6.0]]" in Path("new/folder/e.json").read_text()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("cause", ["an unknown event", "no events", "only errors", "no answer"])
def test_a_run_that_produces_nothing_leaves_earlier_results(dev, to_hits, target, cause):
    dev("infer", "--limit=3", "-o", target, *to_hits)
    rows = {"no events": [], "only errors": [[[1.0]], [[2.0]]]}.get(cause, [[[1.0, 2, 3]]] * 2)
    pq.write_table(pa.table({"HITS": pa.array(rows, pa.list_(pa.list_(pa.float64())))}), "e.pq")
    more = {"an unknown event": ["--event=8", "--event=9"], "no answer": ["--model-version=7"]}
    before = contents()
    dev("infer", "e.pq", "-o", target, *more.get(cause, []), *to_hits, status=1)
    assert contents() == before


def events_in(target):
    if Path(target).is_dir():
        return sorted(int(path.parent.name) for path in Path(target).glob("[0-9]*/OUT_HITS.npy"))
    return list(map(int, pq.read_table(target)["_event"].to_pylist()))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGKILL])
def test_earlier_results_stay_until_what_is_done_replaces_them(dev, to_hits, target, ending):
    dev("infer", "--limit=3", "-o", target, *to_hits)
    words = ["infer", "--seed=10", "--limit=1000000", "--json", "-o", target, *to_hits]
    line = ["env", "--default-signal=HUP", sys.executable, "-m", "devtools", *words]
    with Path("log").open("w") as log, subprocess.Popen(line, env=ENV, stdout=log) as process:
        try:
            eventually(lambda: Path("log").stat().st_size > 5000)
            meanwhile = events_in(target)
        finally:
            process.send_signal(ending)
    assert meanwhile == [0, 1, 2]
    done = len(Path("log").read_text().splitlines())
    assert events_in(target) == (meanwhile if ending == signal.SIGKILL else [*range(10, 10 + done)])


def test_results_that_were_being_replaced_at_a_kill_are_not_read(dev, to_hits, monkeypatch):
    def killed(*_):
        raise OSError("killed")

    dev("infer", "--limit=3", "-o", "out", *to_hits)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", killed)
        dev("infer", "--limit=2", "-o", "out", *to_hits, status=1)
    assert "was killed" in dev("compare", "--against=out", *to_hits, status=1).output
    dev("infer", "--limit=2", "-o", "out", *to_hits)
    assert events_in("out") == [0, 1]


def test_nothing_is_written_through_a_link_in_the_folder(dev, to_hits, files):
    Path("out").mkdir()
    Path("out/0").symlink_to("../res/a")
    before = contents()
    assert "is a link" in dev("infer", "--limit=2", "-o", "out", *to_hits, status=1).output
    assert contents() == before
