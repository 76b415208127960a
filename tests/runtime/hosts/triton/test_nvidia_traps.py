"""Who moves tensors, and the requests that NVIDIA's collector and responder would mishandle.

Each runs on both movers. cuda/spy.cc notes the function behind every read, write and answer.
"""

import bisect
import contextlib
import functools
import json
import subprocess
import urllib.request
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tritonclient.grpc import InferInput

from tests.runtime import building
from tests.runtime.cuda.hardware import BATCHED, JOINED, STREAMED, affine, at_once, rows
from tests.runtime.cuda.preloading import Preloaded
from tests.runtime.scraping import metric
from tests.runtime.serving import OLDEST, OPT_IN, Model, refused, serve, wait_for

RAGGED = 'input { name: "X" data_type: TYPE_INT32 dims: [-1] allow_ragged_batch: true }\n'
CONTROLS = ", ".join(
    f'{{ name: "{kind}" control {{ kind: CONTROL_SEQUENCE_{kind} int32_false_true: [0, 1] }} }}'
    for kind in ("START", "END", "READY")
)
MODELS = {
    "lone": Model("moving", config=BATCHED),
    "joined": Model("moving", config=BATCHED + JOINED),
    "ragged": Model("moving", config=BATCHED + JOINED + RAGGED),
    "streamed": Model("moving", config=BATCHED + STREAMED),
    "controlled": Model(
        "moving", config=BATCHED + f"sequence_batching {{ control_input [{CONTROLS}] }}"
    ),
    "crowded": Model(
        "moving",
        config=BATCHED + OPT_IN + "dynamic_batching {} instance_group { count: 2 kind: KIND_CPU }",
    ),
    "unbatched": Model("tensors", "findTracks"),
}


@pytest.fixture(scope="module")
def served(mover, tmp_path_factory):
    spy = Preloaded(tmp_path_factory.mktemp("spy"), "spy")
    with serve(MODELS, mover=mover, env=spy.env) as served:
        served.spy = spy
        yield served


@functools.cache
def functions_of(library):
    listing = subprocess.check_output(["nm", "-Cn", "--defined-only", library], text=True)
    symbols = (line.split(" ", 2) for line in listing.splitlines())
    return [(int(address, 16), name) for address, kind, name in symbols if kind in "tTwW"]


@contextlib.contextmanager
def callers(served, requests):
    """Afterwards, whose code made each kind of call. Each request must end exactly once."""
    functions = functions_of(building.backend("moving", served.mover))
    found = {}

    def all_released():
        return len(served.spy.events("release")) >= len(served.spy.events("final"))

    wait_for(all_released, "earlier requests to be released")
    with served.spy.recording("read", "write", "final", "release") as events:
        yield found
        wait_for(all_released, "the releases")
    for kind, address in events:
        _, name = functions[bisect.bisect(functions, (int(address), "")) - 1]
        owner = name.split("::")[2] if name.startswith("triton::backend::") else "runtime"
        found.setdefault(kind, []).append(owner)
    assert len(found["release"]) == requests
    assert len(found["final"]) == requests


def infer(served, model, outputs=None, **inputs):
    return served.grpc.infer(model, inputs, outputs)


def words(count):
    return np.array([[b"\0" * row + b"w"] for row in range(count)], object)


@pytest.mark.parametrize("counts", [[2], [1, 2, 3]])
def test_the_collector_and_responder_move_the_data_exactly_when_asked_to(served, counts):
    model = "joined" if len(counts) > 1 else "lone"
    xs = [rows(count, start=count) for count in counts]
    with callers(served, len(counts)) as who:
        answers = at_once(*(partial(infer, served, model, ["Y"], X=x) for x in xs))
    for x, answer in zip(xs, answers, strict=True):
        assert_array_equal(answer["Y"], affine(x))
    assert metric(served, "rows", model=model) == sum(counts)
    nvidia = served.mover == "nvidia"
    assert who.get("read", []) == ["BackendInputCollector"] * len(counts) * nvidia
    assert who["write"] == ["BackendOutputResponder" if nvidia else "runtime"] * len(counts)


def test_an_input_that_is_missing(served):
    assert infer(served, "lone", X=rows())["TOTAL"].tolist() == [[0], [0]]
    with refused('"X"', "INVALID_ARGUMENT"):
        infer(served, "lone", EXTRA=np.ones((2, 1)))


def test_an_empty_tensor_within_a_ragged_batch(served):
    xs = [rows(2, length, start=length) for length in (5, 0, 2)]
    for x, answer in zip(
        xs, at_once(*(partial(infer, served, "ragged", X=x) for x in xs)), strict=True
    ):
        assert_array_equal(answer["Y"], affine(x), strict=True)


