"""A request gets any number of responses, now or later, and exactly one final flag."""

import contextlib
from collections import defaultdict

import pytest
from tritonclient.utils import InferenceServerException

from devtools.client import Client
from devtools.server import ServerError
from tests.runtime import building
from tests.runtime.gates import Gate
from tests.runtime.scraping import metric
from tests.runtime.serving import DECOUPLED, OLDEST, Model, refused, serve, wait_for
from tests.runtime.wire import Event, Wire, event_of, ints, request, y_of

THREE_AT_ONCE = """
max_batch_size: 3
dynamic_batching { max_queue_delay_microseconds: 60000000 }
"""
WARMUP = """
model_warmup { name: "zeros" batch_size: 1 count: 2
               inputs { key: "X" value { data_type: TYPE_INT32 dims: [4] zero_data: true } } }
"""
MODELS = {
    "spell": Model("streams", "Spell", DECOUPLED),
    "not_decoupled": Model("streams", "Spell"),
    "endless": Model("streams", "Endless", DECOUPLED),
    "later": Model("streams", "Later"),
    "later_stream": Model("streams", "Later", DECOUPLED),
    "bounded": Model("streams", "Later", parameters={"max_deferred_requests": 2}),
    "together": Model("streams", "SpellTogether", DECOUPLED + THREE_AT_ONCE),
    "rows": Model("streams", "CountRows", DECOUPLED + THREE_AT_ONCE),
}
END = Event(final=True)


@pytest.fixture(scope="module")
def served(mover):
    with serve(MODELS, mover=mover) as served:
        yield served


@pytest.fixture(scope="module")
def oldest():
    with serve(MODELS, OLDEST) as served:
        yield served


def each(values):
    return [Event([value]) for value in values]


def failure(message):
    return Event(final=True, error=message)


def by_request(messages):
    events = defaultdict(list)
    for message in messages:
        events[message.infer_response.id].append(event_of(message))
    return events


@pytest.mark.parametrize("count", [0, 1, 300])
def test_a_stream_ends_with_one_final_flag(wire, count):
    assert wire.events("spell", range(count)) == [*each(range(count)), END]


def test_what_is_written_on_return_carries_the_final_flag(wire):
    assert wire.events("spell", [1], rest=9) == [Event([1]), Event([9], final=True)]


@pytest.mark.parametrize("count", [0, 1, 3])
@pytest.mark.parametrize("unsent", [{}, {"rest": 9}], ids=["clean", "half_written"])
def test_an_exception_ends_a_stream_with_one_final_error(wire, count, unsent):
    events = wire.events("spell", range(count), fail=1, **unsent)
    assert events == [*each(range(count)), failure("as asked")]


def test_so_does_a_throw_that_is_no_exception(wire):
    *sent, last = wire.events("spell", [1], throw_int=True)
    assert (sent, last.final) == (each([1]), True)
    assert "not a std::exception" in last.error


def test_a_response_leaves_before_the_pipeline_returns(wire, gate):
    messages = wire.open(request("spell", [1, 2], **gate.parameters))
    assert event_of(next(messages)) == Event([1])
    gate.open()
    assert [event_of(message) for message in messages] == [Event([2]), END]


def test_send_clears_the_outputs_and_the_parameters(served):
    responses = served.grpc.stream("spell", ints(1, 2, 3))
    assert [sorted(response) for response in responses] == [["ODD", "Y"], ["Y"], ["ODD", "Y"]]
    assert [response.parameters for response in responses] == [{"odd": 1}, {}, {"odd": 3}]


def test_only_requested_outputs_are_streamed(served):
    responses = served.grpc.stream("spell", ints(1, 3), outputs=["ODD"])
    assert [sorted(response) for response in responses] == [["ODD"], ["ODD"]]


def test_requests_on_one_stream_keep_their_own_responses(wire):
    requests = [request("later_stream", range(n, 2 * n), str(n), how="stream") for n in range(20)]
    assert by_request(wire.open(*requests)) == {
        str(n): [*each(range(n, 2 * n)), END] for n in range(20)
    }


def test_send_outside_a_stream_says_what_to_configure(served):
    with refused(r"send\(\) is for streams; add model_transaction_policy"):
        served.grpc.infer("not_decoupled", ints(1))


@pytest.mark.parametrize("model", ["spell", "endless"], ids=["cancelled", "send"])
def test_a_stream_learns_of_its_cancellation(wire, gate, model):
    messages = wire.open(request(model, [1, 2], **gate.parameters))
    next(messages)
    messages.cancel()
    gate.wait_until_cancelled()
    assert wire.events("spell", [4]) == [Event([4]), END]


