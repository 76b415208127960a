"""Requests that Triton batched are joined where they agree, and each gets its own rows back."""

import itertools
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.runtime import raw
from tests.runtime.serving import Model, at_once, serve, wait_for, waiting_for

NAMES = (f"model{number}" for number in itertools.count())
RAGGED = 'input { name: "X" data_type: TYPE_INT32 dims: [-1] allow_ragged_batch: true }'


@pytest.fixture(scope="module")
def served(mover):
    with serve({}, mover=mover) as served:
        yield served


def batch_of(served, rows, pipeline, config="", join="true"):
    """Loads a model whose batcher waits until it has exactly this many rows."""
    parameters = {"join_requests": join} if join else {}
    served.load(
        name := next(NAMES), Model("batching", pipeline, waiting_for(rows) + config, parameters)
    )
    return name


def request(served, name, x, label=None, **options):
    inputs = {"X": np.array(x, np.int32)}
    if label is not None:
        inputs["LABEL"] = np.array(label, object).reshape(-1, 1)
    return lambda: served.grpc.infer(name, inputs, **options)


def together(results):
    return [result["TOGETHER"][0, 0] for result in results]


def test_requests_are_joined_and_split_back(served):
    name = batch_of(served, 4, "Joined")
    a, b, c = at_once(
        request(served, name, [[1, 2]], [b"a"]),
        request(served, name, [[3, 4], [5, 6]], [b"", b"c\0c"]),
        request(served, name, [[7, 8]], [b"d"], outputs=["LABEL_OUT"]),
    )
    assert (a["Y"].tolist(), b["Y"].tolist()) == ([[2, 4]], [[6, 8], [10, 12]])
    assert b["LABEL_OUT"].tolist() == [[b"!"], [b"c\0c!"]]
    assert {key: value.tolist() for key, value in c.items()} == {"LABEL_OUT": [[b"d!"]]}
    assert together([a, b]) == [4, 4]
    wait_for(lambda: served.statistics(name).execution_count, "the batch's statistics")
    statistics = served.statistics(name)
    assert (statistics.execution_count, statistics.inference_count) == (1, 4)
    assert [each.batch_size for each in statistics.batch_stats] == [4]
    assert statistics.inference_stats.success.count == 3


def test_empty_rows_are_joined(served):
    name = batch_of(served, 3, "Joined")
    results = at_once(request(served, name, [[]]), request(served, name, [[], []]))
    assert [result["Y"].shape for result in results] == [(1, 0), (2, 0)]
    assert together(results) == [3, 3]


def test_only_requests_with_the_same_parameters_are_joined(served):
    name = batch_of(served, 4, "Joined")
    sent = [{"factor": 3, "a": "x"}, {"factor": 5, "a": "x"}, {"a": "x", "factor": 3}, None]
    results = at_once(*(request(served, name, [[1]], parameters=each) for each in sent))
    assert [result["Y"][0, 0] for result in results] == [3, 5, 3, 2]
    assert together(results) == [2, 1, 2, 1]


@pytest.mark.parametrize("pipeline", ["Joined", "AllAtOnce"])
def test_one_bad_request_fails_alone(served, pipeline):
    name = batch_of(served, 3, pipeline)
    a, bad, c = at_once(*(request(served, name, [[x]]) for x in (1, -5, 3)))
    assert bad == "negative: -5"
    assert (a["Y"].tolist(), c["Y"].tolist()) == ([[2]], [[6]])
    assert together([a, c]) == [1, 1]
    wait_for(lambda: served.statistics(name).execution_count, "the batch's statistics")
    counts = served.statistics(name).inference_stats
    assert (counts.success.count, counts.fail.count) == (2, 1)


def test_a_false_length_prefix_cannot_reach_a_neighbour(served):
    name = batch_of(served, 2, "Joined")
    tensors = [("X", "INT32", [1, 1], bytes(4)), ("LABEL", "BYTES", [1, 1], struct.pack("<I", 6))]
    bad, good = at_once(
        lambda: raw.infer_binary(served, name, tensors), request(served, name, [[1]], [b"secret"])
    )
    assert "says 6 bytes, but only 0 follow" in bad.error
    assert good["LABEL_OUT"].tolist() == [[b"secret!"]]


def test_one_output_region_that_is_too_small_fails_alone(served):
    name = batch_of(served, 2, "Joined")
    x = {"name": "X", "datatype": "INT32", "shape": [1, 2], "data": [1, 2]}
    with raw.shared_memory(served, 64) as region:
        bad, good = at_once(
            lambda: raw.infer_json(served, name, inputs=[x], outputs=[region.tensor("Y", 0, 4)]),
            request(served, name, [[3, 4]]),
        )
    assert "should be at least 8 bytes" in bad.error
    assert (good["Y"].tolist(), together([good])) == ([[6, 8]], [2])


