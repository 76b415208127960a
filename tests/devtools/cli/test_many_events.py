"""`dev infer` and `dev bench` on data sets."""

import itertools
import json
import signal
import sys

import numpy as np
import pexpect
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from devtools.client import PROTOCOLS, Client
from devtools.client.events import Event
from devtools.client.sender import Sender
from tests.devtools.bench.test_bench import QUICK
from tests.devtools.processes import ENV

HITS = [[[float(row)] * 3] * (row % 3) for row in range(40)]


@pytest.fixture(autouse=True)
def inside_the_project(served, monkeypatch):
    monkeypatch.chdir(served)


@pytest.fixture
def table(tmp_path):
    def save(**columns):
        pq.write_table(pa.table(columns), tmp_path / "run.parquet")
        return tmp_path / "run.parquet"

    return save


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_event_gets_its_own_answer_in_order(dev, table, tmp_path, protocol):
    said = dev("infer", table(HITS=HITS), "--protocol", protocol, "-o", tmp_path / "o.parquet")
    assert "40 event(s) in" in said.stderr
    saved = pq.read_table(tmp_path / "o.parquet").to_pydict()
    assert saved["OUT_HITS"] == HITS
    assert saved["_event"] == list(map(str, range(40)))


def test_failed_events_are_listed_and_the_rest_go_on(dev, table, tmp_path):
    source, out = table(N=[2, -1, None, 0, 1]), tmp_path / "out"
    result = dev("infer", "-m", "count", source, "--json", "-o", out, status=1)
    assert [len(line["outputs"]) for line in lines(result)] == [2, 1, 0, 0, 1]
    assert "Event 1 failed: negative count" in result.stderr
    assert 'Event 2 failed: the column "N" has no value' in result.stderr
    assert "2 of 5 events failed" in result.stderr
    assert (out / "1/1/error.txt").read_text() == "negative count\n"
    assert np.load(out / "4/0/I.npy").tolist() == [0]


def test_events_are_whole_sequences_or_the_steps_of_one(dev, table):
    def totals(*args):
        result = dev("infer", "-m", "total", table(X=[[1], [2], [3]]), "--json", *args)
        return [line["outputs"]["TOTAL"][0] for line in lines(result)]

    assert totals() == [1, 2, 3]
    assert totals("--one-sequence") == totals("--sequence-id", 9, "--start") == [1, 3, 6]
    assert totals("--sequence-id", 9, "--end", "--limit", 2) == [7, 9]
    assert "sequence_batching" in dev("infer", "--one-sequence", status=1).output


def test_one_event_of_a_set_is_shown_in_full(dev, table):
    assert (
        dev("infer", table(HITS=HITS), "--event", 4).stdout
        == "OUT_HITS: FP32 [1,3]\n[[4. 4. 4.]]\n"
    )


def test_no_events_is_an_error(dev, table):
    source = table(HITS=pa.array([], pa.list_(pa.float32())))
    assert "holds no events" in dev("infer", source, status=1).output


def test_an_endless_source_is_read_only_a_little_ahead(address):
    drawn = itertools.count()
    events = (Event(str(row), {"HITS": np.zeros((1, 3), "f4")}) for row in drawn)
    with Client(address.grpc_url) as client:
        answers = Sender(client, "hits", client.signature("hits"), 4)(events)
        assert len(list(itertools.islice(answers, 200))) == 200
        answers.close()
    assert next(drawn) <= 200 + 64 + 1


def test_a_terminal_has_a_bar_and_ctrl_c_keeps_what_is_done(served, tmp_path):
    out = tmp_path / "out.parquet"
    words = ["-m", "devtools", "infer", "--no-build", "--limit=100000000", "-o", str(out)]
    with pexpect.spawn(sys.executable, words, cwd=served, env=ENV, timeout=120) as terminal:
        terminal.expect(r"\] +\d\d+/100000000")
        terminal.kill(signal.SIGINT)
        terminal.expect(r"([\d,]+) event\(s\) in")
        done = int(terminal.match[1].replace(b",", b""))
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 130
    assert pq.read_table(out)["_event"].to_pylist() == list(map(str, range(done)))


@pytest.mark.parametrize("shared", [[], ["--shared-memory"]])
def test_bench_sends_the_events_in_turn_even_empty_ones(dev, table, shared):
    result = dev("bench", table(HITS=[*HITS[:3], [[1.0]]]), "-c", 1, *QUICK, "--json", *shared)
    assert "Event 3 failed, and is left out" in result.stderr
    assert ("Event 0 is left out" in result.stderr) == bool(shared)
    assert json.loads(result.stdout)["results"][0]["median"]["requests_per_second"] > 0
