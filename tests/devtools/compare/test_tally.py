"""What counts as a difference, and how large it is said to be."""

import json
import math

import numpy as np
import pytest

from devtools.client.comparison import Tolerance
from devtools.client.events import Event
from devtools.compare import report
from devtools.compare.tally import Tally
from devtools.formats.saved_results import MISSING
from tests.devtools.formats.test_input_files import signature

NAN, INF = math.nan, math.inf


def tally_of(*pairs, allowed=0, **tolerance):
    tally = Tally(signature(), Tolerance(**{"same_errors": False, **tolerance}), allowed)
    for row, pair in enumerate(pairs):
        answers = [[{"Y": side}] if isinstance(side, np.ndarray) else side for side in pair]
        tally.add(Event(str(row), {}), *answers)
    return tally


@pytest.mark.parametrize(
    ("dtype", "got", "expected", "passed", "absolute", "relative"),
    [
        ("f8", [NAN, INF, -0.0], [-NAN, INF, 0], True, 0, 0),
        ("f8", [2**20 + 1, 2**-30], [2**20, 0], True, 1, 2**-20),
        ("f8", [2**-10, 2**-30], [2**-10, 0], True, 2**-30, 0),
        ("f8", [2**-10, 2**-25], [2**-10, 0], False, 2**-25, 0),
        ("f8", [2**-30, INF], [0, INF], False, 2**-30, 0),
        ("f8", [3, 10], [2, 8], False, 2, 0.5),
        ("f8", [NAN], [1], False, INF, INF),
        ("f8", [1], [INF], False, INF, INF),
        ("f8", [-INF], [INF], False, INF, INF),
        ("i8", [2**62 + 1], [2**62], False, 1, 2**-62),
        ("i1", [127], [-128], False, 255, 255 / 128),
        ("u1", [0], [4], False, 4, 1),
        ("?", [True], [False], False, 1, 0),
        ("O", [b"a", b"b"], [b"a", b"c"], False, None, None),
    ],
)
def test_values(dtype, got, expected, passed, absolute, relative):
    tally = tally_of((np.array(got, dtype), np.array(expected, dtype)))
    output = tally.outputs["Y"]
    assert (tally.passed, output.absolute, output.relative) == (passed, absolute, relative)
    json.loads(report.to_json(tally, None), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("got", "expected", "said"),
    [
        (np.zeros(2), np.zeros(2, "f4"), "got FP64 [2], expected FP32 [2]"),
        (np.zeros((0, 4)), np.zeros(0), "got FP64 [0,4], expected FP64 [0]"),
        ([{}], np.zeros(1), 'output "Y": got nothing'),
        (["bad"], np.zeros(1), 'got the error "bad", expected 1 response(s)'),
        ([{}, {}], [{}], "got 2 response(s), expected 1"),
        (["bad"], MISSING, "no such event"),
    ],
)
def test_shapes_types_and_errors(got, expected, said):
    tally = tally_of((np.ones(1), np.ones(1)), (got, expected))
    assert (tally.passed, tally.names) == (False, ["1"])
    assert said in report.text(tally)


def test_two_refusals_agree_only_where_allowed_and_compare_nothing():
    refused = ["too few hits"], ["ValueError"]
    assert "Nothing was compared" in report.text(tally_of(refused))
    assert [
        t.passed for t in (tally_of(refused, allowed=1), tally_of(), tally_of(([{}], [{}])))
    ] == [False] * 3
    assert not tally_of(refused, (np.ones(1), np.ones(1))).passed
    tally = tally_of(refused, (np.ones(1), np.ones(1)), allowed=1)
    assert tally.passed
    assert report.verdict(tally) == "No difference in 2 events, of which 1 failed on both sides."
    assert "too few hits\n  and from the reference: ValueError" in report.text(tally)
    assert tally_of(refused, same_errors=True).differing == 1


def test_the_worst_events_come_first():
    tally = tally_of(*((np.float64([7 * row % 30]), np.zeros(1)) for row in range(30)))
    assert (tally.differing, tally.outputs["Y"].differing) == (29, 29)
    assert [each.size for each in tally.worst] == list(range(29, 19, -1))
