import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from devtools.bench import report, rounds, scan
from devtools.client import Client
from devtools.errors import DevError
from devtools.perf_analyzer import Load, Measurement, measure
from devtools.server import Server
from tests.devtools.models import add_model, echo_config

QUICK = "--rounds", 1, "--seconds", 0.6


def counts(address, model):
    (statistics,) = Client(address.grpc_url).triton.get_inference_statistics(model).model_stats
    return np.array([statistics.execution_count, statistics.inference_count])


@pytest.mark.parametrize(
    ("model", "protocol", "options"),
    [
        ("hits", "grpc", {"shapes": {"HITS": [5, 3]}, "concurrency": 2}),
        ("hits", "http", {"inputs": {"HITS": np.ones((5, 3), "f4")}, "shared_memory": "system"}),
        ("types", "grpc", {"inputs": {"STRING": np.array(["a", "é"])}, "batch_size": 3}),
    ],
)
def test_one_measurement_sends_what_was_asked(address, model, protocol, options):
    load = Load(model, address.url(protocol), protocol, request_count=20, **options)
    before = counts(address, model)
    measured = measure(load)
    assert (counts(address, model) - before).tolist() == [20, 20 * load.batch_size]
    assert 0 < measured.latency_p50 <= measured.latency_p99


def test_a_failed_measurement_gives_the_reason(address):
    with pytest.raises(DevError, match="unknown model"):
        measure(Load("absent", address.grpc_url))


def test_the_command_measures_each_level_and_draws_them(served, dev, monkeypatch, tmp_path):
    monkeypatch.chdir(served)
    result = dev("bench", "-c", "1,2", *QUICK, "--json", "--plot", tmp_path / "plot.svg")
    results = json.loads(result.stdout)["results"]
    assert [(r["model"], r["concurrency"]) for r in results] == [("hits", 1), ("hits", 2)]
    assert all(r["median"]["requests_per_second"] > 0 for r in results)
    assert "hits, grpc" in (tmp_path / "plot.svg").read_text()


def test_an_old_model_of_the_same_name_is_measured_first(served, dev, monkeypatch):
    monkeypatch.chdir(served)
    said = dev("bench", "-c", 1, *QUICK, "--against", "model_repository/hits").stdout
    assert [row.partition("grpc")[0].strip() for row in said.splitlines()[1:]] == [
        "hits (old)",
        "hits",
    ]


@pytest.mark.parametrize("args", [["-m", "count", "N=2"], ["-m", "total"]])
def test_streams_and_sequences(served, dev, monkeypatch, args):
    monkeypatch.chdir(served)
    assert args[1] in dev("bench", "-c", 1, *QUICK, *args).stdout.splitlines()[1]


NOTING = """
import triton_python_backend_utils as pb

class TritonPythonModel:
    def execute(self, requests):
        (request,) = requests
        x = request.inputs()[0].as_numpy()
        with open({log!r}, "a") as log:
            print(request.correlation_id(), x[0], request.flags(), file=log)
        return [pb.InferenceResponse([pb.Tensor("OUT_X", x)])]
"""


@pytest.mark.parametrize("source", ["calls.json", "calls.parquet --sequence-column=call"])
def test_each_sequence_is_sent_as_its_own(dev, tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    calls = [[{"X": [1]}, {"X": [2]}], [{"X": [3]}, {"X": [4]}, {"X": [5]}]]
    (tmp_path / "calls.json").write_text(json.dumps({"data": calls}))
    pq.write_table(pa.table({"X": [1, 3, 2, 4, 5], "call": list("ababb")}), "calls.parquet")
    config, log = echo_config("X", "INT32", [1]) + "sequence_batching {}", tmp_path / "log"
    with Server(add_model(tmp_path / "models", "m", config, NOTING.format(log=str(log)))) as server:
        dev("bench", *source.split(), "-c", 1, *QUICK, "-m", "m", "--url", server.grpc_url)
        server.stop(timeout=0)
    steps = [tuple(map(int, line.split()[1:])) for line in log.read_text().splitlines()]
    assert len(steps) > 20
    # 1 is a start and 2 an end. perf_analyzer cuts its last sequence short.
    assert set(steps[:-1]) == {(1, 1), (2, 2), (3, 1), (4, 0), (5, 2)}


@pytest.mark.parametrize("parameter", ["Radius=1", "algorithm=antiKt"])
def test_a_parameter_that_perf_analyzer_would_change_is_refused(
    served, dev, monkeypatch, parameter
):
    monkeypatch.chdir(served)
    assert "in lower case" in dev("bench", "-c", 1, *QUICK, "-p", parameter, status=1).output


def test_the_table_gives_medians_spread_and_ratios():
    def result(*rates):
        return rounds.Result(
            Load("m", ""), [Measurement(r, r, 0, 1000, 0, 2000, 0, 500) for r in rates]
        )

    rows = report.table([result(900, 1000, 1400), result(2500, 2500, 2500)]).splitlines()
    assert rows[1].split()[4:] == ["1,000", "50%", "1.00", "1.000", "2.000", "0.500"]
    assert rows[2].split()[4:7] == ["2,500", "0%", "2.50"]


def test_a_stages_p99_lies_in_its_bucket():
    before = {("fit", "0.001"): 50.0, ("fit", "0.002"): 50.0, ("fit", "+Inf"): 50.0}
    after = {("fit", "0.001"): 148.0, ("fit", "0.002"): 150.0, ("fit", "+Inf"): 150.0}
    assert scan.stage_p99s(before, after | {("fit", "calls"): 9}) == {"fit": pytest.approx(1500)}


def test_a_stream_is_timed_to_its_first_response(served, dev, monkeypatch):
    monkeypatch.chdir(served)
    words = "bench", "-m", "count", "N=20", "-c", 1, *QUICK
    (result,) = json.loads(dev(*words, "--json").stdout)["results"]
    median = result["median"]
    assert 0 < median["first_response_p50"] < median["latency_p50"]
