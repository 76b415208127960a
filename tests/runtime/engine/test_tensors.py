"""Tensors of every kind go in and come out right."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.runtime.datatypes import TYPES, sample, transposer
from tests.runtime.serving import Model, refused, serve

RESHAPED = """
input { name: "X" data_type: TYPE_FP32 dims: [6] reshape { shape: [2, 3] } }
output { name: "Y" data_type: TYPE_FP32 dims: [1, 6] reshape { shape: [3, 2] } }
"""
NARROWED = """
input { name: "X" data_type: TYPE_FP32 dims: [-1, 3] }
output { name: "Y" data_type: TYPE_FP32 dims: [3, 2] }
"""
MODELS = {
    **{datatype: Model("tensors", transposer(datatype)) for datatype in TYPES},
    **{
        name: Model("tensors", name)
        for name in ("Doubler", "convert", "weigh", "findTracks", "writeSparsely")
    },
    "reshaped": Model("tensors", transposer("FP32"), RESHAPED),
    "narrowed": Model("tensors", transposer("FP32"), NARROWED),
}
HITS = np.array([[1, 0, 0], [2, 0, 0]], np.float32)


@pytest.fixture(scope="module")
def served(mover):
    with serve(MODELS, mover=mover) as served:
        yield served


@pytest.fixture
def client(served, protocol):
    return served.client(protocol)


@pytest.mark.parametrize("datatype", TYPES)
def test_every_type_round_trips(client, datatype):
    x = sample(datatype)
    assert_array_equal(client.infer(datatype, {"X": x})["Y"], x.T, strict=True)


@pytest.mark.parametrize("datatype", ["FP32", "BYTES", "BOOL"])
@pytest.mark.parametrize("shape", [(0, 4), (4, 0), (0, 0)])
def test_an_empty_tensor_is_an_ordinary_answer(client, datatype, shape):
    x = np.zeros(shape, TYPES[datatype][1])
    assert client.infer(datatype, {"X": x})["Y"].shape == shape[::-1]


def test_16_bit_floats_convert_as_numpy_does(served):
    every = np.arange(2**16, dtype=np.uint16)
    half, brain = every.view(np.float16), every.view(ml_dtypes.bfloat16)
    with np.errstate(all="ignore"):
        exact = np.concatenate([half.astype(np.float32), brain.astype(np.float32)])
        ties = (exact[:-1] / 2 + exact[1:] / 2).astype(np.float32)
        single = np.concatenate([exact, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
        out = served.grpc.infer("convert", {"SINGLE": single, "HALF": half, "BRAIN": brain})
        assert_array_equal(out["TO_HALF"], single.astype(np.float16))
        expected = single.astype(ml_dtypes.bfloat16).astype(np.float32)
        assert_array_equal(out["TO_BRAIN"].astype(np.float32), expected)
        assert_array_equal(np.concatenate([out["FROM_HALF"], out["FROM_BRAIN"]]), exact)


def test_optional_inputs_and_scalars(client):
    given = {"HITS": HITS, "WEIGHTS": [3, 5], "main/Scale:0": [10]}
    assert client.infer("weigh", given)["WEIGHTED"].tolist() == [30, 100]
    plain = client.infer("weigh", {"HITS": HITS})
    assert plain["WEIGHTED"].tolist() == [1, 2]
    assert plain["Hit Count"].tolist() == [2]


def test_only_requested_outputs_are_sent(client):
    assert client.infer("weigh", {"HITS": HITS})["WEIGHTED_WANTED"].tolist() == [True]
    out = client.infer("weigh", {"HITS": HITS}, outputs=["WEIGHTED_WANTED"])
    assert {name: value.tolist() for name, value in out.items()} == {"WEIGHTED_WANTED": [False]}


def test_a_debug_build_checks_bounds(client):
    with refused("index 1 is out of bounds for an extent of 1"):
        client.infer("weigh", {"HITS": HITS, "WEIGHTS": [3]})


def test_the_pipeline_sees_the_reshaped_form(client):
    out = client.infer("reshaped", {"X": np.arange(6, dtype=np.float32)})
    assert out["Y"].tolist() == [[0, 3, 1, 4, 2, 5]]


def test_an_output_is_held_to_the_dims_that_the_config_fixes(client):
    assert client.infer("narrowed", {"X": HITS})["Y"].shape == (3, 2)
    with refused(r'output "Y": the pipeline gave it shape \[3,1\], but config.pbtxt says \[3,2\]'):
        client.infer("narrowed", {"X": HITS[:1]})


@pytest.mark.parametrize("rows", [0, 1, 300_000])
def test_outputs_sized_by_the_run(client, rows):
    random = np.random.default_rng(rows)
    cells = random.integers(0, 1000, (rows, 4))
    positions = random.random((rows, 2), np.float32)
    out = client.infer("findTracks", {"CELLS": cells, "POSITIONS": positions})
    even = cells[:, 0] % 2 == 0
    assert_array_equal(out["EVEN"], cells[even], strict=True)
    assert_array_equal(out["EVEN_X"], positions[even, 0], strict=True)
    assert_array_equal(out["THIRDS"], positions[cells[:, 0] % 3 == 0], strict=True)
    assert out["SUM"].tolist() == [cells.sum()]


def test_an_output_holds_nothing_of_an_earlier_request(client):
    for fill in (7, 0, 9, 0):
        x = np.full(5000, fill, np.int32)
        assert_array_equal(client.infer("writeSparsely", {"X": x})["Y"], x)


def test_base_custom_backend(client):
    assert client.infer("Doubler", {"INPUT0": [1, -2]})["OUTPUT0"].tolist() == [2, -4]
    assert client.infer("Doubler", {"INPUT0": np.zeros(0, np.int32)})["OUTPUT0"].size == 0
