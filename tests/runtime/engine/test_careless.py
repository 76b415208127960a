"""Code that was written with one client in mind gives right answers, or a loud error."""

import itertools
from functools import partial

import pytest

from tests.runtime.serving import OPT_IN, Model, at_once, refused, serve, waiting_for
from tests.runtime.wire import ints

NAMES = (f"model{number}" for number in itertools.count())
ROWS = [[9, 7, 8], [3, 2, 1], [5, 6, 4]]


@pytest.fixture(scope="module")
def served(mover):
    with serve({}, mover=mover) as served:
        yield served


def load(served, pipeline, config="", **parameters):
    served.load(name := next(NAMES), Model("careless", pipeline, config, parameters))
    return name


def in_one_batch(served, name, options=lambda row: {}):
    send = partial(served.grpc.infer, name)
    return at_once(*(partial(send, {"X": [row]}, **options(row)) for row in ROWS))


@pytest.mark.parametrize(
    ("pipeline", "right"),
    [
        ("sorts", sorted),
        ("addsTheSum", lambda row: [value + sum(row) for value in row]),
        ("writesRowZero", list),
    ],
)
def test_a_pipeline_that_mixes_rows_gets_one_clients(served, pipeline, right):
    name = load(served, pipeline, waiting_for(3))
    assert [each["Y"][0].tolist() for each in in_one_batch(served, name)] == [*map(right, ROWS)]


def test_no_request_runs_twice(served):
    name = load(served, "CountsCalls", waiting_for(3))
    assert [each["Y"].item() for each in in_one_batch(served, name)] == [1, 1, 1]


def test_a_rerun_of_joined_requests_is_logged(served):
    name = load(served, "CountsCalls", waiting_for(3) + OPT_IN)
    assert sorted(each["Y"].item() for each in in_one_batch(served, name)) == [1, 1, 2]
    served.logs(f"{name}: 3 requests shared a call that failed, and each runs again alone: output")


@pytest.mark.parametrize("config", ["", OPT_IN], ids=["default", "joining"])
def test_no_client_gets_anothers_response_parameter(served, config):
    name = load(served, "echoesTheId", waiting_for(3) + config, tells="parameter")
    assert [each.parameters["first"] for each in in_one_batch(served, name)] == [9, 3, 5]


@pytest.mark.parametrize("config", ["", OPT_IN], ids=["default", "joining"])
def test_no_client_gets_anothers_id(served, config):
    name = load(served, "echoesTheId", waiting_for(3) + config, tells="id")
    answers = in_one_batch(served, name, lambda row: {"request_id": "x" * row[0]})
    assert [each["Y"][0, 0] for each in answers] == [9, 3, 5]
    if config:
        served.logs(f"{name}: requests are not joined: the pipeline reads request().id()")


def test_no_client_gets_anothers_timeout(served, wire):
    name = load(served, "echoesTheId", waiting_for(2) + OPT_IN, tells="timeout")
    futures = [wire.start(name, [[0]], timeout=seconds * 10**6) for seconds in (70, 80)]
    assert [future.result().raw_output_contents[0][0] for future in futures] == [70, 80]


def test_a_short_input_is_not_filled_with_an_earlier_clients(served, protocol):
    name, client = load(served, "weighs"), served.client(protocol)
    assert client.infer(name, {"X": [1] * 256, "W": [7] * 256})["Y"].tolist() == [7] * 256
    with refused('tensor "W": index 1 is out of bounds for an extent of 1'):
        client.infer(name, {"X": [1] * 256, "W": [2]})


def test_a_request_parameter_that_is_never_read_is_logged_once(served):
    name = load(served, "readsARadius")

    def warnings():
        return [line for line in served.server.log().splitlines() if f"{name}: request par" in line]

    assert served.grpc.infer(name, ints(4), parameters={"radius": 8})["Y"] == 8
    assert warnings() == []
    for _ in range(3):
        assert served.grpc.infer(name, ints(4), parameters={"Radius": 8})["Y"] == 4
    assert len(warnings()) == 1
    served.logs('"Radius" was sent, but the pipeline has not read it; so far it reads "radius"')

    served.grpc.infer(name, ints(4), parameters={f"{n}{'x' * 500}": 1 for n in range(100)})
    served.grpc.infer(name, ints(4), parameters={"later": 1})
    assert len(warnings()) == 32
    assert "No more such keys" in warnings()[-1]
    assert max(map(len, warnings())) < 400
