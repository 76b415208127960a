"""A request can be batched again step by step, and a stream can go on after an error."""

import numpy as np
import pytest

from tests.runtime.cuda.preloading import Preloaded
from tests.runtime.gates import Gate
from tests.runtime.serving import DECOUPLED, Model, refused, serve, wait_for
from tests.runtime.standalone import run_pipeline
from tests.runtime.wire import TIMEOUT, Event, Wire, event_of, request, y_of

RAGGED = 'input { name: "X" data_type: TYPE_INT32 dims: [-1] allow_ragged_batch: true }'


def iterative(pipeline="Stepping", more=DECOUPLED, idle=2 * TIMEOUT, batcher=""):
    batching = (
        f"iterative_sequence: true max_sequence_idle_microseconds: {int(idle * 1e6)} {batcher}"
    )
    return Model(
        "steps", pipeline, f"max_batch_size: 2 sequence_batching {{ {batching} }} {RAGGED} {more}"
    )


OLDEST_FIRST = "oldest { max_candidate_sequences: 2 }"
# With no delay, this batcher may let two requests take turns for ever.
OLDEST_WAITING = "oldest { max_candidate_sequences: 2 max_queue_delay_microseconds: 20000 }"
MODELS = {
    "direct": iterative(),
    "oldest": iterative(batcher=OLDEST_FIRST),
    "oldest_waiting": iterative(batcher=OLDEST_WAITING),
    "later": iterative("SteppingLater", batcher=OLDEST_FIRST),
    "one_answer": iterative(more=""),
    "impatient": iterative(idle=0.05),
    "plain_sequence": Model("steps", "Stepping", "max_batch_size: 2 sequence_batching {}"),
    "faltering": Model("steps", "Faltering", "max_batch_size: 1 " + DECOUPLED),
    "no_stream": Model("steps", "Faltering", "max_batch_size: 1"),
}


@pytest.fixture(scope="module")
def served(mover):
    with serve(MODELS, mover=mover) as served:
        yield served


def values(events):
    return [event.error or event.y[0] for event in events]


@pytest.mark.parametrize("model", ["direct", "oldest", "later"])
def test_a_rescheduled_request_goes_on_with_its_state(wire, model):
    events = wire.events(model, [[5, 6, 7]])
    assert values(events) == [5, 6, 7]
    assert [event.final for event in events] == [False, False, True]


@pytest.mark.parametrize("model", ["direct", "oldest_waiting"])
def test_a_new_request_joins_one_that_is_under_way(wire, model):
    lonely = wire.open(request(model, [[-2]]))
    next(lonely)
    events = wire.events(model, [[-3] * 20])
    assert values(events) == [-3] * 20
    assert 2 in {event.y[1] for event in events}
    assert [event_of(message) for message in lonely][-1].final


@pytest.mark.parametrize("model", ["direct", "oldest"])
@pytest.mark.parametrize("steps", [[1], [1, 2], [-1]], ids=["last", "rescheduled", "failing"])
def test_a_request_cancelled_within_a_step_frees_its_slot(wire, tmp_path, model, steps):
    """Between steps, a cancellation would meet faults of Triton's own; see docs/limits.md."""
    for _ in range(2):  # as many as there are slots
        gate = Gate(tmp_path)
        messages = wire.open(request(model, [steps], **gate.parameters))
        gate.wait_until_reached()
        messages.cancel()
        gate.wait_until_cancelled()
    assert values(wire.events(model, [[5, 6]])) == [5, 6]


@pytest.mark.parametrize("batcher", ["", OLDEST_FIRST], ids=["direct", "oldest"])
def test_a_newer_triton_is_not_handed_a_cancelled_request_back(tmp_path, gate, batcher):
    newer = Preloaded(tmp_path, "newer_core")
    with serve({"m": iterative(idle=2, batcher=batcher)}, env=newer.env) as served:
        wire = Wire(served)
        messages = wire.open(request("m", [[1, 2]], **gate.parameters))
        gate.wait_until_reached()
        messages.cancel()
        gate.wait_until_cancelled()
        wait_for(lambda: served.statistics("m").inference_stats.fail.count, "its end")
        assert values(wire.events("m", [[5, 6]])) == [5, 6]


