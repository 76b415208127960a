"""Events of different sizes share a call, through batch_input and batch_output."""

import itertools
from functools import partial

import numpy as np
import pytest

from tests.runtime.serving import Model, at_once, refused, serve, waiting_for
from tests.runtime.standalone import run_pipeline

KINDS = {
    "ELEMENT_COUNT": "INT32",
    "ACCUMULATED_ELEMENT_COUNT": "FP32",
    "ACCUMULATED_ELEMENT_COUNT_WITH_ZERO": "INT32",
    "MAX_ELEMENT_COUNT_AS_SHAPE": "FP32",
    "ITEM_SHAPE": "INT32",
    "ITEM_SHAPE_FLATTEN": "FP32",
}


def ragged(dims="-1", datatype="FP32"):
    fields = f'name: "X" data_type: TYPE_{datatype} dims: [{dims}] allow_ragged_batch: true'
    return f"input {{ {fields} }}\n"


def made(kind, name, datatype="INT32"):
    fields = f'kind: BATCH_{kind} target_name: "{name}" data_type: TYPE_{datatype}'
    return f'batch_input {{ {fields} source_input: "X" }}\n'


def scattered(dims="-1", datatype="FP32"):
    output = f'output {{ name: "Y" data_type: TYPE_{datatype} dims: [{dims}] }}\n'
    return output + 'batch_output { target_name: "Y" source_input: "X" }\n'


OFFSETS = made("ACCUMULATED_ELEMENT_COUNT_WITH_ZERO", "OFFSETS")
SHARE = ragged() + OFFSETS + scattered()


@pytest.fixture(scope="module")
def served(mover):
    with serve({}, mover=mover) as served:
        yield served


@pytest.fixture
def batch(served, tmp_path):
    """Loads a model whose batcher waits for all these requests, and sends them."""

    def batch(pipeline, config, requests, **parameters):
        rows = sum(map(len, requests))
        served.load(
            tmp_path.name, Model("ragged", pipeline, waiting_for(rows) + config, parameters)
        )
        return at_once(*(partial(served.grpc.infer, tmp_path.name, {"X": x}) for x in requests))

    return batch


def events(*values):
    return [np.array([each], np.float32) for each in values]


def test_each_event_gets_its_own_answer_from_one_call(batch):
    answers = batch("share", SHARE, events([1, 3], [], [2, 2, 4], [], [5]))
    assert [a["Y"].tolist() for a in answers] == [
        [[0.25, 0.75]],
        [[]],
        [[0.25, 0.25, 0.5]],
        [[]],
        [[1]],
    ]
    assert [a["TOGETHER"].tolist() for a in answers] == [[[5]]] * 5


def test_a_batch_of_empty_events(batch):
    assert [a["Y"].shape for a in batch("share", SHARE, events([], []))] == [(1, 0)] * 2


def test_the_config_can_still_say_not_to_join(batch):
    answers = batch("share", SHARE, events([1], [1, 1]), join_requests="false")
    assert [(a["Y"].tolist(), a["TOGETHER"]) for a in answers] == [([[1]], 1), ([[0.5, 0.5]], 1)]


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ([1, 13], "no thirteen"),
        ([17], 'is given 2 elements, but as a batch_output of "X" it needs 1'),
    ],
)
def test_one_bad_event_fails_alone(batch, bad, said):
    first, failed, last = batch("share", SHARE, events([1, 3], bad, [7]))
    assert said in failed
    assert (first["Y"].tolist(), last["Y"].tolist()) == ([[0.25, 0.75]], [[1]])


def test_every_kind_of_batch_input(batch):
    requests = [
        np.full(shape, n, np.float32) for n, shape in enumerate([(2, 1, 1), (1, 0, 5), (1, 3, 1)])
    ]
    config = ragged("-1, -1") + "".join(made(kind, kind, t) for kind, t in KINDS.items())
    answers = batch("report", config, requests)
    assert [answer["TEXT"].shape for answer in answers] == [(2, 1), (1, 1), (1, 1)]
    (text,) = {text for answer in answers for text in answer["TEXT"].flat}
    got = [list(map(int, part.split())) for part in text.split(b"|")[:-1]]

    def expected(order):
        counts = [x.size for x in order]
        ends = list(itertools.accumulate(counts))
        shapes = [extent for x in order for _ in x for extent in x.shape[1:]]
        values = [value for x in order for value in x.flat]
        return [values, counts, ends, [0, *ends], [0, 0, 0], shapes, shapes]

    assert got in [expected(order) for order in itertools.permutations(requests)]


def test_an_engine_with_strings_and_an_output_of_another_shape(batch):
    config = ragged("-1, 2", "STRING") + made("ELEMENT_COUNT", "COUNTS") + scattered("-1", "STRING")
    requests = [[[["a", "-"], ["b", "-"]]], [[["c", "-"]], [["d", "-"]]]]
    answers = batch("firstOfEach", config, [np.array(each, object) for each in requests])
    assert [a["Y"].tolist() for a in answers] == [[[b"a2", b"b2"]], [[b"c2"], [b"d2"]]]


@pytest.mark.parametrize(
    ("config", "said"),
    [
        (ragged() + scattered(), 'tensor "OFFSETS" needs tp::Batch'),
        (ragged() + OFFSETS, 'tensor "Y" needs tp::Batch'),
        (ragged(), 'tensor "TOGETHER" has tp::Batch and "X" does not'),
        (SHARE.replace("true", "false"), 'tensor "X" needs tp::Batch'),
        (SHARE.replace("INT32", "FP32"), r'batch_input "OFFSETS" is FP32 \[-1\], but .* INT32'),
        (ragged() + OFFSETS + scattered("-1, -1"), "the source has only 1 dim"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(served, config, said):
    with refused(said):
        served.load("unfit", Model("ragged", "share", f"max_batch_size: 2 {config}"))


def test_with_no_server(tmp_path):
    Model("ragged", "share", f"max_batch_size: 2 {SHARE}").write(tmp_path / "model")
    np.save(tmp_path / "X.npy", np.float32([[1, 3], [2, 2]]))
    (tmp_path / "in").mkdir()
    (tmp_path / "X.npy").rename(tmp_path / "in/X.npy")
    done = run_pipeline("ragged", "in", "--model-dir", "model", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert np.load(tmp_path / "outputs/Y.npy").tolist() == [[0.125, 0.375], [0.25, 0.25]]
