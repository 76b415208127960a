"""Each sequence has its own state, from its start to its end or its expiry."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.runtime.gates import Gate
from tests.runtime.scraping import metric
from tests.runtime.serving import DECOUPLED, OLDEST, Model, refused, serve, wait_for
from tests.runtime.wire import event_of, request, y_of

STRATEGIES = {"direct": "direct {}", "oldest": "oldest { max_candidate_sequences: 4 }"}
FULL_BATCHES = {
    "direct": "direct { max_queue_delay_microseconds: 60000000 minimum_slot_utilization: 1 }",
    "oldest": "oldest { max_candidate_sequences: 4 max_queue_delay_microseconds: 60000000 }",
}
CONTROLS = """
control_input { name: "START" control { kind: CONTROL_SEQUENCE_START int32_false_true: [0, 1] } }
control_input { name: "READY" control { kind: CONTROL_SEQUENCE_READY int32_false_true: [0, 1] } }
control_input { name: "ID" control { kind: CONTROL_SEQUENCE_CORRID data_type: TYPE_UINT64 } }
"""
WARMUP = """
model_warmup { name: "zeros" batch_size: 2 count: 3
               inputs { key: "X" value { data_type: TYPE_INT32 dims: [1] zero_data: true } } }
"""


def model(pipeline, batching, extra="", idle_ms=60_000, batch=4, **parameters):
    idle = f"max_sequence_idle_microseconds: {idle_ms * 1000}"
    config = f"max_batch_size: {batch} sequence_batching {{ {idle} {batching} }} {extra}"
    return Model("sequences", pipeline, config, parameters)


def models_for(name):
    strategy = STRATEGIES[name]
    return {
        name: model("sum", strategy),
        f"{name}_two": model("sum", strategy, "instance_group { count: 2 kind: KIND_CPU }"),
        f"{name}_stream": model("SumStream", strategy, DECOUPLED),
        f"{name}_together": model("SumTogether", FULL_BATCHES[name]),
        f"{name}_brief": model("sum", strategy, idle_ms=50),
        f"{name}_bounded": model("sum", strategy, max_sequences=2),
    }


MODELS = models_for("direct") | models_for("oldest")


@pytest.fixture(scope="module")
def served(mover):
    with serve(MODELS, mover=mover) as served:
        yield served


@pytest.fixture(params=STRATEGIES)
def batcher(request):
    return request.param


def step(served, name, sequence_id, value, protocol="grpc", **options):
    x = {"X": np.array([[value]], np.int32)}
    return served.client(protocol).infer(name, x, sequence_id=sequence_id, **options)


def total(*arguments, **options):
    return step(*arguments, **options)["Y"][0, 0]


def live(served, name):
    return metric(served, "live_states", model=name)


@pytest.mark.parametrize("sequence_id", [7, 2**63 - 1, "run 12/é"])
def test_state_lasts_from_start_to_end(served, batcher, protocol, sequence_id):
    first = step(served, batcher, sequence_id, 1, protocol, start=True)
    middle = step(served, batcher, sequence_id, 10, protocol)
    assert live(served, batcher) == 1
    last = step(served, batcher, sequence_id, 100, protocol, end=True)
    assert live(served, batcher) == 0

    results = (first, middle, last)
    assert [result["Y"][0, :2].tolist() for result in results] == [[1, 1], [11, 2], [111, 3]]
    named = {"id" if isinstance(sequence_id, str) else "number": str(sequence_id)}
    assert [result.parameters for result in results] == [
        {**named, "start": start, "end": end}
        for start, end in [(True, False), (False, False), (False, True)]
    ]


def test_a_number_and_its_digits_are_different_sequences(served, batcher):
    step(served, batcher, 7, 1, start=True)
    step(served, batcher, "7", 20, start=True)
    assert total(served, batcher, 7, 1, end=True) == 2
    assert total(served, batcher, "7", 20, end=True) == 40


def test_a_new_start_resets_the_state(served, batcher):
    step(served, batcher, 1, 5, start=True)
    assert total(served, batcher, 1, 2, start=True) == 2
    assert live(served, batcher) == 1
    assert total(served, batcher, 1, 2, end=True) == 4
    assert total(served, batcher, 1, 3, start=True, end=True) == 3
    assert live(served, batcher) == 0


def test_a_failed_step_runs_once_and_keeps_the_state(served, batcher):
    step(served, batcher, 1, 1, start=True)
    with refused("as asked"):
        step(served, batcher, 1, 10, parameters={"fail": 1})
    assert total(served, batcher, 1, 100) == 111
    with refused("as asked"):
        step(served, batcher, 1, 0, end=True, parameters={"fail": 1})
    assert live(served, batcher) == 0


def test_more_sequences_than_slots_do_not_mix(served, batcher):
    def client(number):
        sums = [
            total(served, f"{batcher}_two", number, number, start=i == 0, end=i == 9)
            for i in range(10)
        ]
        assert sums == [number * (i + 1) for i in range(10)]

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(client, range(1, 25)))
    assert live(served, f"{batcher}_two") == 0


def check_fillers(served, name, pipeline, controls="", extra=""):
    """With the two lower slots idle, the direct batcher pads each step with two fillers."""
    served.load(name, model(pipeline, f"direct {{}} {controls}", extra))
    steps = [(1, "start"), (2, "start"), (3, "start"), (3, ""), (3, "end"), (2, "end"), (1, "end")]
    for sequence_id, flag in steps:
        x = {"X": np.array([[1]], np.int32)}
        [result] = served.grpc.stream(
            name, x, None, None, sequence_id, flag == "start", flag == "end"
        )
        assert result["Y"][0, 2] == 1
    assert metric(served, "steps_total", model=name) == len(steps)
    wait_for(lambda: served.statistics(name).inference_count == len(steps), "the statistics")
    assert served.statistics(name).inference_stats.fail.count == 0


@pytest.mark.parametrize(
    ("pipeline", "controls", "extra"),
    [("sum", "", ""), ("SumTogether", CONTROLS, ""), ("SumStream", "", DECOUPLED)],
    ids=["plain", "batch_with_controls", "stream"],
)
def test_fillers_never_reach_the_pipeline(served, pipeline, controls, extra):
    check_fillers(served, f"padded_{pipeline}", pipeline, controls, extra)


def test_run_batch_sees_many_sequences_each_with_its_own_state(wire, batcher):
    ids = [1, 2, "a", "b"]
    for turn, flag in enumerate(["sequence_start", "sequence_end"], 1):
        futures = [
            wire.start(f"{batcher}_together", [[10 * i]], sequence_id=each, **{flag: True})
            for i, each in enumerate(ids)
        ]
        answers = [y_of(future.result()) for future in futures]
        assert answers == [[10 * i * turn, turn, 4] for i in range(4)]


def test_a_stream_keeps_its_state_between_responses_and_requests(wire, batcher):
    name = f"{batcher}_stream"
    first = wire.events(name, [[1, 2]], sequence_id=5, sequence_start=True)
    last = wire.events(name, [[3, 4]], sequence_id=5, sequence_end=True)
    assert [event.y and event.y[0] for event in first + last] == [1, 3, None, 6, 10, None]
    assert [event.final for event in first + last] == [False, False, True] * 2


def test_an_idle_sequence_loses_its_state(served, batcher):
    name = f"{batcher}_brief"
    assert total(served, name, 1, 5, start=True) == 5
    wait_for(lambda: live(served, name) == 0, "the state to expire")
    with refused("START"):
        step(served, name, 1, 5)
    assert total(served, name, 1, 2, start=True, end=True) == 2


def test_the_idle_time_counts_from_when_a_step_arrives(served, wire, gate, batcher):
    name = f"{batcher}_brief"
    slow = wire.start(name, [[1]], sequence_id=1, sequence_start=True, **gate.parameters)
    gate.wait_until_reached()
    time.sleep(0.5)  # ten times the idle time
    gate.open()
    slow.result()
    with refused("START"):
        step(served, name, 1, 5)


def test_an_idle_sequence_expires_on_a_busy_instance_too(served, batcher):
    name = f"{batcher}_brief"
    step(served, name, 1, 5, start=True)

    def expired():
        step(served, name, 2, 5, start=True, end=True)
        return live(served, name) == 0

    wait_for(expired, "the state to expire")


def test_a_sequence_does_not_expire_while_it_waits_behind_slow_neighbours(served, wire, tmp_path):
    served.load("crowded", model("sum", STRATEGIES["oldest"], idle_ms=1000, batch=1))
    gates = [Gate(tmp_path) for _ in range(3)]
    # The neighbours do not end, or they would share a slot and let the last request through.
    messages = wire.open(
        request("crowded", [[1]], sequence_id=1, sequence_start=True, **gates[0].parameters),
        request("crowded", [[0]], sequence_id=2, sequence_start=True, **gates[1].parameters),
        request("crowded", [[0]], sequence_id=3, sequence_start=True, **gates[2].parameters),
        request("crowded", [[10]], sequence_id=1, sequence_end=True),
    )
    # The passing of time is what is tested. A slower machine only makes the wait longer.
    for gate, seconds in zip(gates, [0.3, 0, 2], strict=True):
        gate.wait_until_reached()
        time.sleep(seconds)
        gate.open()
    assert sorted(event_of(message).y or [] for message in messages)[-1] == [11, 2, 1]


def test_a_deferred_step_holds_its_state_past_the_idle_time(served, wire, gate):
    served.load("patient", model("SumLater", STRATEGIES["oldest"], idle_ms=500))
    messages = wire.open(
        request("patient", [[1]], sequence_id=1, sequence_start=True, **gate.parameters),
        request("patient", [[10]], sequence_id=1, sequence_end=True),
    )
    gate.wait_until_reached()
    # A later sequence expires meanwhile, so this one's time has run out too.
    step(served, "patient", 2, 0, start=True)
    wait_for(lambda: live(served, "patient") == 1, "the other state to expire")
    gate.open()
    assert [event_of(message).y for message in messages] == [[1, 1, 1], [11, 2, 1]]


def test_only_the_direct_batcher_lets_deferred_steps_overlap(served, wire, gate, batcher):
    name = f"{batcher}_later"
    served.load(name, model("SumLater", STRATEGIES[batcher]))
    first = wire.start(name, [[1]], sequence_id=1, sequence_start=True, **gate.parameters)
    gate.wait_until_reached()
    second = wire.start(name, [[10]], sequence_id=1, sequence_end=True)
    if batcher == "direct":
        second.result()
    step(served, name, 2, 0, start=True, end=True)
    assert second.done() == (batcher == "direct")
    gate.open()
    assert [y_of(each.result())[0] for each in (first, second)] == [1, 11]


def test_max_sequences_bounds_the_live_states(served, batcher):
    name = f"{batcher}_bounded"
    step(served, name, 1, 1, start=True)
    step(served, name, 2, 1, start=True)
    with refused("2 live sequences; end some, or raise the parameter max_sequences", "UNAVAILABLE"):
        step(served, name, 3, 1, start=True)
    with refused("sequence 3 has ended, expired or never started", "INVALID_ARGUMENT"):
        step(served, name, 3, 1, end=True)
    assert total(served, name, 2, 7, start=True) == 7
    step(served, name, 1, 1, end=True)
    assert total(served, name, 3, 4, start=True, end=True) == 4
    step(served, name, 2, 1, end=True)


def test_an_unload_drops_the_states(served):
    served.load("leaving", model("sum", "", idle_ms=300))
    step(served, "leaving", 1, 1, start=True)
    served.grpc.triton.unload_model("leaving")
    served.logs("successfully unloaded 'leaving'")
    assert live(served, "leaving") == 0


def test_a_model_with_no_sequences_says_what_to_configure(served):
    served.load("plain", Model("sequences", "sum", "max_batch_size: 1"))
    with refused("in no sequence; add sequence_batching"):
        step(served, "plain", 0, 1)


@pytest.mark.parametrize(("pipeline", "extra"), [("sum", ""), ("SumStream", DECOUPLED)])
def test_each_warm_up_sample_runs_as_a_sequence_of_one_step(served, batcher, pipeline, extra):
    name = f"warm_{batcher}_{pipeline}"
    served.load(name, model(pipeline, STRATEGIES[batcher], WARMUP + extra))
    assert metric(served, "steps_total", model=name) == 2 * 3
    assert live(served, name) == 0


def test_sequences_work_on_the_oldest_server():
    with serve({name: MODELS[name] for name in STRATEGIES}, OLDEST) as served:
        for name in STRATEGIES:
            for sequence_id in (7, "seven"):
                step(served, name, sequence_id, 1, start=True)
                assert total(served, name, sequence_id, 2, end=True) == 3
        check_fillers(served, "padded", "sum")
        served.load("warm", model("sum", "", WARMUP))
        assert metric(served, "steps_total", model="warm") == 2 * 3
