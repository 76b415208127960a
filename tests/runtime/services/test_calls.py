"""A pipeline calls other models in the same server."""

import contextlib
import http.server
import json
import os
import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from devtools.server import ServerError
from tests.runtime.gates import Gate
from tests.runtime.scraping import metric
from tests.runtime.serving import (
    DECOUPLED,
    NEWEST,
    OLDEST,
    Model,
    in_process,
    refused,
    serve,
    wait_for,
)
from tests.runtime.wire import Wire, ints, request, y_of

TENSORS = """
input { name: "X" data_type: TYPE_INT32 dims: [-1] }
output { name: "Y" data_type: TYPE_INT32 dims: [-1] }
"""
FOUR = "instance_group { count: 4 kind: KIND_CPU }"
ENSEMBLE = """
platform: "ensemble"
ensemble_scheduling {
  step { model_name: "worker" model_version: -1
         input_map { key: "X" value: "X" } output_map { key: "Y" value: "middle" } }
  step { model_name: "python" model_version: -1
         input_map { key: "X" value: "middle" } output_map { key: "Y" value: "Y" } }
}
"""
WORDS = """
input { name: "WORDS" data_type: TYPE_STRING dims: [-1] optional: true }
output { name: "LOUD" data_type: TYPE_STRING dims: [-1] }
input { name: "X" data_type: TYPE_INT32 dims: [-1] optional: true }
output { name: "Y" data_type: TYPE_INT32 dims: [-1] }
"""
ADD_ONE = """
import numpy as np
import triton_python_backend_utils as pb

class TritonPythonModel:
    def execute(self, requests):
        return [self.answer(request.inputs()[0]) for request in requests]

    def answer(self, tensor):
        values = tensor.as_numpy()
        if tensor.name() == "WORDS":
            loud = np.array([word.upper() for word in values], object)
            return pb.InferenceResponse([pb.Tensor("LOUD", loud)])
        if values.tolist() == [0]:
            return pb.InferenceResponse([])
        if (values < 0).any():
            return pb.InferenceResponse(error=pb.TritonError("below 0", pb.TritonError.INVALID_ARG))
        return pb.InferenceResponse([pb.Tensor("Y", values + 1)])
"""
SPELL = """
import triton_python_backend_utils as pb

class TritonPythonModel:
    def execute(self, requests):
        for request in requests:
            sender = request.get_response_sender()
            for row in request.inputs()[0].as_numpy().reshape(-1, 1):
                sender.send(pb.InferenceResponse([pb.Tensor("Y", row)]))
            sender.send(flags=pb.TRITONSERVER_RESPONSE_COMPLETE_FINAL)
"""
CALLERS = ("forward", "giveUp", "collect", "shout", "driveSequence", "callTwice", "CallLater")
OURS = {
    **{name: Model("calls", name) for name in CALLERS},
    "Flood": Model("calls", "Flood", DECOUPLED),
    "persist": Model("calls", "persist"),
    "fanOut": Model("calls", "fanOut"),
    "dawdle": Model("calls", "dawdle"),
    "Keeper": Model("calls", "Keeper"),
    "ping": Model("calls", "forward", parameters={"callee": "pong"}),
    "pong": Model("calls", "forward", parameters={"callee": "ping"}),
    "worker": Model("calls", "work"),
    "left": Model("calls", "work", FOUR, {"factor": 3}),
    "right": Model("calls", "work", FOUR, {"factor": 5}),
    "versions": Model("calls", "work", "version_policy { all {} }", files={"3/keep": ""}),
    "spell": Model("calls", "Spell", DECOUPLED),
    "accumulate": Model("calls", "accumulate", "sequence_batching {}"),
    "threeStages": Model("calls", "threeStages", FOUR),
}
OTHERS = {
    "python": Model(config=f'backend: "python" {WORDS}', files={"1/model.py": ADD_ONE}),
    "python_spell": Model(
        config=f'backend: "python" {TENSORS} {DECOUPLED}', files={"1/model.py": SPELL}
    ),
    "ensemble": Model(config=TENSORS + ENSEMBLE),
}
UNAVAILABLE, CANCELLED = 4, 7


