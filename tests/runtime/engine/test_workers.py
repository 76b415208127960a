"""A deferred request's worker never sees another client's request, or a pipeline that has gone."""

from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

import numpy as np
import pytest

from tests.runtime.gates import Gate
from tests.runtime.serving import Model, in_process, refused, serve, wait_for

PAIRS = "max_batch_size: 2 dynamic_batching { max_queue_delay_microseconds: 50000000 }"
MODELS = {
    **{name: Model("workers", name) for name in ("Worker", "Catcher", "Misnamed", "copyTable")},
    "pairs": Model("workers", "BatchedWorker", PAIRS),
}


@pytest.fixture(scope="module")
def served():
    with serve(MODELS) as served:
        yield served


@pytest.fixture
def send(served):
    with ThreadPoolExecutor(4) as pool:

        def send(model, x, **parameters):
            return pool.submit(served.grpc.infer, model, {"X": x}, parameters=parameters)

        yield send


@pytest.mark.parametrize("how", ["answer", "stranger"])
def test_request_is_never_the_next_clients(send, gate, tmp_path, how):
    first = send("Worker", [1], how=how, secret=111, **gate.parameters)
    gate.wait_until_reached()
    held = Gate(tmp_path)
    second = send("Worker", [2], secret=222, **held.parameters)
    held.wait_until_reached()
    gate.open()
    if how == "answer":
        assert first.result()["Y"] == 111
    else:
        with refused("in other threads the handle's request"):
            first.result()
    held.open()
    assert second.result()["Y"] == 0


def test_failing_a_handle_leaves_its_running_answer_its_inputs(served, send, gate):
    first = send("Worker", [4141], how="watchdog", **gate.parameters)
    gate.wait_until_reached()
    assert send("Worker", [4242]).result()["Y"] == 0
    gate.open()
    with refused("too slow"):
        first.result()
    served.logs("the worker still reads 4141")


def test_removing_an_instance_waits_for_its_deferred_requests(served, send, gate):
    def with_group(name):
        return Model(
            "workers",
            "Worker",
            f'instance_group {{ name: "{name}" kind: KIND_CPU count: 1 host_policy: "{name}" }}',
        )

    served.load("resized", with_group("old"))
    pending = send("resized", [1], how="answer", secret=5, **gate.parameters)
    gate.wait_until_reached()
    with ThreadPoolExecutor(1) as loader:
        loading = loader.submit(served.load, "resized", with_group("new"))
        # Nothing shows that the old instance is waiting, so give it time not to.
        wait([loading], timeout=1)
        assert "old_0 is finalized" not in served.server.log()
        gate.open()
        assert pending.result()["Y"] == 5
        loading.result()
    served.logs("old_0 is finalized")
    log = served.server.log()
    assert log.index("answering on old_0") < log.index("old_0 is finalized")
    assert served.grpc.config("resized").instance_group[0].name == "new"


@pytest.mark.parametrize("how", ["finish", "fail", "drop"])
@pytest.mark.parametrize("model", ["Early", "EarlyInBatch"])
def test_a_handle_answers_while_the_call_goes_on(served, gate, protocol, model, how):
    """The call cannot return before the gate opens, which is after the answer."""
    served.load(name := f"{model}_{how}_{protocol}", Model("workers", model))
    x = np.arange(7, 300_007, dtype=np.int32)
    call = partial(served.client(protocol).infer, name, {"X": x})
    if how == "fail":
        with refused("refused early"):
            call(parameters={"how": how, **gate.parameters})
    else:
        assert (call(parameters={"how": how, **gate.parameters})["Y"] == x).all()
    gate.open()
    served.logs(f"{name}: {how} went on with 7 and 300006, {gate.parameters['opened']}")
    served.logs(f"{name}: the pipeline failed after its request had ended: too late to {how}")


def test_one_bad_deferred_request_of_a_batch_fails_alone(served, send):
    for _ in range(2):
        good, bad = send("pairs", [[3]]), send("pairs", [[-3]])
        assert good.result()["Y"] == 3
        with refused("negative"):
            bad.result()
    wait_for(lambda: served.statistics("pairs").inference_stats.success.count == 2, "statistics")
    wait_for(lambda: served.statistics("pairs").execution_count == 2, "batch statistics")


@in_process("a fatal error brings a new worker")
def test_an_error_caught_by_its_base_class_keeps_its_meaning(served):
    with refused("bad hit", "INVALID_ARGUMENT"):
        served.grpc.infer("Catcher", {"X": [0]})
    with refused("no detector", "INTERNAL"):
        served.grpc.infer("Catcher", {"X": [1]})
    with refused("out of service", "UNAVAILABLE"):
        served.grpc.infer("Catcher", {"X": [0]})


def test_a_helper_named_run_batch_is_pointed_out(served):
    with refused("runBatch has other arguments; rename it"):
        served.grpc.infer("Misnamed", {"X": [0]})


def test_assign_does_not_reshape_an_array_of_the_same_rank(served):
    result = served.grpc.infer("copyTable", {"X": np.ones((3, 4), np.int32)})
    assert result.parameters == {"largest": str(2**64 - 1), "signed": 2**63 - 1}
    with refused(r"shape \[4,3\] does not fit shape \[-1,4\]"):
        served.grpc.infer("copyTable", {"X": np.ones((4, 3), np.int32)})
