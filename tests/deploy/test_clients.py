"""Clients that know the KServe v2 protocol and nothing of Triton, against the real server."""

import contextlib
import json
import shutil
import struct
import sys
import urllib.error
import urllib.request
from pathlib import Path

import grpc
import numpy as np
import pytest
from tritonclient.grpc import service_pb2, service_pb2_grpc

from tests.deploy import kserve_sdk
from tests.deploy.protocol import grpc_answer, grpc_request, http_transpose
from tests.deploy.support import documented, program, replaced, run

# Neither square nor symmetric, so that any other element order gives another answer.
HITS = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
ROW_MAJOR_ANSWER = [1, 4, 2, 5, 3, 6]
PRINTED = "[[1. 4.]\n [2. 5.]\n [3. 6.]]\n"


@pytest.fixture
def stub(server):
    with grpc.insecure_channel(server.grpc_url) as channel:
        yield service_pb2_grpc.GRPCInferenceServiceStub(channel)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("protocol", ["rest", "grpc"])
def test_kserves_sdk(server, in_kserve_process, protocol, binary):
    url = server.grpc_url if protocol == "grpc" else server.http_url
    ready, answer = in_kserve_process(kserve_sdk.transpose, protocol, url, HITS, binary)
    assert ready
    np.testing.assert_array_equal(answer, HITS.T, strict=True)


@pytest.mark.parametrize("hits", [HITS, HITS[:0]], ids=["two", "none"])
def test_plain_json(server, hits):
    np.testing.assert_array_equal(http_transpose(server.http_url, hits), hits.T, strict=True)


def test_plain_json_gets_an_error_as_json(server):
    with pytest.raises(urllib.error.HTTPError) as refusal:
        http_transpose(server.http_url, HITS.T)
    assert refusal.value.code == 400
    assert "HITS" in json.load(refusal.value)["error"]


def test_metadata_shows_the_tensors_that_only_the_cpp_declares(server):
    with urllib.request.urlopen(f"http://{server.http_url}/v2/models/my_backend") as reply:
        outputs = json.load(reply)["outputs"]
    assert outputs == [{"name": "TRANSPOSED", "datatype": "FP32", "shape": [3, -1]}]


@pytest.mark.parametrize("raw", [False, True], ids=["typed", "raw"])
def test_unary_grpc_is_row_major_and_answers_raw(stub, raw):
    response = stub.ModelInfer(grpc_request(HITS, raw=raw), timeout=60)
    assert list(response.outputs[0].shape) == [3, 2]
    assert response.raw_output_contents == [struct.pack("<6f", *ROW_MAJOR_ANSWER)]
    assert not response.outputs[0].HasField("contents")


def test_typed_and_raw_inputs_cannot_be_mixed(stub):
    request = grpc_request(HITS, raw=True)
    request.inputs[1].contents.int_contents.append(0)
    with pytest.raises(grpc.RpcError, match="raw_input_contents"):
        stub.ModelInfer(request, timeout=60)


def test_every_field_of_typed_contents(stub):
    tensors = {
        "BOOL": ("bool_contents", [True, False, True], b"\1\0\1"),
        "INT8": ("int_contents", [-128, 127], b"\x80\x7f"),
        "UINT16": ("uint_contents", [1, 65535], b"\1\0\xff\xff"),
        "INT64": ("int64_contents", [-(2**63), 5], struct.pack("<2q", -(2**63), 5)),
        "UINT64": ("uint64_contents", [2**64 - 1], b"\xff" * 8),
        "FP64": ("fp64_contents", [0.1, -1e300], struct.pack("<2d", 0.1, -1e300)),
        "BYTES": ("bytes_contents", [b"", b"a\0b"], b"\0\0\0\0\3\0\0\0a\0b"),
    }
    request = service_pb2.ModelInferRequest(model_name="echo")
    for name, (field, values, _) in tensors.items():
        request.inputs.add(name=name, datatype=name, shape=[len(values)], contents={field: values})
    response = stub.ModelInfer(request, timeout=60)
    names = [output.name for output in response.outputs]
    assert dict(zip(names, response.raw_output_contents, strict=True)) == {
        f"OUT_{name}": wire for name, (_, _, wire) in tensors.items()
    }


def connections_to(url):
    port = f":{int(url.rpartition(':')[2]):04X}"
    tables = Path("/proc/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()]
    return {row[1] for row in rows if row[2].endswith(port) and row[3] == "01"}  # established


def test_a_pool_of_8_connections_carries_256_concurrent_requests(server):
    events = [np.arange(3 * (n % 7), dtype=np.float32).reshape(-1, 3) + n for n in range(256)]
    before = connections_to(server.grpc_url)
    with contextlib.ExitStack() as stack:
        # Without this option, channels to one address share a single connection.
        options = [("grpc.use_local_subchannel_pool", 1)]
        pool = [
            service_pb2_grpc.GRPCInferenceServiceStub(
                stack.enter_context(grpc.insecure_channel(server.grpc_url, options))
            )
            for _ in range(8)
        ]
        calls = [
            pool[n % 8].ModelInfer.future(grpc_request(hits, raw=n % 3 == 0, delay_ms=5), 120)
            for n, hits in enumerate(events)
        ]
        for hits, call in zip(events, calls, strict=True):
            np.testing.assert_array_equal(grpc_answer(call.result()), hits.T, strict=True)
        assert len(connections_to(server.grpc_url) - before) == 8


def example(heading, address, actual):
    return replaced(documented("clients.md", heading), {address: actual})


def test_the_documented_tritonclient_call(server):
    source = example("Python with tritonclient", "localhost:8001", server.grpc_url)
    assert run(sys.executable, "-c", source).stdout == PRINTED


def test_the_documented_kserve_call(server, in_kserve_process):
    source = example("Python with KServe's SDK", "localhost:8001", server.grpc_url)
    assert in_kserve_process(kserve_sdk.printed_by, source) == PRINTED


def test_the_documented_curl_call(server):
    program("curl")
    command = example("curl", "localhost:8000", server.http_url)
    (output,) = json.loads(run("sh", "-c", command).stdout)["outputs"]
    assert (output["shape"], output["data"]) == ([3, 2], ROW_MAJOR_ANSWER)


@pytest.mark.skipif(shutil.which("julia") is None, reason="julia is not installed")
def test_the_documented_julia_call(server):
    source = example("Julia", "localhost:8000", server.http_url)
    assert run("julia", "-e", source).stdout == "Float32[1.0 4.0; 2.0 5.0; 3.0 6.0]\n"
