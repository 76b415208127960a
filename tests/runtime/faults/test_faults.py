"""Fails each Triton call and each allocation of the runtime in turn, in a real server.

Every round loads a new model, so that the paths of a first request are reached, and unloads it,
so that what is left can be counted.
"""

import dataclasses
import itertools
import os
import re
import shutil
from collections.abc import Callable

import pytest
from tritonclient.utils import InferenceServerException

from tests.runtime import building
from tests.runtime.faults import workloads
from tests.runtime.faults.board import Board, Fault
from tests.runtime.faults.workloads import DECOUPLED, SEQUENCES, failed, refused_by_pipeline
from tests.runtime.serving import serve, wait_for

# TSan reads the server's memory map at each load, and that map grows with each.
SHARES_A_SERVER = building.SANITIZER != "thread"

# Each client checks that no answer is wrong, and tells whether all came as they do with no fault.


def right(answer, expected):
    assert failed(answer) or answer == expected
    return not failed(answer)


def refused(answer):
    assert failed(answer)
    return refused_by_pipeline(answer)


def numbers(triton, name):
    return right(workloads.ask(triton, name, [1, 2], parameters={"key": "value"}), [2, 4])


def negative(triton, name):
    return refused(workloads.ask(triton, name, [1, -2], parameters={"key": "value"}))


def malformed(triton, name):
    answer = workloads.ask(triton, name, workloads.overlong_prefix())
    assert failed(answer)
    return "length prefix" in answer.message()


def words(triton, name):
    given = [b"", b"longer than a short string"]
    return right(workloads.ask(triton, name, given), [2 * word for word in given])


def good_batch(triton, name):
    answers = workloads.ask_together(triton, name, [[[1, 2]], [[3, 4]], [[5, 6]]])
    return all([*map(right, answers, [[[2, 4]], [[6, 8]], [[10, 12]]])])


def spoilt_batch(triton, name):
    first, bad, last = workloads.ask_together(triton, name, [[[1, 2]], [[3, -4]], [[5, 6]]])
    return all([right(first, [[2, 4]]), refused(bad), right(last, [[10, 12]])])


def stream(triton, name):
    *body, last = workloads.ask_stream(triton, name, [1, 2, 3])
    assert body == [[2], [4], [6]][: len(body)]
    assert failed(last) or [*body, last] == [[2], [4], [6]]
    return not failed(last)


def broken_stream(triton, name):
    *body, last = workloads.ask_stream(triton, name, [1, -2])
    assert body in ([], [[2]])
    return refused(last) and body == [[2]]


def sequence(triton, name, sequence_id=7):
    totals = {0}  # a step that failed may or may not have counted
    for value, start, end in [(1, True, False), (10, False, False), (100, False, True)]:
        answer = workloads.ask(
            triton, name, [value], sequence_id=sequence_id, sequence_start=start, sequence_end=end
        )
        counted = {total + 2 * value for total in totals}
        if failed(answer):
            totals |= counted
        else:
            assert answer[0] in counted
            totals = {answer[0]}
    return totals == {222}


def named_sequence(triton, name):
    return sequence(triton, name, "a name that is longer than a short string")


@dataclasses.dataclass(frozen=True)
class Scenario:
    pipeline: str
    client: Callable
    config: str = ""
    dumps: bool = False


FULL_BATCHES = workloads.batching(3, wait_microseconds=60_000_000)
IMPLICIT_STATE = """oldest { max_candidate_sequences: 64 }
  state { input_name: "TOTAL" output_name: "NEXT_TOTAL" data_type: TYPE_INT32 dims: 1 }
  control_input { name: "ID" control { kind: CONTROL_SEQUENCE_CORRID data_type: TYPE_UINT64 } }
  max_sequence_idle_microseconds: 60000000"""
