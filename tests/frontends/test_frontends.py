"""What clients of Triton 26.09 see: its HTTP and gRPC code, in front of our backends."""

import contextlib
import http.client
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.runtime import raw
from tests.runtime.datatypes import TYPES, sample, transposer
from tests.runtime.gates import Gate
from tests.runtime.scraping import metric
from tests.runtime.serving import DECOUPLED, Model, refused, serve
from tests.runtime.wire import Event, Wire, ints, request

pytestmark = pytest.mark.slow

SEQUENCES = "max_batch_size: 4 sequence_batching { max_sequence_idle_microseconds: 60000000 }"
MODELS = {
    **{datatype: Model("tensors", transposer(datatype)) for datatype in TYPES},
    "spell": Model("streams", "Spell", DECOUPLED),
    "later": Model("streams", "Later"),
    "sum": Model("sequences", "sum", SEQUENCES),
}
either_protocol = pytest.mark.parametrize("protocol", ["grpc", "http"])
END = Event(final=True)
LIMIT = 64 << 20


@pytest.fixture(scope="module", params=["none", "process"])
def served(request, tritonserver):
    models = {name: replace(model, isolation=request.param) for name, model in MODELS.items()}
    with serve(models, tritonserver) as served:
        assert "/tritonfrontend_bindings." in Path(f"/proc/{served.server.pid}/maps").read_text()
        yield served


@pytest.fixture
def wire(served):
    with contextlib.closing(Wire(served)) as wire:
        yield wire


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path)
    yield gate
    gate.open()


@either_protocol
def test_every_type_round_trips(served, protocol):
    for datatype in TYPES:
        x = sample(datatype)
        y = served.client(protocol).infer(datatype, {"X": x})["Y"]
        assert_array_equal(y, x.T, strict=True)


@either_protocol
@pytest.mark.parametrize("datatype", ["FP32", "BYTES"])
def test_an_empty_tensor_is_an_ordinary_answer(served, protocol, datatype):
    x = np.zeros((0, 4), TYPES[datatype][1])
    assert served.client(protocol).infer(datatype, {"X": x})["Y"].shape == (4, 0)


@pytest.mark.parametrize(("datatype", "data"), [("INT64", [2**62, -1]), ("BYTES", ["", "é ✓"])])
def test_json_round_trips(served, datatype, data):
    x = {"name": "X", "datatype": datatype, "shape": [1, 2], "data": data}
    y = raw.infer_json(served, datatype, inputs=[x]).output("Y")
    assert (y["shape"], y["data"]) == ([2, 1], data)


def test_the_size_limit_is_on_json_and_not_on_binary_tensors(served):
    x = np.arange(LIMIT // 8 + 1, dtype=np.int64)[None]
    assert_array_equal(served.http.infer("INT64", {"X": x})["Y"], x.T)
    small = {"inputs": [{"name": "X", "datatype": "INT64", "shape": [1, 1], "data": [7]}]}
    fits, too_long = (
        raw.post(served, "/v2/models/INT64/infer", json.dumps(small).ljust(size))
        for size in (LIMIT, LIMIT + 1)
    )
    assert fits.output("Y")["data"] == [7]
    assert "--http-max-input-size" in too_long.error


@pytest.mark.parametrize(
    ("protocol", "status"), [("grpc", "StatusCode.INVALID_ARGUMENT"), ("http", "400")]
)
def test_a_refusal_keeps_its_words_and_its_status(served, protocol, status):
    with refused("failed by hand") as caught:
        served.client(protocol).infer("later", ints(1), parameters={"how": "fail"})
    assert caught.value.status() == status


@pytest.mark.parametrize("count", [0, 1, 300])
def test_a_stream_ends_with_one_final_flag(wire, count):
    assert wire.events("spell", range(count)) == [*(Event([n]) for n in range(count)), END]


def test_an_error_ends_a_stream_that_had_an_output_half_written(wire):
    events = wire.events("spell", [1], fail=1, rest=9)
    assert events == [Event([1]), Event(final=True, error="as asked")]


def test_each_response_has_its_own_outputs_and_parameters(served):
    responses = served.grpc.stream("spell", ints(1, 2, 3))
    assert [sorted(response) for response in responses] == [["ODD", "Y"], ["Y"], ["ODD", "Y"]]
    assert [response.parameters for response in responses] == [{"odd": 1}, {}, {"odd": 3}]


def test_http_streams_events(served):
    connection = http.client.HTTPConnection(served.server.http_url, timeout=60)
    with contextlib.closing(connection):
        connection.request("POST", "/v2/models/spell/generate_stream", json.dumps({"X": [2, 4]}))
        lines = connection.getresponse().read().decode().split("data: ")[1:]
    assert [json.loads(line)["Y"] for line in lines] == [2, 4]


def test_a_cancelled_stream_reaches_the_pipeline(wire, gate):
    messages = wire.open(request("spell", [1, 2], **gate.parameters))
    next(messages)
    messages.cancel()
    gate.wait_until_cancelled()
    assert wire.events("spell", [4]) == [Event([4]), END]


def test_a_cancelled_call_reaches_the_pipeline(served, wire, gate):
    call = wire.start("later", [1], **gate.parameters)
    gate.wait_until_reached()
    call.cancel()
    gate.wait_until_cancelled()
    assert served.grpc.infer("later", ints(4))["Y"].tolist() == [4]


@either_protocol
def test_sequences_keep_their_own_state(served, protocol):
    def step(sequence_id, value, **flags):
        client = served.client(protocol)
        return client.infer("sum", ints([value]), sequence_id=sequence_id, **flags)["Y"][0, 0]

    assert [step(7, 1, start=True), step("run 8", 10, start=True)] == [1, 10]
    assert metric(served, "live_states", model="sum") == 2
    assert [step(7, 2, end=True), step("run 8", 20, end=True)] == [3, 30]


@either_protocol
def test_a_client_learns_the_build(served, protocol):
    reply = served.client(protocol).infer("later", ints(1), parameters={"pipeline_info": True})
    assert "pipeline_build" in reply.parameters