@pytest.fixture(scope="module")
def served(mover):
    with serve(OURS | OTHERS, mover=mover) as served:
        yield served


@pytest.fixture(scope="module")
def oldest():
    with serve(OURS, OLDEST) as served:
        yield served


def call(served, callee, *x, through="forward", request_id="", **parameters):
    parameters["callee"] = callee
    return served.grpc.infer(through, ints(*x), parameters=parameters, request_id=request_id)


@pytest.mark.parametrize(
    ("callee", "y"), [("worker", [2, 4]), ("python", [2, 3]), ("ensemble", [3, 5])]
)
def test_any_kind_of_model_can_be_called(served, callee, y):
    assert call(served, callee, 1, 2)["Y"].tolist() == y
    assert call(served, callee)["Y"].tolist() == []


def test_strings_go_to_a_python_model_and_back(served):
    y = call(served, "python", through="shout")["Y"]
    assert y.astype(np.uint8).tobytes() == "|A\0B|STRAßE|".encode()


@in_process("tensors are copied")
def test_inputs_are_not_copied(served):
    seen = call(served, "worker", *range(1000)).parameters
    assert int(seen["address"]) == seen["lent"]


def test_a_version_can_be_chosen(served):
    assert call(served, "versions", 1)["Y"] == 6
    assert call(served, "versions", 1, callee_version=1)["Y"] == 2
    with refused('model "versions": .*version 2', "NOT_FOUND"):
        call(served, "versions", 1, callee_version=2)


def test_outputs_can_be_chosen(served):
    assert call(served, "worker", 4).parameters["tensors"] == 2
    result = call(served, "worker", 4, only="COPY")
    assert (result["Y"], result.parameters["tensors"]) == (4, 1)


def test_parameters_and_the_id_go_down_and_come_back(served):
    seen = call(served, "worker", 1, request_id="event 7", s="a b", i=-3, b=True, d=0.25).parameters
    assert [seen[f"saw_{key}"] for key in "sibd"] == ["0:a b", "1:-3", "2:true", "3:0.25"]
    assert seen["id"] == "event 7"


def test_a_call_with_a_higher_priority_overtakes(served, wire, tmp_path):
    config = "max_batch_size: 0 dynamic_batching { priority_levels: 2 default_priority_level: 2 }"
    served.load("ranked", Model("calls", "work", config))
    served.load("many", Model("calls", "forward", "instance_group { count: 8 kind: KIND_CPU }"))
    holder, urgent = Gate(tmp_path), Gate(tmp_path)
    held = wire.start("ranked", [1], **holder.parameters)
    holder.wait_until_reached()

    def pending(count):
        name = "nv_inference_pending_request_count"
        wait_for(lambda: metric(served, name, model="ranked") == count, f"{count} queued")

    # Triton readies a few batches ahead, and only what is still queued can be overtaken.
    plain = [wire.start("many", [1], callee="ranked") for _ in range(6)]
    pending(6)
    first = wire.start("many", [1], callee="ranked", rank=1, **urgent.parameters)
    pending(7)
    holder.open()
    urgent.wait_until_reached()
    assert metric(served, "nv_inference_pending_request_count", model="ranked") > 0
    urgent.open()
    assert [y_of(each.result()) for each in (held, first, *plain)] == [[2]] * 8


@pytest.mark.parametrize("sequence_id", ["", "run 12"], ids=["integer", "string"])
def test_a_sequence_model_can_be_called(served, sequence_id):
    result = call(served, "accumulate", 1, 2, 3, through="driveSequence", request_id=sequence_id)
    assert result["Y"].tolist() == [1, 3, 6]


