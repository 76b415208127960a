"""What Triton lets through ends in the right answer or a clear error, and the server lives on."""

import struct

import numpy as np
import pytest

from tests.runtime import raw
from tests.runtime.datatypes import transposer
from tests.runtime.serving import NEWEST, OLDEST, Model, refused, serve

MODELS = {
    **{name: Model("tensors", transposer(name)) for name in ("FP64", "BYTES", "BOOL")},
    "weigh": Model("tensors", "weigh"),
    "sparse": Model("tensors", "writeSparsely"),
    "batched": Model("batching", "sumRows", "max_batch_size: 4"),
    "misbehave": Model("lifecycle", "misbehave"),
}
X = np.arange(6, dtype=np.float64).reshape(2, 3)


@pytest.fixture(scope="module", params=[NEWEST, OLDEST])
def served(request, mover):
    with serve(MODELS, request.param, mover) as served:
        yield served


@pytest.fixture(autouse=True)
def _still_serving(served):
    yield
    assert served.grpc.infer("FP64", {"X": X})["Y"].tolist() == X.T.tolist()


def prefixed(*strings):
    return b"".join(struct.pack("<I", len(text)) + text for text in strings)


def test_a_length_prefix_that_overruns(served):
    data = prefixed(b"ab") + struct.pack("<I", 0xFFFFFFF0) + b"xyz"
    reply = raw.infer_binary(served, "BYTES", [("X", "BYTES", [1, 2], data)])
    assert reply.status == 400
    assert "prefix of BYTES element 1 says 4294967280 bytes, but only 3 follow" in reply.error


@pytest.mark.parametrize(
    ("datatype", "shape", "data", "ours"),
    [
        ("FP64", [2, 3], bytes(40), "FP64 [2,3] needs 48 bytes, got 40"),
        ("FP64", [2, 3], bytes(56), "FP64 [2,3] needs 48 bytes, got 56"),
        ("FP64", [2**40, 2**40], bytes(0), "overflows"),
        ("BYTES", [2**20, 2**20], prefixed(b"a"), "needs at least 4398046511104 bytes, got 5"),
        ("BYTES", [1, 2], prefixed(b"abcdef"), "the data ends after 1"),
        ("BYTES", [1, 1], prefixed(b"a", b"b"), "5 bytes are left"),
    ],
    ids=["few", "many", "overflow", "huge", "few strings", "many strings"],
)
def test_bytes_that_do_not_match_the_shape(served, datatype, shape, data, ours):
    reply = raw.infer_binary(served, datatype, [("X", datatype, shape, data)])
    assert reply.status == 400
    # The newer server catches most of these first, in its own words.
    assert (ours if served.version == OLDEST else "X") in reply.error


@pytest.mark.parametrize("data", [b"", bytes(12)], ids=["empty", "one row"])
def test_a_batch_of_zero(served, data):
    reply = raw.infer_binary(served, "batched", [("X", "FP32", [0, 3], data)])
    assert reply.status == 400
    server_refuses = served.version == NEWEST and not data
    assert (
        "byte size" if server_refuses else "batch dim comes first and is at least 1"
    ) in reply.error


def test_an_optional_input_in_place_of_a_required_one(served, protocol):
    with refused('input "HITS" is required, but was not sent'):
        served.client(protocol).infer("weigh", {"WEIGHTS": [1.0]})


@pytest.mark.parametrize("padding", range(8))
def test_http_data_at_any_alignment(served, padding):
    reply = raw.infer_binary(served, "FP64", [("X", "FP64", [2, 3], X.tobytes())], padding)
    assert reply.output("Y")["data"] == X.T.ravel().tolist()


def test_data_in_pieces_split_at_any_byte(served):
    x = np.arange(6000, dtype=np.float64).reshape(2, -1)
    tensors = [("X", "FP64", x.shape, x.tobytes())]
    reply = raw.infer_binary(served, "FP64", tensors, cuts=[3, 9001, 20005, 47999])
    assert reply.output("Y")["data"] == x.T.ravel().tolist()


