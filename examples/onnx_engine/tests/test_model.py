"""Both served models against the `onnxruntime` package, which runs each request alone."""

import re
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import numpy as np
import onnxruntime
import pytest
from tritonclient.utils import InferenceServerException

from get_models import MINILM, TAGGER

FIRST, LAST = 101, 102  # the tokens around every sentence


@pytest.fixture(scope="module")
def sentences():
    """Sixteen requests, each of another length, with their answers."""
    session = onnxruntime.InferenceSession(MINILM)
    cases = []
    for length in range(1, 49, 3):
        words = np.random.default_rng(length).integers(2000, 30000, length)
        ids = np.array([[FIRST, *words, LAST]], np.int64)
        request = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        cases.append((request, session.run(["last_hidden_state"], request)[0]))
    assert len({answer.shape for _, answer in cases}) == 16
    return cases


def check(client, request, expected):
    answer = client.infer("minilm", request)["last_hidden_state"]
    np.testing.assert_allclose(answer, expected, atol=1e-4, strict=True)


def runs_of_minilm(server):
    with urlopen(f"http://{server.metrics_url}/metrics") as page:
        found = re.search(
            r'^pipeline_stage_calls_total.*"minilm".* (\d+)$', page.read().decode(), re.M
        )
    return int(found[1]) if found else 0


def test_sentences_of_different_lengths_share_batches(triton_client, triton_server, sentences):
    before = runs_of_minilm(triton_server)
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda case: check(triton_client, *case), sentences * 4))
    assert 0 < runs_of_minilm(triton_server) - before < 64


def test_an_unknown_token_fails_its_own_request_alone(triton_client, sentences):
    request = sentences[0][0]
    bad = {**request, "input_ids": request["input_ids"] + 10**6}
    with ThreadPoolExecutor(16) as pool:
        good = [pool.submit(check, triton_client, *case) for case in sentences[:8]]
        refused = pool.submit(triton_client.infer, "minilm", bad)
        good += [pool.submit(check, triton_client, *case) for case in sentences[8:]]
    with pytest.raises(InferenceServerException, match="out of data bounds"):
        refused.result()
    assert [each.exception() for each in good] == [None] * 16


@pytest.mark.parametrize(("rows", "cut"), [(50, 0.5), (50, 1.0), (0, 0.5)])
def test_the_same_library_serves_a_model_with_other_tensors(triton_client, rows, cut):
    request = {
        "features": np.random.default_rng(1).normal(size=(rows, 4)).astype(np.float32),
        "cut": np.array([cut]),
        "labels": np.array([f"jet {row} é" for row in range(rows)], object),
    }
    scores, passes, kept, count = onnxruntime.InferenceSession(TAGGER).run(None, request)
    answer = triton_client.infer("tagger", request)
    np.testing.assert_allclose(answer["scores"], scores, atol=1e-3, strict=True)
    np.testing.assert_array_equal(answer["passes"], passes, strict=True)
    assert [label.decode() for label in answer["kept"]] == kept.tolist()
    assert answer["count"].tolist() == [count]