@pytest.mark.parametrize(
    ("number", "code"),
    [(1, "INTERNAL"), (2, "NOT_FOUND"), (3, "INVALID_ARGUMENT"), (4, "UNAVAILABLE")],
)
def test_an_error_keeps_its_code_and_names_the_callee(served, number, code):
    with refused('model "worker": as asked', code):
        call(served, "worker", 1, fail=number)


def test_errors_of_python_and_ensemble_callees_keep_their_code(served):
    with refused('model "python": below 0', "INVALID_ARGUMENT"):
        call(served, "python", -1)
    with refused('model "ensemble": .*below 0', "INVALID_ARGUMENT"):
        call(served, "ensemble", -1)


@pytest.mark.parametrize("wrong", [{"as": "Z"}, {"only": "Z"}])
def test_a_tensor_that_the_callee_lacks_is_an_error(served, wrong):
    with refused('model "worker": .*Z', "INVALID_ARGUMENT"):
        call(served, "worker", 1, **wrong)


def test_a_missing_callee_is_an_error(served):
    with refused('model "nobody": ', "NOT_FOUND"):
        call(served, "nobody", 1)


def test_a_self_call_is_an_error(served):
    with refused('model "forward": a model cannot call itself'):
        call(served, "forward", 1)


def test_a_cycle_of_calls_is_an_error_and_blocks_nobody(served):
    for _ in range(2):
        with refused('"pong": model "ping": the call would wait for ever'):
            call(served, "", 1, through="ping")


@pytest.mark.parametrize("pipeline", ["callBack", "CallBackLater"])
def test_a_cycle_through_another_backend_is_an_error_too(served, pipeline):
    served.load(pipeline, Model("deaths", pipeline))
    with refused("would wait for ever"):
        call(served, pipeline, 1)


def test_a_callee_that_has_deferred_is_in_no_cycle(served, wire, tmp_path):
    served.load("patient", Model("deaths", "CallBackLater"))
    first, second = Gate(tmp_path), Gate(tmp_path)
    held = wire.start("forward", [1], callee="patient", stop=True, **first.parameters)
    first.wait_until_reached()
    back = wire.start("patient", [2], later=False, then="worker", **second.parameters)
    second.wait_until_reached()
    second.open()
    with pytest.raises(grpc.FutureTimeoutError):
        back.exception(timeout=0.3)
    first.open()
    assert (y_of(held.result()), y_of(back.result())) == ([1], [4])


def test_two_requests_that_wait_for_each_other_do_not_both_hang(served, wire, tmp_path):
    gates = {name: Gate(tmp_path) for name in ("east", "west")}
    for name in gates:
        served.load(name, Model("deaths", "callBack"))
    futures = [
        wire.start(name, [7], to=other, stop_there=True, **gates[name].parameters)
        for name, other in [("east", "west"), ("west", "east")]
    ]
    for step in (Gate.wait_until_reached, Gate.open):
        for gate in gates.values():
            step(gate)
    (error,) = filter(None, [future.exception() for future in futures])
    assert "would wait for ever" in error.details()


def test_a_call_back_to_a_model_with_a_free_instance_works(served):
    served.load("roomy", Model("calls", "forward", FOUR))
    served.load("back", Model("deaths", "callBack"))
    assert call(served, "back", 4, through="roomy", to="roomy", then="worker")["Y"] == 8


def test_a_slow_callee_times_out(served, gate):
    with refused('model "worker": timed out after 50000 microseconds', "UNAVAILABLE"):
        call(served, "worker", 1, limit_ms=50, deaf=True, **gate.parameters)
    gate.open()
    assert call(served, "worker", 1, limit_ms=60_000)["Y"] == 2


def test_a_timeout_cancels_the_callee(served, gate):
    # The callee must have started by then, or there is nothing to see.
    def timed_out_at_the_gate():
        with refused("timed out"):
            call(served, "worker", 1, limit_ms=200, **gate.parameters)
        return gate.reached()

    wait_for(timed_out_at_the_gate, "a call that times out in the callee")
    gate.wait_until_cancelled()


