"""The Python client gives the same on a server and with none."""

import json
import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pytest

from devtools.client import Client
from devtools.errors import DevError
from tests.runtime.serving import refused

PROJECT = Path(__file__).with_name("project")
HITS = {"HITS": ["x", "y", "z"]}
EVENTS = [
    [{"x": 1.0, "y": 2, "z": 3}, {"x": 4.0, "y": 5, "z": 6}],
    [],
    [{"x": 7.0, "y": 0, "z": 0}],
]
LABELS = [[6, 15], [], [7]]


@pytest.fixture
def local(built):
    with Client.local(PROJECT, build_dir=built, build=False) as client:
        yield client


@pytest.fixture(params=["server", "local"])
def client(request, servers):
    if request.param == "local":
        yield request.getfixturevalue("local")
    else:
        with Client(servers[0].grpc_url) as client:
            yield client


def test_calls(client):
    answer = client.infer(
        "tagger", {"HITS": [[1, 2, 3]]}, ["LABELS"], {"scale": 0.5}, request_id="a"
    )
    assert {name: array.tolist() for name, array in answer.items()} == {"LABELS": [6]}
    assert (answer.parameters["scale"], answer.parameters["id"]) == (0.5, "a")
    assert client.infer("odd-text", client.random_inputs("odd-text"))["2D"].shape[1:] == (2, 2)
    assert [r["ANSWER"][0] for r in client.stream("count", {"VALUE": 3})] == [0, 1, 2]
    for name, digit, expected in ("a", 1, 1), ("b", 2, 2), ("a", 3, 13), ("b", 4, 24):
        step = {"sequence_id": name, "start": digit < 3, "end": digit >= 3}
        assert client.infer("digits", {"VALUE": digit}, **step)["ANSWER"] == [expected]


def test_errors(client):
    with refused("too few", "INVALID_ARGUMENT"):
        client.infer("tagger", {"HITS": []}, parameters={"refuse": "too few"})
    with refused("absent", "NOT_FOUND"):
        client.infer("absent", {})
    with refused("7", "NOT_FOUND"):
        client.infer("tagger", {}, version="7")
    with refused("no three"):
        client.stream("count", {"VALUE": 5})
    with refused("stream|decoupled", "UNIMPLEMENTED"):
        client.infer("count", {"VALUE": 1})
    with refused("sequence|correlation", "INVALID_ARGUMENT"):
        client.infer("digits", {"VALUE": 1})


def test_threads_share_it_and_it_pickles(client):
    def label(number):
        return client.infer("tagger", {"HITS": np.float32([[number, 0, 0]])})["LABELS"][0]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(label, range(200))) == list(range(200))
    with pickle.loads(pickle.dumps(client)) as copy:
        assert copy.infer_columns("tagger", ak.Array(EVENTS), HITS).LABELS.to_list() == LABELS


def test_awkward_arrays(client):
    events = ak.Array({"run": [1, 1, 2], "Hit": EVENTS, "OFFSET": [None, None, 10]})
    answers = client.infer_columns("tagger", events, {"HITS": ["Hit.x", "Hit.y", "Hit.z"]})
    assert answers.LABELS.to_list() == [[6, 15], [], [17]]
    assert answers.SAME_HITS.to_list() == [[[1, 2, 3], [4, 5, 6]], [], None]
    assert str(answers.LABELS.type) == "3 * var * int64"

    events, only = ak.Array(EVENTS), ["LABELS"]
    whole = client.infer_columns("tagger", events, HITS, only)
    assert client.infer_columns("tagger", events[::-2], HITS).LABELS.to_list() == LABELS[::-2]
    assert client.infer_columns("tagger", events[:0], HITS, only).type.content == whole.type.content
    trial = ak.Array(events.layout.to_typetracer(forget_length=True))  # as Dask does first
    assert client.infer_columns("tagger", trial, HITS, only).type.content == whole.type.content


