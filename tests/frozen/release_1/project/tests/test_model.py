import pytest
from tritonclient.utils import InferenceServerException

from devtools.client import Client
from devtools.server import Server


def test_model(model):
    assert model.infer({"HITS": [[1, 0, 0], [3, 0, 0]]})["LABELS"].tolist() == [0, 1]
    assert set(model.infer(model.random_inputs(), outputs=["LABELS"])) == {"LABELS"}
    with pytest.raises(InferenceServerException, match="strict needs WEIGHTS"):
        model.infer({"HITS": []}, parameters={"strict": True})


def test_client(triton_client, triton_server):
    triton_client.stream("counting", {"X": [1, 2]}, sequence_id="a", start=True)
    total, facts = triton_client.stream("counting", {"X": [3]}, sequence_id="a", end=True)
    assert (total["TOTAL"].tolist(), total.parameters) == ([112], {"last": True})
    assert facts["FACTS"].tolist() == [b"a", b"more", b"[-1]", b"1"]
    assert "counting" in triton_server.log()


def test_script():
    with Server("build/model_repository", "2.51") as server:
        client = Client(server.http_url, "http")
        assert client.infer("doubling", {"INPUT0": [4]})["OUTPUT0"].tolist() == [8]
