"""tp::AnyInputs and tp::AnyOutputs: one library serves models with different tensors."""

import functools
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.runtime.scraping import metric
from tests.runtime.serving import OPT_IN, Model, at_once, refused, serve, wait_for, waiting_for
from tests.runtime.standalone import run_pipeline


def pair(name, kind, dims, more="", out=None):
    tensor = f"data_type: TYPE_{kind} dims: {dims}"
    return (
        f'input {{ name: "{name}" {tensor} {more} }}\n'
        f'output {{ name: "{out or name + "_OUT"}" {tensor} }}\n'
    )


MIXED = (
    pair("A", "FP64", [-1, 2])
    + pair("B", "STRING", [-1])
    + pair("C", "BOOL", [1], "optional: true")
)
SEEN = 'output { name: "SEEN" data_type: TYPE_UINT64 dims: [2] }\n'
RAGGED = "allow_ragged_batch: true"
TOKENS = pair("IDS", "INT32", [-1], RAGGED) + pair("WORDS", "STRING", [-1, 2], RAGGED) + SEEN
MODELS = {
    "mixed": Model("engines", "mirror", MIXED),
    "mixed_anywhere": Model("engines", "mirrorAnywhere", MIXED),
    "fixed": Model("engines", "mirror", waiting_for(2) + pair("X", "INT8", [2])),
    "open": Model("engines", "mirror", waiting_for(2) + pair("X", "INT8", [-1])),
    "opted_in": Model("engines", "mirror", waiting_for(2) + pair("X", "INT8", [-1]) + OPT_IN),
    "numbers": Model("engines", "copyBytes", pair("X", "FP16", [-1, -1], out="Y")),
    "text": Model("engines", "copyBytes", pair("X", "STRING", [-1], out="Y")),
    "misnamed": Model("engines", "copyBytes", pair("X", "INT8", [-1])),
    "half": Model(
        "engines",
        "addUp",
        'input [{ name: "P" data_type: TYPE_FP32 dims: [2] },'
        '{ name: "Q" data_type: TYPE_FP32 dims: [-1] }]',
    ),
    "padded": Model("engines", "Padded", waiting_for(3) + TOKENS + OPT_IN),
    "unpadded": Model("engines", "Padded", waiting_for(3) + TOKENS),
}
A = np.array([[1.5, 2], [3, 4]])
B = np.array([b"", b"\xff\0"], object)


@pytest.fixture(scope="module")
def served(mover):
    with serve(MODELS, mover=mover) as served:
        yield served


@pytest.mark.parametrize("model", ["mixed", "mixed_anywhere"])
def test_the_config_declares_the_tensors(served, protocol, model):
    out = served.client(protocol).infer(model, {"A": A, "B": B, "C": np.array([True])})
    assert_array_equal(out["A_OUT"], A, strict=True)
    assert_array_equal(out["B_OUT"], B)
    assert out["C_OUT"].tolist() == [True]
    assert set(served.client(protocol).infer(model, {"A": A[:0], "B": B[:0]})) == {"A_OUT", "B_OUT"}


def test_numbers_are_plain_memory_and_strings_are_not(served):
    x = np.arange(6, dtype=np.float16).reshape(2, 3)
    assert_array_equal(served.grpc.infer("numbers", {"X": x})["Y"], x, strict=True)
    with refused("is BYTES, which has no data"):
        served.grpc.infer("text", {"X": B})


def test_a_wrong_name_lists_the_right_ones(served):
    with refused('config.pbtxt has no output "Y", only "X_OUT"'):
        served.grpc.infer("misnamed", {"X": np.zeros(1, np.int8)})


def test_one_side_may_be_declared(served):
    inputs = {"P": np.array([1, 2], np.float32), "Q": np.array([4], np.float32)}
    assert served.grpc.infer("half", inputs)["TOTAL"] == 7