SCENARIOS = {
    "plain": Scenario("plain", numbers),
    "bytes": Scenario("words", words),
    "malformed": Scenario("words", malformed),
    "joined": Scenario("joined", good_batch, FULL_BATCHES),
    "joined_rerun": Scenario("joined", spoilt_batch, FULL_BATCHES),
    "run_batch_rerun": Scenario("Together", spoilt_batch, FULL_BATCHES),
    "stream": Scenario("Stream", stream, DECOUPLED),
    "broken_stream": Scenario("Stream", broken_stream, DECOUPLED),
    "deferred": Scenario("Later", numbers),
    "sequence": Scenario("sum", sequence, SEQUENCES),
    "named_sequence": Scenario("sum", named_sequence, SEQUENCES),
    "implicit_state": Scenario("carry", sequence, f"sequence_batching {{ {IMPLICIT_STATE} }}"),
    "iterative": Scenario(
        "iterate", stream, DECOUPLED + " sequence_batching { iterative_sequence: true }"
    ),
    "call": Scenario("call", numbers),
    "refused_call": Scenario("call", negative),
    "call_stream": Scenario("callStream", numbers),
    "call_sequence": Scenario("callSequence", numbers),
    "control": Scenario("control", numbers),
    "services": Scenario("Services", numbers),
    "dump": Scenario("plain", negative, dumps=True),
}
# Between them they have every part that a load makes. Each has one instance, because Triton can
# crash when it destroys an instance that has only just started, as it does when another fails.
LOADS = {
    "services": Scenario("Services", numbers, dumps=True),
    **{name: SCENARIOS[name] for name in ["deferred", "implicit_state", "iterative"]},
}
CALLEES = {
    "plain": workloads.model("workloads", "plain"),
    "services": workloads.model("workloads", "Services"),
    "stream": workloads.model("workloads", "Stream", DECOUPLED),
    "sequence": workloads.model("workloads", "sum", SEQUENCES),
}


class Rig:
    def __init__(self, served, board, folder):
        self.served, self.board, self.folder = served, board, folder
        self.triton = served.grpc.triton
        self.names = (f"model_{number:05}" for number in itertools.count())
        self.failed_calls = set()
        self.rounds = {}
        # Metric series outlive their model. The first also makes what all of them share.
        for _ in range(2):
            self.lasting = board.allocations
            self.undisturbed_round(SCENARIOS["services"], next(self.names))
        self.kept_for_metrics = board.allocations - self.lasting
        self.start_afresh()
        # Made once in a process, so this is the only chance to fail it.
        allocator = "TRITONSERVER_ResponseAllocatorNew"
        self.play(self.request_round, SCENARIOS["call"], Fault.CALL, 0, allocator)

    def start_afresh(self):
        """Forgets what a test left, so that the next is judged by itself."""
        self.board.disarm()
        for model in self.triton.get_model_repository_index().models:
            if model.name not in CALLEES and model.state == "READY":
                self.triton.unload_model(model.name)
        wait_for(lambda: self.board.models == 0, "the models to unload")
        self.board.epoch += 1
        self.board.requests, self.board.handles, self.board.breach = 0, 0, b""
        self.lasting = self.board.allocations

    def load(self, scenario, name):
        dumps = {"dump_failed_requests": self.folder / "dumps" / name} if scenario.dumps else {}
        model = workloads.model("interposed", scenario.pipeline, scenario.config, **dumps)
        self.served.load(name, model)

    def works(self, scenario, name):
        undisturbed = scenario.client(self.triton, name)
        self.board.reaches(requests=0, entered=0)
        return undisturbed

    def unload(self, name):
        self.triton.unload_model(name)
        self.board.reaches(models=0)

    def nothing_is_left(self, seconds=30):
        self.board.reaches(seconds, entered=0, requests=0, handles=0, allocations=self.lasting)

    def undisturbed_round(self, scenario, name):
        self.load(scenario, name)
        assert self.works(scenario, name)
        self.unload(name)

    def request_round(self, scenario, name, fault):
        self.load(scenario, name)
        self.board.fault = fault
        assert self.works(scenario, name) or self.board.fired
        self.board.disarm()
        assert self.works(scenario, name), "the next request failed too"
        self.unload(name)

    def load_round(self, scenario, name, fault):
        self.board.fault = fault
        try:
            self.load(scenario, name)
        except InferenceServerException:
            if not self.board.fired:
                raise
            self.board.reaches(models=0)
        else:
            self.board.disarm()
            assert self.works(scenario, name), "it loaded, but does not work"
            self.board.fault = fault
            self.unload(name)
        self.board.disarm()

    def play(self, play_round, scenario, fault, step, function=""):
        # Triton never forgets a name, and slows down with each. Only metric series need new ones.
        name = next(self.names) if scenario.pipeline == "Services" else "again"
        self.board.arm(Fault.NONE, step, function)
        play_round(scenario, name, fault)
        if scenario.pipeline == "Services":
            self.undisturbed_round(scenario, name)  # makes the series that the fault prevented
            self.lasting += self.kept_for_metrics
        self.nothing_is_left()
        shutil.rmtree(self.served.repository / name)
        if fault == Fault.CALL and self.board.fired:
            self.failed_calls.add(self.board.function.decode())

    def sweep(self, play_round, scenario, fault):
        """Moves the fault on by a step each round until it is past the last, and counts them."""
        key = (play_round.__name__, scenario, fault)
        step = 0
        while key not in self.rounds:
            try:
                self.play(play_round, scenario, fault, step)
            except Exception as error:
                place = f"{fault.name} fault at step {step} {self.board.function.decode()}"
                raise AssertionError(f"{place}\n{self.served.server.log()[-3000:]}") from error
            if not self.board.fired:
                self.rounds[key] = step
            step += 1
            assert step < 5000, "the steps never end"
        return self.rounds[key]