def test_an_empty_tensor_beside_a_full_one_in_a_joined_batch(served):
    calls = [
        partial(infer, served, "joined", X=rows(n, 0), EXTRA=np.full((n, 3), n / 1)) for n in (2, 4)
    ]
    for count, answer in zip((2, 4), at_once(*calls), strict=True):
        assert answer["Y"].shape == (count, 0)
        assert answer["TOTAL"].tolist() == [[3 * count]] * count


def test_too_few_bytes_on_a_server_that_lets_them_through(mover):
    with serve({"lone": MODELS["lone"]}, OLDEST, mover) as served:
        assert_array_equal(infer(served, "lone", X=rows())["Y"], affine(rows()))
        short = InferInput("X", [2, 3], "INT32").set_data_from_numpy(rows(2, 3)).set_shape([2, 4])
        with refused(r'input "X".* 24\b', "INVALID_ARGUMENT"):
            served.grpc.triton.infer("lone", [short])


@pytest.mark.parametrize("padding", range(8))
def test_a_misaligned_input_is_not_lent(served, padding):
    x, extra = rows(1, 3), np.array([[0.5, 2]])
    inputs = [
        {
            "name": name,
            "shape": array.shape,
            "datatype": datatype,
            "parameters": {"binary_data_size": array.nbytes},
        }
        for name, array, datatype in (("X", x, "INT32"), ("EXTRA", extra, "FP64"))
    ]
    header = json.dumps({"inputs": inputs}).encode() + b" " * padding
    request = urllib.request.Request(
        f"http://{served.server.http_url}/v2/models/lone/infer",
        header + x.tobytes() + extra.tobytes(),
        {"Inference-Header-Content-Length": str(len(header))},
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(request, timeout=60) as response:
        outputs = {each["name"]: each["data"] for each in json.load(response)["outputs"]}
    assert (outputs["Y"], outputs["TOTAL"]) == ([1, 3, 5], [2.5])


def test_strings_never_reach_them(served):
    with callers(served, 2) as who:
        calls = [
            partial(infer, served, "joined", ["SHOUT"], X=rows(n, 0), WORD=words(n)) for n in (2, 4)
        ]
        answers = at_once(*calls)
    for count, answer in zip((2, 4), answers, strict=True):
        assert_array_equal(answer["SHOUT"], words(count) + b"!")
    assert "read" not in who
    assert set(who["write"]) == {"runtime"}


def test_several_outputs_split_by_each_requests_rows_and_wishes(served):
    wishes = {1: ["TOTAL"], 2: ["Y", "TOTAL", "SHOUT"], 3: ["Y"]}
    calls = [
        partial(infer, served, "joined", names, X=rows(n, start=n), EXTRA=np.full((n, 1), n / 1))
        for n, names in wishes.items()
    ]
    for (n, names), answer in zip(wishes.items(), at_once(*calls), strict=True):
        expected = {"Y": affine(rows(n, start=n)), "TOTAL": [[n]] * n, "SHOUT": [[b"!"]] * n}
        assert set(answer) == set(names)
        for name in names:
            assert_array_equal(answer[name], expected[name])


def test_outputs_whose_rows_are_not_the_inputs(served):
    cells = np.arange(20).reshape(5, 4) // 4
    out = infer(served, "unbatched", CELLS=cells, POSITIONS=np.ones((5, 2), np.float32))
    assert {name: len(value) for name, value in out.items()} == {
        "EVEN": 3,
        "EVEN_X": 3,
        "THIRDS": 2,
        "SUM": 1,
    }


def test_control_tensors_do_not_decide_the_rows(served):
    out = served.grpc.infer("controlled", {"X": rows(1)}, sequence_id=1, start=True, end=True)
    assert_array_equal(out["Y"], affine(rows(1)))


def test_a_stream_gets_no_response_opened_early(served):
    (only,) = served.grpc.stream("streamed", {"X": rows()})
    assert_array_equal(only["Y"], affine(rows()))


@pytest.mark.parametrize("call", ["read", "write"])
def test_a_request_that_they_answer_is_not_answered_again(served, call):
    if (served.mover, call) == ("builtin", "read"):
        pytest.skip("only the collector makes the call that this fails")
    xs = [rows(2, start=start) for start in (0, 7, 9)]
    with callers(served, len(xs)) as who, served.spy.failing(call, 1):
        answers = at_once(*(partial(infer, served, "joined", X=x) for x in xs))
    good = [(x, answer) for x, answer in zip(xs, answers, strict=True) if isinstance(answer, dict)]
    assert len(good) == len(xs) - 1
    assert who["final"].count("runtime") == (len(good) if served.mover == "nvidia" else len(xs))
    for x, answer in good:
        assert_array_equal(answer["Y"], affine(x))


def test_16_clients_each_get_their_own_rows(served):
    def client(number):
        for turn in range(5):
            x = rows(1 + number % 3, start=10_000 * number + turn)
            assert_array_equal(infer(served, "crowded", X=x)["Y"], affine(x))

    assert at_once(*(partial(client, number) for number in range(16))) == [None] * 16