def test_arrow_arrays(client):
    array = pa.array(EVENTS)
    assert client.infer_columns("tagger", array[1:], HITS)["LABELS"].to_pylist() == LABELS[1:]
    table = pa.table({"hit": pa.chunked_array([array[:1], array[1:]])})
    chosen = {"HITS": ["hit.x", "hit.y", "hit.z"]}
    assert client.infer_columns("tagger", table, chosen)["LABELS"].to_pylist() == LABELS


def test_an_item_has_no_batch_dim_and_a_batch_keeps_its_own(client):
    names, flags = {'words "é"??/': "words", "class": "flags"}, [True, False, False, True]
    items = ak.Array({"words": [["a", "b"], ["c"]], "flags": [flags] * 2})
    assert client.infer_columns("odd-text", items, names).RESULT.to_list() == [[b"a", b"b"], [b"c"]]
    batches = ak.Array({"words": [[["a"], ["b"]], [["c"]]], "flags": [[flags] * 2, [flags]]})
    answers = client.infer_columns("odd-text", batches, names)
    assert answers.RESULT.to_list() == [[[b"a"], [b"b"]], [[b"c"]]]


def test_a_scalar_is_one_value_for_each_event(servers):
    with Client(servers[0].grpc_url) as client:
        assert client.infer_columns("relay", ak.Array({"VALUE": [1, 2]})).ANSWER.to_list() == [3, 6]


def test_what_cannot_be_sent_names_its_cause(client):
    def said(events, columns=HITS, model="tagger"):
        with pytest.raises(DevError) as caught:
            client.infer_columns(model, events, columns)
        return str(caught.value)

    assert 'no column "w", only x, y, z' in said(ak.Array(EVENTS), {"HITS": ["x", "y", "w"]})
    assert 'event 1: the column "x" has no value' in said(ak.Array([EVENTS[0], None]))
    assert "differ in length" in said(ak.Array({"x": [[1]], "y": [[1]], "z": [[1, 2]]}))
    assert "got list" in said(EVENTS)
    assert "takes sequences" in said(ak.Array({"VALUE": [1]}), {}, "digits")
    with refused("event 0: no"):
        client.infer_columns("tagger", ak.Array(EVENTS), HITS, parameters={"refuse": "no"})


def _process_of(client, **parameters):
    return client.infer("tagger", {"HITS": []}, parameters=parameters).parameters["process"]


def test_a_local_client_outlives_a_crash_and_a_hang(local):
    first = _process_of(local)
    threading.Timer(0.1, os.kill, [first, signal.SIGSEGV]).start()
    with refused("Segmentation fault", "INTERNAL"):
        _process_of(local, sleep_us=60_000_000)
    assert _process_of(local) != first
    local.timeout = 0.1
    with refused("0.1 s", "DEADLINE_EXCEEDED"):
        _process_of(local, sleep_us=60_000_000)
    local.timeout = 60
    assert local.infer("tagger", {"HITS": [[1, 1, 1]]})["LABELS"] == [3]


def test_a_local_sequence_that_lost_its_state_is_refused(local):
    local.infer("digits", {"VALUE": 1}, sequence_id=1, start=True)
    local.close()
    with refused("start|START"):
        local.infer("digits", {"VALUE": 2}, sequence_id=1)


def test_an_interrupted_local_call_does_not_answer_the_next(local):
    _process_of(local)
    threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        local.infer("tagger", {"HITS": [[9, 9, 9]]}, parameters={"sleep_us": 20_000_000})
    assert local.infer("tagger", {"HITS": [[1, 1, 1]]})["LABELS"] == [3]


def test_dev_client_writes_the_projects_models_and_spares_other_folders(built, dev, tmp_path):
    own = "client", "--build-dir", built, "--no-build", "-o"
    for _ in range(2):
        dev(*own, tmp_path / "client")
    stored = Path(__file__).with_name("models") / "tagger.json"
    assert json.loads((tmp_path / "client/models.json").read_text()) == json.loads(
        stored.read_text()
    )
    assert "is not empty" in dev(*own, tmp_path, status=1)
    assert "give the --url" in dev(*own, tmp_path / "other", "-m", "onnx", status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["client"]