def test_the_load_warns_where_different_lengths_would_wait_for_each_other(served):
    served.logs("plain_sequence: Triton batches only requests of one shape")


def test_the_state_goes_with_the_last_step(served, wire):
    served.load("counted", iterative())
    live = [wire.events("counted", [x])[0].y[2] for x in ([1, 2], [1, -1], [1, 2], [1])]
    assert live[-1] <= live[0]
    stats = served.statistics("counted").inference_stats
    wait_for(lambda: served.statistics("counted").inference_stats.success.count == 3, str(stats))


def test_a_warm_up_runs_one_step(served, wire):
    warmup = """model_warmup { name: "zeros" batch_size: 1
        inputs { key: "X" value { data_type: TYPE_INT32 dims: [3] zero_data: true } } }"""
    served.load("warm", iterative(more=f"{DECOUPLED} {warmup}"))
    assert values(wire.events("warm", [[1, 2]])) == [1, 2]


def test_an_error_ends_it(wire):
    assert values(wire.events("direct", [[1, -1, 2]])) == [1, "a bad step"]


def test_with_no_stream_the_last_step_answers(wire):
    assert y_of(wire.start("one_answer", [[5, 6, 7]]).result())[0] == 7


def test_a_sequence_that_expired_meanwhile_ends_with_tritons_error(wire):
    slow, error = wire.events("impatient", [[-1000, 1]])
    assert slow.y[0] == -1000
    assert error.final
    assert "must specify the START flag" in error.error


def test_rescheduling_needs_an_iterative_sequence(served):
    with refused("reschedule.. needs sequence_batching { iterative_sequence: true }"):
        served.grpc.infer(
            "plain_sequence",
            {"X": np.array([[1, 2]], np.int32)},
            sequence_id=1,
            start=True,
            end=True,
        )


@pytest.mark.parametrize(("model", "last"), [("direct", "2/Y.npy"), ("one_answer", "Y.npy")])
def test_run_pipeline_runs_every_step(tmp_path, model, last):
    MODELS[model].write(tmp_path / "model")
    np.save(tmp_path / "X.npy", np.array([[5, 6, 7]], np.int32))
    done = run_pipeline(
        "steps", tmp_path, "-o", tmp_path / "out", "--model-dir", tmp_path / "model"
    )
    assert done.returncode == 0, done.stderr
    assert np.load(tmp_path / "out" / last).tolist() == [[7, 1, 1]]


def test_a_stream_goes_on_after_an_error(wire):
    expected = [Event([1]), Event(error="no -2"), Event([3]), Event(final=True)]
    assert [event_of(each) for each in wire.open(request("faltering", [[1, -2, 3]]))] == expected


def test_only_a_stream_can_send_an_error(served):
    with refused("sendError.. is for streams"):
        served.grpc.infer("no_stream", {"X": np.array([[-1]], np.int32)})


def test_run_pipeline_shows_an_error_within_a_stream(tmp_path):
    MODELS["faltering"].write(tmp_path / "model")
    np.save(tmp_path / "X.npy", np.array([[1, -2, 3]], np.int32))
    done = run_pipeline(
        "steps", tmp_path, "-o", tmp_path / "out", "--model-dir", tmp_path / "model"
    )
    assert "no -2" in done.stderr
    assert np.load(tmp_path / "out/2/Y.npy").tolist() == [[3]]


def counts(served, model):
    kinds = ("success", "fail", "empty_response", "cancel")
    return {
        int(index): {kind: n for kind in kinds if (n := getattr(stats, kind).count)}
        for index, stats in served.statistics(model).response_stats.items()
    }


def test_each_response_has_its_statistics(served, wire):
    served.load("measured", MODELS["faltering"])
    wire.events("measured", [[1, -2]])
    wire.events("measured", [[1]])
    assert counts(served, "measured") == {
        0: {"success": 2},
        1: {"fail": 1, "empty_response": 1},
        2: {"empty_response": 1},
    }


@pytest.mark.parametrize("model", ["faltering", "direct"])
def test_a_long_stream_does_not_grow_the_statistics_for_ever(served, wire, model):
    wire.events(model, [[0] * 1100])
    assert max(counts(served, model)) == 1023