@pytest.mark.parametrize("model", ["spell", "later_stream"])
def test_a_cancelled_stream_leaves_triton_time_to_drop_its_last_write(served, wire, gate, model):
    """Triton crashes if the stream ends first. Racing it would meet its other faults too."""
    name = f"patient_{model}"
    served.load(name, MODELS[model])
    messages = wire.open(request(name, [1], **gate.parameters))
    gate.wait_until_reached()
    messages.cancel()
    wait_for(lambda: served.statistics(name).inference_stats.success.count, "its end")
    assert served.statistics(name).inference_stats.compute_output.ns >= 20e6


def test_an_unload_waits_for_a_cancelled_stream(served, wire, gate):
    served.load("abandoned", MODELS["later_stream"])
    messages = wire.open(request("abandoned", [1], **gate.parameters))
    gate.wait_until_reached()
    served.grpc.triton.unload_model("abandoned")
    messages.cancel()
    served.logs("successfully unloaded 'abandoned'")


def test_deferred_requests_free_the_instance_and_end_in_any_order(wire, tmp_path):
    gates = [Gate(tmp_path) for _ in range(24)]
    futures = [wire.start("later", [i] * 1000, **gate.parameters) for i, gate in enumerate(gates)]
    for gate in gates:
        gate.wait_until_reached()
    for i in reversed(range(len(gates))):
        assert not futures[i].done()
        gates[i].open()
        assert y_of(futures[i].result()) == [i] * 1000


def test_a_destroyed_handle_sends_what_was_written(served, protocol):
    result = served.client(protocol).infer("later", ints(1, 2), parameters={"how": "write"})
    assert result["Y"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("parameters", "message", "code"),
    [
        ({"fail": 2}, "as asked", "NOT_FOUND"),
        ({"how": "fail"}, "failed by hand", "INVALID_ARGUMENT"),
        ({"how": "drop"}, 'output "Y" was requested, but the pipeline did not write', "INTERNAL"),
        ({"how": "twice"}, "deferred already", "INTERNAL"),
        ({"how": "throw_holding"}, "thrown after deferring", "INVALID_ARGUMENT"),
    ],
)
def test_a_deferred_request_can_fail(served, parameters, message, code):
    with refused(message, code):
        served.grpc.infer("later", ints(1), parameters=parameters)


def test_a_throw_after_handing_the_request_on_fails_it(served, wire, gate):
    future = wire.start("later", [1], how="throw_after", **gate.parameters)
    gate.wait_until_reached()
    served.grpc.infer("later", ints(2))  # so the first call has returned
    gate.open()
    assert "thrown after deferring" in future.exception().details()


@pytest.mark.parametrize(
    ("how", "events"),
    [
        ("drop", [END]),
        ("stream", [*each([1, 2]), END]),
        ("race", [*each([1, 2]), END]),
        ("fail", [failure("failed by hand")]),
        ("unwind", [*each([1, 2]), failure("an exception dropped the deferred request")]),
    ],
)
def test_a_deferred_stream_ends_with_one_final_flag(wire, how, events):
    assert wire.events("later_stream", [1, 2], how=how) == events


def test_a_deferred_request_learns_of_its_cancellation(wire, gate):
    future = wire.start("later", [1], **gate.parameters)
    gate.wait_until_reached()
    future.cancel()
    gate.wait_until_cancelled()


def test_max_deferred_requests_bounds_what_is_pending(served, wire, tmp_path):
    gates = [Gate(tmp_path), Gate(tmp_path)]
    futures = [wire.start("bounded", [1], **gate.parameters) for gate in gates]
    for gate in gates:
        gate.wait_until_reached()
    with refused("2 deferred requests are pending, and the limit is 2", "UNAVAILABLE"):
        served.grpc.infer("bounded", ints(1))
    for gate, future in zip(gates, futures, strict=True):
        gate.open()
        future.result()
        assert served.grpc.infer("bounded", ints(7))["Y"] == 7


def test_an_unload_waits_for_a_deferred_request(served, wire, gate):
    served.load("leaving", Model("streams", "Later"))
    future = wire.start("leaving", [5], **gate.parameters)
    gate.wait_until_reached()
    served.grpc.triton.unload_model("leaving")
    gate.open()
    assert y_of(future.result()) == [5]
    served.logs("successfully unloaded 'leaving'")