def test_ragged_requests_get_one_call_each(served):
    name = batch_of(served, 4, "Joined", RAGGED)
    rows = [[1, 2], [], [3, 4], [5]]
    results = at_once(*(request(served, name, [row]) for row in rows))
    assert [result["Y"][0].tolist() for result in results] == [[2, 4], [], [6, 8], [10]]
    assert together(results) == [1, 1, 1, 1]


@pytest.mark.parametrize("how", [{"config": RAGGED}, {"join": "false"}, {"join": None}])
def test_batched_requests_with_5_0_and_2_results(served, how):
    name = batch_of(served, 3, "keepPositive", **how)
    rows = [[1, 2, 3, 4, 5], [0, 0, 0, 0, 0], [0, 8, 0, 9, 0]]
    results = at_once(*(request(served, name, [row]) for row in rows))
    assert [each["POSITIVE"].tolist() for each in results] == [[[1, 2, 3, 4, 5]], [[]], [[8, 9]]]


@pytest.mark.parametrize("join", [None, "true"])
@pytest.mark.parametrize("rows", [[[7, 8], [0, 0]], [[7, 8], [0, 9]]], ids=["even", "uneven"])
def test_one_clients_results_never_go_to_another(served, join, rows):
    name = batch_of(served, 2, "keepPositive", join=join)
    for _ in range(2):
        results = at_once(*(request(served, name, [row]) for row in rows))
        assert [each["POSITIVE"].tolist() for each in results] == [
            [[value for value in row if value]] for row in rows
        ]
    said = [line for line in served.server.log().splitlines() if f"{name}: requests" in line]
    assert ["assigned from a flat range" in line for line in said] == ([True] if join else [])


@pytest.mark.parametrize(("join", "rows"), [(None, 1), ("true", 2), ("false", 1)])
@pytest.mark.parametrize("pipeline", ["Joined", "countRows"], ids=["open", "fixed"])
def test_requests_are_joined_only_where_the_config_says_true(served, pipeline, join, rows):
    name = batch_of(served, 2, pipeline, join=join)
    assert together(at_once(*[request(served, name, [[1]])] * 2)) == [rows, rows]
    assert (f"{name}: each request gets a call of its own" in served.server.log()) == (join is None)


@pytest.mark.parametrize("config", ["", RAGGED], ids=["plain", "ragged"])
def test_run_batch_is_told_why_different_lengths_never_come_together(served, config):
    name = batch_of(served, 2, "AllAtOnce", config)
    assert (f"{name}: Triton batches only requests" in served.server.log()) == (not config)


def test_run_batch_sees_all_requests_and_can_fail_one(served):
    name = batch_of(served, 5, "AllAtOnce", RAGGED)
    a, empty, refusal, d = at_once(
        request(served, name, [[1, 2, 3]], parameters={"factor": 10}),
        request(served, name, [[]]),
        request(served, name, [[1]], parameters={"refuse": True}),
        request(served, name, [[4], [5]]),
    )
    assert refusal == "refused alone"
    assert [each["Y"].tolist() for each in (a, empty, d)] == [[[10, 20, 30]], [[]], [[8], [10]]]
    assert together([a, empty, d]) == [4, 4, 4]


@pytest.mark.parametrize("reshape", ["", "reshape { shape: [] }"])
def test_a_batched_scalar(served, reshape):
    output = f'output {{ name: "SUM" data_type: TYPE_FP32 dims: [1] {reshape} }}'
    name = batch_of(served, 3, "sumRows", output)
    points = [np.ones((rows, 3), np.float32) * rows for rows in (1, 2)]
    results = at_once(*(lambda x=x: served.grpc.infer(name, {"X": x}) for x in points))
    assert [result["SUM"].tolist() for result in results] == [[[3]], [[6], [6]]]


def test_16_clients_on_two_instances_each_get_their_own_rows(served):
    config = """max_batch_size: 16 instance_group { count: 2 kind: KIND_CPU }
        dynamic_batching { max_queue_delay_microseconds: 2000 }"""
    served.load("busy", Model("batching", "Joined", config, {"join_requests": True}))

    def client(number):
        random = np.random.default_rng(number)
        joined = 0
        for _ in range(40):
            x = random.integers(0, 2**20, (random.integers(1, 4), 5), np.int32)
            result = served.grpc.infer("busy", {"X": x})
            assert_array_equal(result["Y"], 2 * x, strict=True)
            joined += result["TOGETHER"][0, 0] > len(x)
        return joined

    with ThreadPoolExecutor(16) as pool:
        assert sum(pool.map(client, range(16))) > 0
