"""The pipelines in a server, through the fixtures and the public imports."""

import re
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from tritonclient.utils import InferenceServerException

from devtools.client import Client, Response, Tls
from devtools.errors import DevError
from devtools.fixtures import Model
from devtools.perf_analyzer import Load, Measurement, install, measure
from devtools.server import Server, ServerError

HITS = [[1, 0, 0], [3, 4, 5]]


def lists(response):
    return {name: array.tolist() for name, array in response.items()}


def test_named_dims_and_rows(model):
    response = model.infer({"HITS": HITS}, version="1", request_id="event 7")
    assert isinstance(response, Response)
    expected = {"LABELS": [0, 1], "KEPT": [[3, 4, 5]], "DEPTHS": [5], "NAMES": [b"hit 1"]}
    assert lists(response) == expected
    assert model.infer({"HITS": []})["KEPT"].shape == (0, 3)
    assert model.random_inputs({"HITS": [7, 3]}, seed=1)["WEIGHTS"].shape == (7,)
    with pytest.raises(InferenceServerException, match="WEIGHTS"):
        model.infer({"HITS": HITS, "WEIGHTS": [1]})


def test_jagged_lists(triton_client):
    records = np.array([[1, 10], [2, 20], [7, 70]], "<u2").view(np.uint8).ravel()
    got = triton_client.infer("clusters", {"RECORDS": records, "OFFSETS": [0, 2, 3], "SHIFT": 100})
    assert lists(got) == {
        "CHANNELS": [101, 102, 107],
        "CHANNEL_OFFSETS": [0, 2, 3],
        "WORDS": [b"a", b"b"],
        "WORD_OFFSETS": [0, 2, 2],
        "ENDS": [[10, 20], [70, 70]],
        "FIRSTS": [[1, 10], [7, 70]],
    }


def test_batches(triton_client):
    heights = Model(triton_client, "heights")
    assert heights.infer({"HITS": [HITS, HITS[::-1]]})["HEIGHTS"].tolist() == [[0, 4], [4, 0]]
    heights.assert_together_equals_alone()
    requests = [{"HITS": [HITS]}, {"HITS": [HITS[::-1]]}]
    heights.assert_together_equals_alone(requests, rtol=0, atol=0, outputs=["HEIGHTS"])
    heights.assert_agrees(requests, triton_client.url, against_model="chain")


def test_any_tensors(triton_client):
    got = lists(triton_client.infer("engine", {"X": [[1, 2], [3, 4]]}))
    assert got.pop("FACTS")[:3] == [b"X FP32 [2,2]", b"NOTE BYTES absent", b"COPY FP32 [-1,2]"]
    assert got == {"COPY": [[1, 2], [3, 4]], "CORNER": [[4]], "SUM": [10]}
    got = triton_client.infer("engine", {"X": [[1, 2], [3, 4]], "NOTE": "hi"}, ["ECHO"])
    assert lists(got) == {"ECHO": [b"hi"]}


def test_implicit_state(triton_client):
    assert triton_client.infer("sums", {"X": 1}, sequence_id=7, start=True) == {}
    assert lists(triton_client.infer("sums", {"X": 2}, sequence_id=7, end=True)) == {"TOTAL": [3]}


def test_steps_and_an_error_among_them(triton_client):
    errors = []
    responses = Model(triton_client, "tokens").stream({"COUNT": [[4]]}, on_error=errors.append)
    assert [response["TOKEN"].item() for response in responses] == [0, 1, 3]
    assert ["no token 2" in str(error) for error in errors] == [True]


def test_calls_settings_and_what_all_models_share(triton_client):
    got = triton_client.infer("asking", {"HITS": [HITS]}, parameters={"n": 1})
    assert got["HEIGHTS"].tolist() == [[0, 4]]
    facts = {"responses": 2, "ready": True, "most": 8, "parameters": 1, "timeout": 0, "run": 7}
    assert got.parameters.items() >= {**facts, "models": 1, "site": "all"}.items()
    assert re.fullmatch(r"\d+\.\d+\.\d+", got.parameters["version"])
    got = triton_client.infer("asking_too", {"HITS": [HITS]})
    assert got.parameters.items() >= {"models": 2, "site": "one"}.items()


def test_isolation(triton_client, triton_server):
    def pid(model, what="nothing"):
        return triton_client.infer(model, {"WHAT": what})["PID"].item()

    assert pid("mishaps") == triton_server.pid
    seen = {triton_server.pid, pid("guarded")}
    for what, cause in ("abort", "SIGABRT"), ("fatal", "beyond repair"):
        with pytest.raises(InferenceServerException, match=cause):
            pid("guarded", what)
        seen.add(pid("guarded"))
    assert len(seen) == 4
    with pytest.raises(InferenceServerException, match="max_request_seconds"):
        pid("hasty", "hang")

    with build_opener(ProxyHandler({})).open(f"http://{triton_server.metrics_url}/metrics") as page:
        metrics = page.read().decode()
    assert 'pipeline_worker_restarts_total{model="guarded",version="1"} 2' in metrics
    for name in "pipeline_stage_seconds_total", "pipeline_stage_calls_total":
        assert f'{name}{{model="frozen",stage="select",version="1"}}' in metrics


def test_data_sets(model):
    events = dict(model.events("stored/events.parquet", columns={"HITS": ["x", "y", "z"]}, limit=2))
    assert {name: len(inputs["HITS"]) for name, inputs in events.items()} == {"0": 2, "1": 0}
    model.assert_agrees(
        "stored/events",
        against=Path("stored/results"),
        columns=None,
        limit=10,
        rtol=0,
        atol=0,
        same_errors=True,
        allow_failures=1,
        concurrency=2,
        outputs=["LABELS", "KEPT", "DEPTHS", "NAMES"],
        parameters={"note": "text"},
    )


def test_measuring(triton_server):
    load = Load(
        model="frozen",
        url=triton_server.grpc_url,
        protocol="grpc",
        concurrency=2,
        batch_size=1,
        shapes={},
        inputs=[{"HITS": np.ones((rows, 3), np.float32)} for rows in (1, 2)],
        shared_memory="none",
        output_bytes=None,
        streaming=False,
        parameters={"note": "text"},
        seconds=0.5,
        request_count=None,
        args=(),
        tls=None,
    )
    found = measure(load, executable=install(), timeout=120)
    assert isinstance(found, Measurement)
    assert found.requests_per_second == found.inferences_per_second > 0
    assert 0 < found.latency_p50 <= found.latency_p90 <= found.latency_p99
    assert min(found.latency_mean, found.server_queue, found.server_compute) >= 0


def test_a_client_of_ones_own(triton_server):
    with Client(triton_server.grpc_url, protocol="grpc", timeout=60, tls=None) as client:
        assert client.random_inputs("frozen", {"HITS": [2, 3]}, 1)["HITS"].shape == (2, 3)
    missing = Path("missing.pem")
    with pytest.raises(DevError, match=missing.name):
        Client(triton_server.grpc_url, tls=Tls(ca=missing, cert=missing, key=missing))


def test_a_server_that_does_not_start(monkeypatch):
    options = {"wrapper": ["env"], "timeout": 120, "terminal": False, "allocator": None}
    server = Server(["more_models"], args=["--no-such-option"], env={"A": "b"}, **options)
    with pytest.raises(ServerError) as caught, server:
        pass
    assert isinstance(caught.value, DevError)
    assert "no-such-option" in caught.value.log
    assert isinstance(caught.value.reason, str)
    monkeypatch.setenv("TRITON_PIPELINE_SERVER", "missing_server")
    with pytest.raises(DevError, match="missing_server"):
        Server("more_models")
