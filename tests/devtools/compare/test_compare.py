"""`dev compare` and `assert_agrees`, against each kind of reference."""

import json
import shlex

import numpy as np
import pytest

from devtools.client import Client
from devtools.model_fixture import Model
from devtools.server import Server
from tests.devtools.models import ECHO, add_model, echo_config

CONFIG = echo_config("HITS", "FP32", [-1, 3])
CALLER = """
import json
import triton_python_backend_utils as pb

class TritonPythonModel:
    def initialize(self, args):
        self.odd = float(json.loads(args["model_config"])["parameters"]["odd"]["string_value"])

    def execute(self, requests):
        (request,) = requests
        inner = pb.InferenceRequest(
            model_name="inner", inputs=request.inputs(), requested_output_names=["OUT_HITS"]
        ).exec()
        hits = inner.output_tensors()[0].as_numpy()
        return [pb.InferenceResponse([pb.Tensor("OUT_HITS", hits + (hits == self.odd))])]
"""
SHARING = ECHO.replace("t.as_numpy()", "t.as_numpy() * len(requests)")


@pytest.fixture(autouse=True)
def inside_the_project(served, monkeypatch):
    monkeypatch.chdir(served)


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many events")
    for row in range(20):
        np.save(folder / f"e{row}.npy", np.full((row % 3, 3), row))
    return folder


@pytest.fixture(scope="module")
def batching(tmp_path_factory):
    repository = tmp_path_factory.mktemp("batching")
    config = f"max_batch_size: 8 {CONFIG} dynamic_batching {{}}"
    add_model(repository, "fair", config)
    add_model(repository, "sharing", config, SHARING)
    with Server(repository) as server:
        yield server.grpc_url
        server.stop(timeout=0)


def test_an_old_model_of_the_same_name_that_calls_another(dev, events, tmp_path):
    odd = 'parameters { key: "odd" value { string_value: "7" } }'
    add_model(tmp_path, "hits", f'name: "hits" {CONFIG} {odd}', CALLER)
    add_model(tmp_path, "inner", CONFIG)
    add_model(tmp_path, "broken", CONFIG, "import nothing")
    old = (tmp_path / "hits").rename(tmp_path / "hits as it was")
    plot = tmp_path / "plot.svg"
    said = dev("compare", events, "--against", old, "--plot", plot, status=1).stdout
    assert said.splitlines()[1].split() == ["OUT_HITS", "20", "1", "1", "0.125"]
    assert (
        'Event e7: output "OUT_HITS": 3 of 3 values differ; at [0,0], got 7.0, expected 8.0' in said
    )
    assert "1 of 20 events differ" in plot.read_text()
    replay = shlex.split(said.splitlines()[-2])
    assert replay == ["dev", "compare", str(events), "--against", str(old), "--event", "e7"]
    assert "No difference in 1 event." in dev(*replay[1:], "--model-param", "odd=0").stdout


def test_an_old_model_that_does_not_load(dev, tmp_path):
    add_model(tmp_path, "hits", CONFIG, "import nothing")
    assert "No module named 'nothing'" in dev("compare", "--against", tmp_path, status=1).output
    assert "does not exist" in dev("compare", "--against", tmp_path / "typo", status=1).output


@pytest.mark.parametrize("target", ["out.parquet", "out.root", "out"])
def test_saved_results(dev, events, tmp_path, target):
    dev("infer", events, "--limit", 18, "-o", tmp_path / target)
    line = "compare", events, "--against", tmp_path / target, "--json"
    assert json.loads(dev(*line, "--limit", 18).stdout)["passed"]
    assert json.loads(dev(*line, status=1).stdout)["differing_events"] == ["e18", "e19"]


def test_another_server_with_streams_and_sequences(dev, address):
    against = "--against", address.grpc_url, "--limit", 10
    assert "No difference in 10 events" in dev("compare", "-m", "count", *against).stdout
    over_http = "--protocol", "http", "--against", address.http_url, "--limit", 5
    assert "No difference" in dev("compare", "-m", "total", *over_http).stdout
    other = dev("compare", *against, "--against-model", "count", status=1).stdout
    assert "10 of 10 events differ" in other


def test_a_run_that_compared_nothing_fails(dev, address, tmp_path):
    against = "--against", address.grpc_url
    assert "Nothing was compared" in dev("compare", "-m", "count", "N=0", *against, status=1).stdout
    np.save(tmp_path / "good.npy", np.ones((1, 3)))
    np.save(tmp_path / "bad.npy", np.ones(2))
    assert "1 of 2 events could not be read" in dev("compare", tmp_path, *against, status=1).stdout
    assert "several events" in dev("compare", "HITS=[]", status=1).output


def test_with_no_reference_together_is_compared_with_alone(dev, batching):
    assert "Nothing was batched" in dev("compare", "--limit", 10).stdout
    fair = json.loads(dev("compare", "--url", batching, "-m", "fair", "--json").stdout)
    assert fair["batches"] > 0
    said = dev("compare", "--url", batching, "-m", "sharing", status=1).stdout
    assert "events differ" in said
    assert "Replay" not in said  # no one event shows it


def test_the_fixture_does_the_same(dev, address, batching, events, tmp_path):
    dev("infer", events, "-o", tmp_path)
    with Client(address.grpc_url) as client, Client(batching) as other:
        model = Model(client, "hits")
        assert [(name, len(inputs["HITS"])) for name, inputs in model.events(events, limit=2)] == [
            ("e0", 0),
            ("e1", 1),
        ]
        model.assert_agrees(events, tmp_path)
        model.assert_agrees([{"HITS": [[1, 2, 3]]}], address.grpc_url)
        np.save(tmp_path / "e4/OUT_HITS.npy", np.float32([[4, 4, 4.5]]))
        model.assert_agrees(events, tmp_path, atol=0.5)
        with pytest.raises(pytest.fail.Exception, match=r"Event e4: .* at \[0,2\]"):
            model.assert_agrees(events, tmp_path)
        with pytest.raises(pytest.fail.Exception, match="Nothing was compared"):
            model.assert_agrees([], tmp_path)
        with pytest.warns(UserWarning, match="Nothing was batched"):
            model.assert_agrees(events)
        with pytest.raises(pytest.fail.Exception, match="events differ"):
            Model(other, "sharing").assert_agrees()