@pytest.fixture(scope="module" if SHARES_A_SERVER else "function")
def shared_rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    board = Board.create(folder / "board")
    tracing = ["level=TIMESTAMPS", "rate=1", f"triton,file={folder / 'traces'}"]
    args = [f"--trace-config={setting}" for setting in tracing]
    env = {
        "FAULTS_BOARD": str(folder / "board"),
        # Triton's tracer frees a mutex that it holds. TSan counts it as held for good, up to 64.
        "TSAN_OPTIONS": f"{os.environ.get('TSAN_OPTIONS', '')}:detect_deadlocks=0",
    }
    with serve(CALLEES, args=args, env=env) as served:
        yield Rig(served, board, folder)


@pytest.fixture
def rig(shared_rig):
    yield shared_rig
    shared_rig.start_afresh()


each_fault = pytest.mark.parametrize(
    "fault", [Fault.CALL, Fault.ALLOCATION, Fault.EXHAUSTION], ids=lambda fault: fault.name.lower()
)


@each_fault
@pytest.mark.parametrize("name", SCENARIOS)
def test_a_request_ends_once_and_the_next_one_works(rig, name, fault):
    rounds = rig.sweep(rig.request_round, SCENARIOS[name], fault)
    print(f"{rounds} faults")
    assert rounds > 0


@each_fault
@pytest.mark.parametrize("name", LOADS)
def test_a_failed_load_or_unload_leaves_nothing(rig, name, fault):
    rounds = rig.sweep(rig.load_round, LOADS[name], fault)
    print(f"{rounds} faults")
    assert rounds > 0


def fallible_functions():
    """Those of api.h that the adapter calls."""
    sources = {
        path.name: path.read_text() for path in building.RUNTIME.glob("src/hosts/triton/*.*")
    }
    declaration = r"TRITONSERVER_(?:Error|Parameter)\*\s+(TRITON\w+)\("
    declared = set(re.findall(declaration, sources.pop("api.h")))
    declared -= set((building.SOURCE / "faults/infallible.txt").read_text().splitlines())
    return declared.intersection(re.findall(r"\w+", "".join(sources.values())))


@pytest.mark.skipif(not SHARES_A_SERVER, reason="under TSan it would repeat every sweep")
def test_every_function_that_can_fail_did(rig):
    expected = fallible_functions() - {
        "TRITONSERVER_ErrorNew",  # an error is what it makes
        "TRITONBACKEND_ModelInstanceDeviceId",  # only for an instance on a GPU
    }
    rounds = [(rig.request_round, scenario) for scenario in SCENARIOS.values()]
    rounds += [(rig.load_round, scenario) for scenario in LOADS.values()]
    for play_round, scenario in rounds:
        rig.sweep(play_round, scenario, Fault.CALL)
    # A callee's thread can change the order of the calls between rounds, and so hide one.
    for play_round, scenario in rounds:
        for function in expected - rig.failed_calls:
            rig.play(play_round, scenario, Fault.CALL, 0, function)
    print(f"{len(rig.failed_calls)} functions")
    assert rig.failed_calls == expected


@pytest.mark.parametrize(
    ("fault", "function", "complaint"),
    [
        (Fault.UNRECORDED, "TRITONBACKEND_ResponseSend", "before the final response"),
        (Fault.RECORDED_TWICE, "TRITONBACKEND_ResponseSend", "after the final response"),
        (Fault.UNRECORDED, "TRITONBACKEND_RequestRelease", "left behind.*'requests': 1"),
        (Fault.RECORDED_TWICE, "TRITONBACKEND_RequestRelease", "on a released request"),
        (Fault.UNRECORDED, "TRITONSERVER_ErrorDelete", "left behind.*'handles': 1"),
        (Fault.RECORDED_TWICE, "TRITONSERVER_ErrorDelete", "on a handle that is gone"),
    ],
)
def test_the_ledger_notices_a_call_too_few_or_too_many(rig, fault, function, complaint):
    name = next(rig.names)
    rig.load(SCENARIOS["plain"], name)
    rig.board.arm(fault, function=function)
    assert negative(rig.triton, name)
    rig.triton.unload_model(name)
    wait_for(lambda: rig.board.models == 0, "the unload")
    with pytest.raises(AssertionError, match=complaint):
        rig.nothing_is_left(seconds=0)