@pytest.mark.parametrize(("how", "code"), [("drop", -1), ("cancel", CANCELLED)])
def test_a_future_given_up_cancels_the_callee(served, gate, how, code):
    assert call(served, "worker", 1, through="giveUp", how=how, **gate.parameters)["Y"] == code
    gate.wait_until_cancelled()


@pytest.mark.parametrize("how", ["drop", "slice", "cancel", "keep"])
@in_process("tensors are copied")
def test_a_future_given_up_waits_until_the_inputs_are_free(served, wire, gate, how):
    call(served, "worker", 0)
    caller = "Keeper" if how == "keep" else "giveUp"
    future = wire.start(
        caller, [20, 22], request_id=how, callee="worker", how=how, deaf=True, **gate.parameters
    )
    served.logs(f"giving up {how}")
    assert metric(served, "worker_sum", model="worker") == 0
    assert not future.done()
    gate.open()
    future.result()
    assert metric(served, "worker_sum", model="worker") == 42


@pytest.mark.parametrize("caller", ["forward", "collect", "CallLater"])
def test_cancellation_passes_down(wire, gate, caller):
    future = wire.start(caller, [1], callee="left", **gate.parameters)
    gate.wait_until_reached()
    future.cancel()
    gate.wait_until_cancelled()


@pytest.mark.parametrize("limit_ms", [0, 60_000])
def test_calls_in_flight_have_no_thread_of_their_own(served, wire, gate, limit_ms):
    before = served.server.log().count("all calls are in flight")
    future = wire.start("fanOut", [2000], callee="worker", limit_ms=limit_ms, **gate.parameters)
    wait_for(lambda: served.server.log().count("all calls are in flight") > before, "the calls")
    gate.open()
    waiting, threads, total = y_of(future.result())
    assert (waiting, total) == (2000, 2000 * 4000)
    assert threads < 10


def test_timeouts_that_race_with_the_answer(wire):
    """The clients do not cancel: that race can crash 2.51's gRPC frontend, with any backend."""

    def client(number):
        for turn in range(30):
            x = [number, turn] * 2000
            caller = ("forward", "CallLater")[number % 2]
            future = wire.start(caller, x, callee="left", limit_ms=turn % 3)
            if future.exception() is None:
                assert y_of(future.result()) == [3 * value for value in x]
            else:
                assert "timed out" in future.exception().details()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(client, range(8)))


def test_a_deferred_caller_has_many_calls_in_flight(wire, tmp_path):
    gates = [Gate(tmp_path) for _ in range(4)]
    futures = [wire.start("CallLater", [i], **gate.parameters) for i, gate in enumerate(gates)]
    for gate in gates:
        gate.wait_until_reached()
    for gate in gates:
        gate.open()
    assert [y_of(future.result()) for future in futures] == [[0], [3], [6], [9]]


@pytest.mark.parametrize("callee", ["spell", "python_spell"])
@pytest.mark.parametrize("x", [[], [5], [5, 6, 7]], ids=len)
def test_a_streaming_callee_is_iterated(served, callee, x):
    result = call(served, callee, *x, through="collect")
    assert (result["Y"].tolist(), result.parameters) == (x, {})


def test_a_stream_that_always_has_a_response_still_times_out(served, gate):
    with refused("timed out after 200000 microseconds", "UNAVAILABLE"):
        served.grpc.infer("dawdle", ints(1), parameters={"limit_ms": 200, **gate.parameters})


def test_a_stream_that_always_has_a_response_still_sees_a_cancellation(served, wire, gate):
    future = wire.start("dawdle", [1], **gate.parameters)
    gate.wait_until_reached()
    future.cancel()
    wait_for(lambda: re.search(r"dawdle: .*the call was cancelled", served.server.log()), "its end")