def test_a_length_prefix_split_between_pieces(served):
    strings = [b"a" * 9000, b"b" * 9000]
    tensors = [("X", "BYTES", [1, 2], prefixed(*strings))]
    replies = (raw.infer_binary(served, "BYTES", tensors, cuts=[9006]) for _ in range(5))
    if served.version == NEWEST:
        # It refuses these itself, which shows that our chunks do arrive as pieces.
        assert any("incomplete string length indicator" in reply.error for reply in replies)
    else:
        for reply in replies:
            assert reply.output("Y")["data"] == [text.decode() for text in strings]


def test_any_nonzero_byte_is_true(served):
    with raw.shared_memory(served, 64) as region:
        x = region.put("X", "BOOL", np.array([[0, 1, 2, 255]], np.uint8), 0)
        reply = raw.infer_json(served, "BOOL", inputs=[x], outputs=[region.tensor("Y", 32, 4)])
        assert reply.status == 200
        assert region.get(np.uint8, 4, 32).tolist() == [0, 1, 1, 1]
        assert region.get(np.uint8, 4, 0).tolist() == [0, 1, 2, 255]


@pytest.mark.parametrize(("source", "target"), [(0, 64), (1, 67), (0, 0), (0, 8)])
def test_shared_memory_at_odd_or_overlapping_offsets(served, source, target):
    with raw.shared_memory(served, 128) as region:
        x, y = region.put("X", "FP64", X, source), region.tensor("Y", target, 48)
        assert raw.infer_json(served, "FP64", inputs=[x], outputs=[y]).status == 200
        assert region.get(np.float64, 6, target).tolist() == X.T.ravel().tolist()


def test_a_shared_memory_output_is_zeroed(served):
    with raw.shared_memory(served, 64) as region:
        region.memory[:] = b"\xff" * 64
        x = region.put("X", "INT32", np.array([0, 5, 0], np.int32), 0)
        raw.infer_json(served, "sparse", inputs=[x], outputs=[region.tensor("Y", 32, 12)])
        assert region.get(np.int32, 4, 32).tolist() == [0, 5, 0, -1]


def test_an_output_region_that_is_too_small(served):
    with raw.shared_memory(served, 128) as region:
        x, y = region.put("X", "FP64", X, 0), region.tensor("Y", 64, 40)
        reply = raw.infer_json(served, "FP64", inputs=[x], outputs=[y])
        assert "should be at least 48 bytes" in reply.error
        assert not region.get(np.uint8, 64, 64).any()


@pytest.mark.parametrize("way", ["grpc", "http", "grpc stream"])
def test_an_error_after_an_output_was_allocated(served, way):
    call = served.grpc.stream if way == "grpc stream" else served.client(way).infer
    with refused("after allocating"):
        call("misbehave", {"X": [3]}, parameters={"how": "late"})


def test_a_throw_that_is_no_exception(served):
    with refused("the pipeline threw int"):
        served.grpc.infer("misbehave", {"X": [3]}, parameters={"how": "integer"})


def test_an_empty_output_as_http_json(served):
    x = {"name": "X", "datatype": "INT64", "shape": [1], "data": [0]}
    y = raw.infer_json(served, "misbehave", inputs=[x]).output("Y")
    assert (y["shape"], y["data"]) == ([0, 2], [])


def test_auto_complete_adds_tensors_beside_configured_ones(served):
    config = 'input { name: "HITS" data_type: TYPE_FP32 dims: [-1, 3] }'
    served.load("completed", Model("tensors", "weigh", config))
    loaded = served.grpc.config("completed")
    assert [(each.name, list(each.dims), each.optional) for each in loaded.input] == [
        ("HITS", [-1, 3], False),
        ("WEIGHTS", [-1], True),
        ("main/Scale:0", [1], True),
    ]
    assert served.http.infer("completed", {"HITS": [[4, 0, 0]]})["WEIGHTED"].tolist() == [4]


def test_the_response_cache_is_refused(served):
    with refused("response_cache is refused.*replays a failed request.*allow_response_cache"):
        served.load("cached", Model("tensors", "weigh", "response_cache { enable: true }"))
