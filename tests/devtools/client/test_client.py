from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tritonclient.utils import InferenceServerException

from devtools.client import PROTOCOLS, Client


@pytest.fixture(params=PROTOCOLS)
def client(request, address):
    with Client(address.url(request.param), request.param) as client:
        yield client


def test_random_inputs_of_every_type_come_back(client):
    inputs = client.random_inputs("types", {"INT8": (2, 5)})
    assert inputs["INT8"].shape == (2, 5)
    assert inputs["STRING"].shape == (2, 4)
    outputs = client.infer("types", inputs)
    for name, sent in inputs.items():
        np.testing.assert_array_equal(outputs[f"OUT_{name}"], sent, strict=True)


@pytest.mark.parametrize("rows", [0, 1, 400_000])
def test_messages_of_any_size(client, rows):
    hits = client.random_inputs("hits", {"HITS": (rows, 3)})["HITS"]
    np.testing.assert_array_equal(client.infer("hits", {"HITS": hits})["OUT_HITS"], hits)


def test_numpy_forms_that_tritonclient_refuses(client):
    inputs = {"STRING": np.array([["é", ""]]), "INT32": np.array([[1, 2]], ">i4")}
    outputs = client.infer("types", inputs)
    assert outputs["OUT_STRING"].tolist() == [["é".encode(), b""]]
    assert outputs["OUT_INT32"].tolist() == [[1, 2]]


def test_arrays_are_sent_as_they_are(client):
    with pytest.raises(InferenceServerException, match="FP64"):
        client.infer("hits", {"HITS": np.zeros((1, 3))})


def test_threads_share_a_client(client):
    def echo(number):
        return client.infer("types", {"INT32": [number]})["OUT_INT32"].item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(echo, range(20))) == list(range(20))


def test_a_stream_gives_every_response_or_its_error(address):
    client, seen = Client(address.grpc_url), []
    assert client.stream("count", {"N": 0}) == []
    assert [r["I"].item() for r in client.stream("count", {"N": 3})] == [0, 1, 2]
    with pytest.raises(InferenceServerException, match="negative count"):
        client.stream("count", {"N": -2}, on_response=seen.append)
    assert len(seen) == 2