def test_a_streaming_callees_error_comes_after_its_responses(served):
    result = call(served, "spell", 5, 6, through="collect", fail=1)
    assert result["Y"].tolist() == [5, 6]
    assert result.parameters["error"] == 'model "spell": as asked'


def test_a_stream_goes_on_after_an_error_in_its_middle(served):
    sent = [0, 1, 2, -1, 4, -1, -1, 7, 8, 9]
    assert call(served, "spell", *sent, through="persist")["Y"].tolist() == sent


def test_the_error_that_ends_a_stream_is_thrown_once(served, gate):
    assert call(served, "spell", 5, through="persist", fail=1)["Y"].tolist() == [5, -1]
    assert call(served, "absent", 5, through="persist")["Y"].tolist() == [-1]
    late = call(served, "worker", 5, through="persist", limit_ms=50, **gate.parameters)
    assert late["Y"].tolist() == [-1]


def test_a_cancelled_ensemble_of_a_stream_and_a_plain_model_is_released(gate):
    """Triton's ensemble loses count of its steps after any error, and then never unloads."""
    ensemble = ENSEMBLE.replace('"worker"', '"early"').replace('"python"', '"plain"')
    models = {
        "early": Model("streams", "Spell", DECOUPLED),
        "plain": Model("careless", "readsARadius"),
        "both": Model(config=TENSORS + ensemble),
    }
    with serve(models, args=["--exit-timeout-secs=10"]) as served:
        messages = Wire(served).open(request("both", [1, 2, 3], **gate.parameters))
        next(messages)
        gate.wait_until_reached()
        messages.cancel()
        time.sleep(1)  # the ensemble tells only its later steps, so nothing shows that it knows
        gate.open()
        wait_for(lambda: served.statistics("plain").inference_stats.fail.count, "a cancelled step")


@pytest.mark.parametrize("cancel", [False, True], ids=["break", "cancel"])
def test_leaving_a_stream_early_cancels_the_callee(served, gate, cancel):
    options = {"through": "collect", "most": 1, "cancel": cancel, **gate.parameters}
    result = call(served, "spell", 5, 6, **options)
    assert result["Y"].tolist() == [5]
    assert ("was cancelled" in result.parameters.get("error", "")) == cancel
    gate.wait_until_cancelled()


def test_infer_takes_one_response_from_a_streaming_callee(served):
    assert call(served, "spell", 5)["Y"] == 5
    with refused("sent several responses; call a streaming model with stream"):
        call(served, "spell", 5, 6)
    with refused("sent no response"):
        call(served, "spell")


def test_a_response_with_no_outputs_is_a_result(served):
    with refused('there is no tensor "Y" here'):
        call(served, "python", 0)


def test_models_load_and_unload_and_a_result_outlives_its_callee(served):
    Model("calls", "work").write(served.repository / "managed", served.mover)
    served.load("manager", Model("calls", "Manager", parameters={"callee": "managed"}))
    assert served.grpc.infer("manager", ints()).parameters["ready"]
    served.grpc.infer("manager", ints(), parameters={"unload": True})
    served.logs("successfully unloaded 'managed'")
    result = served.grpc.infer("manager", ints())
    assert (result["Y"].tolist(), result.parameters["ready"]) == ([2, 4, 6], False)


def test_three_stages_with_two_calls_in_flight_serve_16_clients(served, tmp_path):
    def client(number):
        for turn in range(5):
            x = np.random.default_rng([number, turn]).integers(0, 1000, 1 + 50 * number, np.int32)
            meeting = {"meeting": str(tmp_path / f"{number}.{turn}.")}
            y = served.grpc.infer("threeStages", {"X": x}, parameters=meeting)["Y"]
            assert y.tolist() == [*(2 * 3 * x + 1), *(2 * 5 * x + 1)]

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(client, range(16)))
    assert len(list(tmp_path.iterdir())) == 16 * 5 * 2