def test_a_config_with_no_tensors_is_refused(served):
    with refused("the pipeline takes its inputs from config.pbtxt, which has none"):
        served.load("empty", Model("engines", "mirror"))


@pytest.mark.parametrize(("model", "rows"), [("fixed", 1), ("open", 1), ("opted_in", 2)])
def test_joining_needs_the_opt_in(served, model, rows):
    sent = [np.array([[i, 7]], np.int8) for i in (1, 2)]
    answers = at_once(*(functools.partial(served.grpc.infer, model, {"X": x}) for x in sent))
    assert [each["X_OUT"].tolist() for each in answers] == [x.tolist() for x in sent]
    assert metric(served, "rows", model=model) == rows


def test_a_state_that_the_config_lists_with_another_shape_blames_the_config(served):
    state = 'input_name: "S" output_name: "X_OUT" data_type: TYPE_INT8 dims: [1024, 1024]'
    config = pair("X", "INT8", [1]) + f"sequence_batching {{ state {{ {state} }} }}"
    message = r"config.pbtxt lists it as INT8 \[1\], but its sequence_batching says INT8 \[1024,"
    with refused(message):
        served.load("two_shapes", Model("engines", "mirror", config))


def sentences(served, model, *all_ids):
    sent = [
        {
            "IDS": np.array(ids, np.int32),
            "WORDS": np.array([[[b"w%d" % i, b""] for i in row] for row in ids], object),
        }
        for ids in all_ids
    ]
    answers = at_once(*(functools.partial(served.grpc.infer, model, each) for each in sent))
    for inputs, answer in zip(sent, answers, strict=True):
        for name, array in inputs.items() if not isinstance(answer, str) else ():
            assert_array_equal(answer[f"{name}_OUT"], array, strict=True)
    return [each if isinstance(each, str) else each["SEEN"][0].tolist() for each in answers]


def test_requests_of_different_lengths_are_padded_and_cropped(served):
    assert sentences(served, "padded", [[1, 2, 3, 4]], [[5, 6], [7, 8]]) == [[3, 4], [3, 4]]


def test_open_outputs_are_not_padded_unasked(served):
    assert sentences(served, "unpadded", [[1, 2, 3, 4]], [[5, 6], [7, 8]]) == [[1, 4], [2, 2]]


def test_a_bad_request_in_a_padded_batch_fails_alone(served):
    seen = sentences(served, "padded", [[1, 2, 3]], [[-1]], [[4, 5]])
    assert seen == [[1, 3], "there is no token -1", [1, 2]]


def test_describe_says_any():
    described = json.loads(run_pipeline("engines", "--describe").stdout)["pipelines"]
    half = next(each for each in described if each["name"] == "addUp")
    assert (half["any_inputs"], half["inputs"], half["any_outputs"]) == (True, [], False)


def test_run_pipeline_takes_the_tensors_from_the_config(tmp_path):
    MODELS["numbers"].write(tmp_path / "model")
    x = np.ones((2, 3), np.float16)
    np.save(tmp_path / "X.npy", x)
    done = run_pipeline(
        "engines", tmp_path, "-o", tmp_path / "out", "--config", tmp_path / "model/config.pbtxt"
    )
    assert done.returncode == 0, done.stderr
    assert_array_equal(np.load(tmp_path / "out/Y.npy"), x, strict=True)


def test_a_dump_replays_with_the_tensors_of_its_config(served, tmp_path):
    parameters = {"dump_failed_requests": tmp_path / "dumps"}
    served.load("dumping", Model("engines", "copyBytes", pair("X", "INT8", [-1]), parameters))
    with refused('no output "Y"'):
        served.grpc.infer("dumping", {"X": np.zeros(1, np.int8)})
    (manifest,) = wait_for(lambda: list(tmp_path.glob("dumps/*/*.json")), "the dump")
    assert (
        'no output "Y", only "X_OUT"'
        in run_pipeline("engines", manifest.parent, "-o", tmp_path / "out").stderr
    )
