"""The Python client and the fixtures."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import awkward as ak
import numpy as np
import pyarrow as pa
import pytest
from tritonclient.utils import InferenceServerException

from devtools.client import Client
from devtools.fixtures import Model

HITS = [[1, 0, 0], [3, 4, 5]]
EVENTS = {"x": [[1, 3], []], "y": [[0, 4], []], "z": [[0, 5], []]}


def test_appenders_and_raw_rows(model):
    got = model.infer({"HITS": HITS})
    expected = {"LABELS": [0, 1], "KEPT_HITS": [[3, 4, 5]], "NAMES": [b"hit 1"], "COUNT": [1]}
    assert {name: array.tolist() for name, array in got.items()} == expected
    assert model.infer({"HITS": []})["KEPT_HITS"].shape == (0, 3)


def test_indices_and_integers_are_checked(model):
    assert model.infer({"HITS": HITS}, parameters={"row": 1}).parameters["x"] == 3
    with pytest.raises(InferenceServerException):
        model.infer({"HITS": HITS}, parameters={"row": 2})
    assert model.infer({"HITS": [[3, 0, 0]] * 255})["COUNT"] == 255
    with pytest.raises(InferenceServerException):
        model.infer({"HITS": [[3, 0, 0]] * 256})


def test_ragged_batches(triton_client):
    events = [np.array([row], np.float32) for row in ([1, 3], [], [4, 5, 9])]
    with ThreadPoolExecutor(3) as pool:
        answers = pool.map(lambda x: triton_client.infer("ragged", {"X": x})["Y"].tolist(), events)
    assert list(answers) == [[[0, 2]], [[]], [[0, 1, 5]]]


def test_pipeline_info(model):
    told = model.infer({"HITS": HITS}, parameters={"pipeline_info": True}).parameters
    assert told["pipeline_build"]
    assert told["pipeline_parameter.cut"] == "2"
    assert told["pipeline_parameter.record_requests"] == "recorded/frozen"
    assert "saw_pipeline_info" not in told


def test_tokens_and_headers(triton_server, tmp_path):
    file = tmp_path / "token"
    file.write_text("sesame")
    for token in "sesame", file, lambda: "sesame":
        with Client(triton_server.grpc_url, token=token, headers={"x-site": "north"}) as client:
            told = client.infer("frozen", {"HITS": HITS}).parameters
        assert (told["saw_authorization"], told["saw_x-site"]) == ("Bearer sesame", "north")


def test_a_client_pickles(triton_server):
    with Client(triton_server.http_url, protocol="http", timeout=60) as client:
        pickled = pickle.dumps(client)
    with pickle.loads(pickled) as copy:
        assert copy.infer("frozen", {"HITS": HITS})["LABELS"].tolist() == [0, 1]


def test_arrow_tables(triton_server):
    with Client(triton_server.grpc_url) as client:
        got = client.infer_columns(
            "frozen",
            pa.table(EVENTS),
            columns={"HITS": ["x", "y", "z"]},
            outputs=["LABELS", "COUNT"],
            parameters={"unread": 1},
            concurrency=2,
        )
        assert got.select(["LABELS", "COUNT"]).to_pydict() == {
            "LABELS": [[0, 1], []],
            "COUNT": [1, 0],
        }
        doubled = client.infer_columns("doubling", pa.table({"X": [[1, 2], [3, 4]]}))
        assert doubled["Y"].to_pylist() == [[2, 4], [6, 8]]


def test_awkward_arrays_with_no_server():
    events = ak.Array({"Hit": ak.zip(EVENTS)})
    with Client.local(".", build=False, build_dir="build") as client:
        got = client.infer_columns("frozen", events, columns={"HITS": ["Hit.x", "Hit.y", "Hit.z"]})
        assert got["KEPT_HITS"].tolist() == [[[3, 4, 5]], []]
        assert client.infer("frozen", {"HITS": HITS})["LABELS"].tolist() == [0, 1]
        assert [each["Y"].tolist() for each in client.stream("doubling", {"X": [[1, 2]]})] == [
            [[2, 4]]
        ]


def test_assert_sound(model, triton_client):
    model.assert_sound(
        "stored/hits.parquet",
        columns={"HITS": ["x", "y", "z"]},
        event_column="id",
        limit=2,
        only="repeats",
        skip="memory",
        timeout=60,
        rtol=0,
        atol=0,
        parameters={"unread": 1},
        compare={"NAMES": lambda got, expected: sorted(got) == sorted(expected)},
    )
    Model(triton_client, "sums").assert_sound(
        "stored/steps.parquet", sequence_column="run", only="repeats"
    )
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        Model(triton_client, "forgetful").assert_sound(limit=2, only="repeats")


def test_new_keywords_of_assert_agrees(model, triton_client):
    model.assert_agrees("stored/events", "stored/results.root", allow_failures=1)
    table, columns = "stored/hits.parquet", {"HITS": ["x", "y", "z"]}
    model.assert_agrees(
        table,
        table,
        columns=columns,
        event_column="id",
        against_columns={"LABELS": ["label"]},
        outputs=["LABELS"],
    )
    assert [name for name, _ in model.events(table, columns, event_column="id")] == ["17", "4"]
    sums = Model(triton_client, "sums")
    sums.assert_agrees("stored/steps.parquet", "stored/sums.parquet", sequence_column="run")
