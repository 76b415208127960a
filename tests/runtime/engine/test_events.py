"""Named dims, rows of structs, jagged lists and omitted outputs."""

import functools
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.runtime.serving import OPT_IN, Model, at_once, refused, serve, waiting_for
from tests.runtime.standalone import run_pipeline

MODELS = {
    "heavy": Model("events", "keepHeavy"),
    "small": Model("events", "keepHeavy", parameters={"max_output_bytes": 100}),
    "cells": Model("events", "reverseCells"),
    "lists": Model("events", "reverseLists"),
    "heights": Model("events", "heights", waiting_for(2) + OPT_IN),
    "omitting": Model("events", "heights", waiting_for(2) + OPT_IN),
    "word": Model("events", "firstWord"),
}
CELL = np.dtype([("module", "u8"), ("charge", "f4"), ("channel", "u4")])


@pytest.fixture(scope="module")
def served(mover):
    with serve(MODELS, mover=mover) as served:
        yield served


def hits(count):
    return np.arange(3 * count, dtype=np.float32).reshape(count, 3)


def event(weights, count=None, mistake=0):
    return {
        "HITS": hits(len(weights) if count is None else count),
        "WEIGHTS": np.array(weights, np.float32),
        "MISTAKE": np.array([mistake], np.int32),
    }


def test_a_named_dim_is_open_in_the_config(served):
    config = served.grpc.config("heavy")
    assert [list(each.dims) for each in config.input] == [[-1, 3], [-1], [1]]


def test_describe_gives_the_names():
    heavy = json.loads(run_pipeline("events", "--describe").stdout)["pipelines"][0]
    assert [each.get("dim_names") for each in heavy["inputs"]] == [["N", ""], ["N"], None]


@pytest.mark.parametrize("weights", [[2, 0, 3], [0, 1], [5] * 3000, [0, 7]], ids=len)
def test_rows_are_read_and_appended(served, protocol, weights):
    out = served.client(protocol).infer("heavy", event(weights))
    heavy = np.array(weights) > 1
    assert_array_equal(out["LABELS"], heavy)
    assert_array_equal(out["HEAVY"], hits(len(weights))[heavy], strict=True)
    assert_array_equal(out["HEAVY_WEIGHTS"], np.array(weights, float)[heavy], strict=True)
    assert out["HEAVIEST"] == max(weights)


@pytest.mark.parametrize("outputs", [None, ["HEAVIEST", "HEAVY"]])
def test_an_output_can_be_left_out(served, protocol, outputs):
    out = served.client(protocol).infer("heavy", event([]), outputs=outputs)
    assert "HEAVIEST" not in out
    assert out["HEAVY"].shape == (0, 3)


def test_a_response_may_have_no_output_at_all(served, protocol):
    assert not served.client(protocol).infer("heavy", event([]), outputs=["HEAVIEST"])


def test_inputs_that_disagree_on_a_name_are_both_named(served):
    message = r'"WEIGHTS" \(FP32 \[N\]\) has N = 2, but "HITS" \(FP32 \[N,3\]\) has N = 3'
    with refused(message, "INVALID_ARGUMENT"):
        served.grpc.infer("heavy", event([1, 2], count=3))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (1, '"LABELS" .* is given N = 7, but "HITS" has N = 2'),
        (2, "no input or earlier output has settled T; give allocate every open extent"),
        (3, r'"HEAVY_WEIGHTS": 1 elements do not fill shape \[2\]'),
        (4, '"HEAVIEST" was requested, but the pipeline did not write it'),
        (5, '"HEAVIEST" is already omitted'),
    ],
)
def test_the_pipelines_mistakes_are_loud(served, mistake, message):
    with refused(message, "INTERNAL"):
        served.grpc.infer("heavy", event([0, 2], mistake=mistake))


def test_appending_stops_at_the_limit(served):
    assert served.grpc.infer("small", event([2] * 8))["HEAVY"].nbytes == 96
    with refused('"HEAVY": its rows need more than 100 bytes'):
        served.grpc.infer("small", event([2] * 9))