def test_a_shutdown_lets_a_call_finish_and_refuses_the_next(gate):
    models = {name: OURS[name] for name in ("forward", "callTwice", "left")}
    with serve(models) as served, contextlib.closing(Wire(served)) as wire:
        other = Gate(gate.folder)
        once = wire.start("forward", [1], callee="left", **gate.parameters)
        twice = wire.start("callTwice", [1], callee="left", **other.parameters)
        gate.wait_until_reached()
        other.wait_until_reached()
        os.kill(served.server.pid, signal.SIGTERM)
        served.logs("unloading models")
        gate.open()
        other.open()
        assert y_of(once.result()) == [3]
        assert twice.exception().code().name == "UNAVAILABLE"
        assert 'model "left": the server takes no calls' in twice.exception().details()


@pytest.mark.parametrize("version", [NEWEST, OLDEST])
def test_a_call_while_the_server_starts_fails_the_load(version):
    early = Model("calls", "Manager", parameters={"callee": "worker", "load": False})
    with (
        pytest.raises(ServerError, match="the server takes no calls while it starts"),
        serve({"worker": OURS["worker"], "early": early}, version),
    ):
        pass


def test_a_call_is_traced_as_a_child_of_its_request(tmp_path):
    file = tmp_path / "trace.json"
    settings = [f"triton,file={file}", "rate=1", "level=TIMESTAMPS"]
    models = {name: OURS[name] for name in ("forward", "CallLater", "left")}
    with serve(models, args=[f"--trace-config={each}" for each in settings]) as served:
        call(served, "left", 1)
        call(served, "left", 1, through="CallLater")
        with refused("Z"):
            call(served, "left", 1, only="Z")
    traces = {each["id"]: each for each in json.loads(file.read_text()) if "model_name" in each}
    parents = [traces[each["parent_id"]] for each in traces.values() if "parent_id" in each]
    assert sorted(each["model_name"] for each in parents) == ["CallLater", "forward"]


class Collector(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


def test_the_trace_context_is_the_clients():
    trace_id = "0123456789abcdef0123456789abcdef"
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{collector.server_port}/v1/traces"
        settings = ["mode=opentelemetry", f"opentelemetry,url={url}", "rate=1", "level=TIMESTAMPS"]
        args = [f"--trace-config={each}" for each in settings]
        models = {"traced": Model("calls", "describeTrace")}
        with serve(models, args=args) as served, contextlib.closing(Wire(served)) as wire:
            header = ("traceparent", f"00-{trace_id}-0123456789abcdef-01")
            response = wire.start("traced", [1], metadata=[header]).result()
        collector.shutdown()
    assert trace_id in json.loads(response.parameters["context"].string_param)["traceparent"]


def test_calls_work_on_the_oldest_server(oldest):
    assert call(oldest, "worker", 1, 2)["Y"].tolist() == [2, 4]
    assert call(oldest, "spell", 5, 6, through="collect")["Y"].tolist() == [5, 6]
    assert call(oldest, "accumulate", 1, 2, through="driveSequence")["Y"].tolist() == [1, 3]
    with refused('model "worker": as asked', "INVALID_ARGUMENT"):
        call(oldest, "worker", 1, fail=3)
    with refused('model "nobody"'):
        call(oldest, "nobody", 1)
    with refused("cannot call itself"):
        call(oldest, "forward", 1)


def test_a_server_that_cannot_cancel_still_times_out(oldest, gate):
    result = call(
        oldest, "worker", 20, 22, through="giveUp", how="wait", limit_ms=50, **gate.parameters
    )
    assert result["Y"] == UNAVAILABLE
    gate.open()
    # The caller has spoilt its vector by now, so the callee must have had a copy.
    wait_for(lambda: metric(oldest, "worker_sum", model="worker") == 42, "the callee's sum")