def batch(wire, model, *rows):
    events = by_request(wire.open(*(request(model, [x], str(i)) for i, x in enumerate(rows))))
    return [events[str(i)] for i in range(len(rows))]


def test_run_batch_streams_to_each_request_and_can_fail_one(wire):
    assert batch(wire, "together", [1, 2], [3, -1], [5, 6]) == [
        [Event([1, 3]), Event([2, 3]), END],
        [Event([3, 3]), failure("this one alone")],
        [Event([5, 3]), Event([6, 3]), END],
    ]


def test_statistics_count_requests_and_not_responses(served, wire):
    served.load("tallied", MODELS["together"])
    batch(wire, "tallied", [1, 2], [3, -1], [5, 6])
    wait_for(lambda: served.statistics("tallied").execution_count, "the batch's statistics")
    statistics = served.statistics("tallied")
    assert [(each.batch_size, each.compute_infer.count) for each in statistics.batch_stats] == [
        (3, 1)
    ]
    counts = statistics.inference_stats
    assert (counts.success.count, counts.fail.count) == (2, 1)


def test_a_batch_of_streams_that_throws_is_not_run_again(wire):
    events = batch(wire, "together", [1, -2], [3, -2], [5, -2])
    assert events == [[Event([x, 3]), failure("the whole batch")] for x in (1, 3, 5)]


def test_streams_are_not_joined(wire):
    assert batch(wire, "rows", [1], [2], [3]) == [[Event([1], final=True)]] * 3


@pytest.mark.parametrize("responses", [0, 3])
def test_a_stream_warms_up(served, responses):
    name = f"warm{responses}"
    served.load(name, Model("streams", "Counted", DECOUPLED + WARMUP, {"responses": responses}))
    assert metric(served, "runs_total", model=name) == 2
    assert len(served.grpc.stream(name, ints(1))) == responses


def test_a_deferring_pipeline_warms_up(served):
    served.load("warm_later", Model("streams", "Later", DECOUPLED + WARMUP))
    assert len(served.grpc.stream("warm_later", ints(1))) == 1


@pytest.mark.skipif(building.SANITIZER != "", reason="a sanitizer would report Triton's own crash")
@pytest.mark.parametrize("responses", [0, 3])
def test_a_failed_warm_up_fails_the_load(responses):
    """Triton now and then crashes in its own code as it drops the instance, whatever the backend.

    It reads its thread's list of instances before that thread has put this one back.
    """
    parameters = {"responses": responses, "broken": True}
    models = {"cold": Model("streams", "Counted", DECOUPLED + WARMUP, parameters)}
    for _ in range(20):
        with pytest.raises(ServerError) as caught, serve(models):
            pass
        # A crash prints no stack if it comes before the server has set its handlers.
        assert "libtriton_streams" not in caught.value.log.partition("Signal (11) received")[2]
        if "exited with status 1" in str(caught.value) and "Signal (" not in caught.value.log:
            break
    else:
        pytest.fail(f"the server never just exited:\n{caught.value.log[-3000:]}")
    assert "warmup sample 'zeros': cannot warm up" in caught.value.log


def stream_on_oldest(oldest, model, inputs, **parameters):
    """Now and then that server leaves a finished stream open, with any backend."""
    with Client(oldest.server.grpc_url, timeout=10) as client:
        for _ in range(3):
            try:
                return client.stream(model, inputs, parameters=parameters)
            except InferenceServerException as error:
                if error.status() != "StatusCode.DEADLINE_EXCEEDED":
                    raise
    pytest.fail("the stream never ends")


def test_streams_and_deferring_work_on_the_oldest_server(oldest):
    for count in (0, 1, 3):
        for model in ("spell", "later_stream"):
            responses = stream_on_oldest(oldest, model, ints(*range(count)), how="stream")
            assert [response["Y"][0] for response in responses] == list(range(count))
    with refused("as asked"):
        stream_on_oldest(oldest, "spell", ints(1), fail=1)
    assert oldest.grpc.infer("later", ints(4))["Y"] == 4


def test_the_oldest_server_runs_a_cancelled_request_to_its_end(oldest, gate):
    before = oldest.statistics("later").inference_stats.success.count
    with contextlib.closing(Wire(oldest)) as wire:
        future = wire.start("later", [1], **gate.parameters)
        gate.wait_until_reached()
        future.cancel()
    gate.open()
    wait_for(lambda: oldest.statistics("later").inference_stats.success.count > before, "its end")