@pytest.mark.parametrize("count", [0, 3])
def test_flat_bytes_hold_any_struct(served, protocol, count):
    cells = np.array([(2**40 + i, i / 2, i) for i in range(count)], CELL)
    out = served.client(protocol).infer("cells", {"CELLS": cells.view(np.uint8)})
    assert_array_equal(out["REVERSED"].view(CELL), cells[::-1])
    assert_array_equal(out["COPIED"].view(CELL), cells)
    assert out["PAIRS"].tolist() == [[i / 2, i] for i in range(count)]
    assert out["CHANNELS"].tolist() == list(range(count))


def test_bytes_that_do_not_divide_are_the_clients_error(served):
    with refused('input "CELLS": 17 bytes do not divide into rows of 16', "INVALID_ARGUMENT"):
        served.grpc.infer("cells", {"CELLS": np.zeros(17, np.uint8)})


def lists(served, count, offsets):
    return served.grpc.infer(
        "lists", {"VALUES": hits(count), "OFFSETS": np.array(offsets, np.int64)}
    )


def test_jagged_lists_are_read_and_written(served):
    out = lists(served, 5, [1, 3, 3, 4])
    assert_array_equal(out["BACKWARDS"], hits(5)[[3, 1, 2]])
    assert out["BACKWARDS_OFFSETS"].tolist() == [0, 1, 1, 3]
    assert out["WORDS"].tolist() == [b"2", b"2", b"1"]
    assert out["WORD_OFFSETS"].tolist() == [0, 2, 2, 3]
    assert out["LAST_Z"].tolist() == [8, -1, 11]


def test_there_may_be_no_lists(served):
    out = lists(served, 0, [0])
    assert [out[name].shape for name in ("BACKWARDS", "WORDS", "LAST_Z")] == [(0, 3), (0,), (0,)]
    assert out["WORD_OFFSETS"].tolist() == [0]


@pytest.mark.parametrize(
    ("offsets", "message"),
    [
        ([], "n lists have n \\+ 1 offsets"),
        ([0, 3, 2], "list 1 runs from 3 to 2"),
        ([0, 6], "list 0 runs from 0 to 6; .* from 0 to 5"),
        ([-1, 2], "list 0 runs from -1"),
        ([2**62], "list 0 runs from 4611686018427387904"),
    ],
)
def test_bad_offsets_are_the_clients_error(served, offsets, message):
    with refused(f'input "OFFSETS": {message}', "INVALID_ARGUMENT"):
        lists(served, 5, offsets)


def test_an_offset_never_wraps_around(served):
    assert lists(served, 127, [0, 127])["BACKWARDS_OFFSETS"].tolist() == [0, 127]
    with refused('"BACKWARDS_OFFSETS" is INT8, which cannot hold 128'):
        lists(served, 128, [0, 128])


def two_at_once(served, model, *events):
    calls = [functools.partial(served.grpc.infer, model, {"HITS": each[None]}) for each in events]
    return at_once(*calls)


def test_named_dims_can_be_joined(served):
    first, second = two_at_once(served, "heights", hits(2), hits(2) + 100)
    assert (first["HEIGHTS"].tolist(), second["HEIGHTS"].tolist()) == ([[2, 5]], [[102, 105]])
    assert first["JOINED"] == 2


def test_one_clients_omitted_output_is_not_anothers(served):
    odd, plain = two_at_once(served, "omitting", hits(2) - 1, hits(2))
    assert "HEIGHTS" not in odd
    assert plain["HEIGHTS"].tolist() == [[2, 5]]
    served.logs('requests are not joined: output "HEIGHTS" is omitted')


def test_a_string_that_was_read_can_be_written(served):
    out = served.grpc.infer("word", {"TEXT": np.array([b"a\0b", b"c"], object)})
    assert (out["FIRST"].tolist(), out["FRAMED"].tolist()) == ([b"a\0b"], [b"first:", b"a\0b"])
