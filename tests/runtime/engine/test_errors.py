"""An exception is an error for that request alone, and the statistics count both kinds."""

import re

import numpy as np
import pytest

from tests.runtime.serving import Model, refused, serve, wait_for

MODELS = {
    "misbehave": Model("lifecycle", "misbehave"),
    "limited": Model("lifecycle", "misbehave", parameters={"max_output_bytes": 64}),
    "counted": Model("lifecycle", "misbehave"),
}


@pytest.fixture(scope="module")
def served(mover):
    with serve(MODELS, mover=mover) as served:
        yield served


@pytest.mark.parametrize(
    ("how", "x", "code", "message"),
    [
        ("invalid", 1, "INVALID_ARGUMENT", "no such detector"),
        ("code", 1, "NOT_FOUND", "no such run"),
        ("late", 1, "INTERNAL", "after allocating"),
        ("integer", 1, "INTERNAL", "threw int, which is not a std::exception"),
        ("unwritten", 1, "INTERNAL", 'output "Y" was requested, but the pipeline did not write'),
        ("twice", 1, "INTERNAL", 'output "Y" is already allocated'),
        ("assign", 1, "INTERNAL", 'output "Y": 1 elements do not fill shape [-1,2]'),
        ("own outputs", 1, "INTERNAL", 'output "Y" belongs to no running request'),
        ("", -1, "INTERNAL", "shape [-1,2] is negative or overflows"),
        ("", 2**62, "INTERNAL", "is negative or overflows"),
        ("", 2**40, "INTERNAL", "needs 17592186044416 bytes, above the limit of 2147483648"),
    ],
)
def test_the_client_gets_the_message(served, protocol, how, x, code, message):
    client = served.client(protocol)
    with refused(re.escape(message), code if protocol == "grpc" else None):
        client.infer("misbehave", {"X": [x]}, parameters={"how": how})
    assert client.infer("misbehave", {"X": [1]})["Y"].tolist() == [[7, 7]]


@pytest.mark.parametrize(
    ("thrown", "received"),
    [
        (b"", "empty message"),
        (b"a\xff\xc3b \xc3\xa9", r"a\?\?b é"),
        ("✓".encode() * 20_000, r"✓{600,}\.\.\.$"),
    ],
    ids=["empty", "not UTF-8", "long"],
)
@pytest.mark.parametrize("way", ["infer", "stream"])
def test_any_message_survives_grpc(served, way, thrown, received):
    x = np.frombuffer(thrown, np.uint8).astype(np.int64)
    with refused(received):
        getattr(served.grpc, way)("misbehave", {"X": x}, parameters={"how": "message"})


def test_the_output_limit_is_a_parameter(served):
    assert served.grpc.infer("limited", {"X": [4]})["Y"].nbytes == 64
    with refused("needs 80 bytes, above the limit of 64; the parameter max_output_bytes"):
        served.grpc.infer("limited", {"X": [5]})


def test_statistics_count_each_request_once(served):
    for _ in range(3):
        served.grpc.infer("counted", {"X": [1]})
    with refused("no such detector"):
        served.grpc.infer("counted", {"X": [1]}, parameters={"how": "invalid"})
    wait_for(lambda: served.statistics("counted").execution_count == 4, "four executions")
    statistics = served.statistics("counted")
    counts = statistics.inference_stats
    assert (statistics.inference_count, counts.success.count, counts.fail.count) == (3, 3, 1)
    parts = [counts.queue, counts.compute_input, counts.compute_infer, counts.compute_output]
    assert all(part.ns > 0 for part in parts)
    assert sum(part.ns for part in parts) <= counts.success.ns
