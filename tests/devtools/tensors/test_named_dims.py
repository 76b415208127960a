"""Random inputs agree on the dims that C++ names."""

from devtools.config.file import parse
from devtools.tensors import Signature, random_inputs

CONFIG = """
input { name: "FLAT" data_type: TYPE_FP32 dims: [6, -1] reshape { shape: [2, 3, -1] } }
input { name: "FIXED" data_type: TYPE_FP32 dims: [7] }
input { name: "GRID" data_type: TYPE_FP32 dims: [-1, -1, -1] }
"""
NAMES = {"FLAT": ["", "", "N"], "FIXED": ["M"], "GRID": ["M", "", "N"]}


def test_a_name_follows_a_given_shape_through_a_reshape_and_a_dim_that_the_config_fixes():
    signature = Signature.of(parse(CONFIG, "config.pbtxt"), lambda: NAMES)
    assert random_inputs(signature, {"FLAT": (6, 9)}, seed=0)["GRID"].shape == (7, 4, 9)
    assert random_inputs(signature, {"GRID": (7, 1, 0)}, seed=0)["FLAT"].shape == (6, 0)
