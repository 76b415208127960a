"""Kernels and every kind of memory. Each test runs on the double, and marked gpu, on real GPUs."""

import contextlib
import itertools
import re
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tritonclient.grpc import InferInput, InferRequestedOutput
from tritonclient.utils import serialize_byte_tensor

from tests.runtime.cuda.hardware import (
    BATCHED,
    BOTH,
    JOINED,
    STREAMED,
    affine,
    at_once,
    chain,
    hardware_for,
    needs_nvcc,
    rows,
)
from tests.runtime.cuda.regions import infer_through
from tests.runtime.scraping import metric
from tests.runtime.serving import OPT_IN, Model, in_process, refused, wait_for

pytestmark = needs_nvcc

ON_GPU = ["HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice"]
ON_CPU = ["kind_cpu", "kind_model", "cpu_build"]
STEPS = [*ON_GPU, "first_gpu", "cpu_build"]
PLACES = ["host", "own", "other"]
UNPINNED = """
optimization { input_pinned_memory { enable: false } output_pinned_memory { enable: false } }
"""


def model_for(how):
    return "Deferring" if how.endswith("_later") else "DeviceToDevice"


@pytest.fixture(scope="module", params=BOTH)
def hardware(request):
    return hardware_for(request.param)


@pytest.fixture(scope="module")
def served(hardware, mover):
    models = {
        **{name: hardware.model(name) for name in [*ON_GPU, "Deferring", "SharedTable", "onHost"]},
        **{f"joined{name}": hardware.model(name, JOINED) for name in [*ON_GPU, "AllAtOnce"]},
        **{f"unpinned{name}": hardware.model(name, UNPINNED) for name in ON_GPU},
        "strings_on_gpu": hardware.model("onHost", JOINED),
        "strings_on_cpu": Model("moving", config=BATCHED + JOINED),
        "first_gpu": hardware.model("DeviceToDevice", gpu=0),
        "streamed": hardware.model("DeviceToDevice", STREAMED),
        "kind_cpu": Model("gpu", "onHost", BATCHED + "instance_group { kind: KIND_CPU }"),
        "kind_model": Model("gpu", "onHost", BATCHED + "instance_group { kind: KIND_MODEL }"),
        "cpu_build": Model("moving", config=BATCHED),
        "crowded": Model(
            "gpu",
            "DeviceToDevice",
            BATCHED + OPT_IN + "dynamic_batching {} instance_group { kind: KIND_GPU count: 2 }",
        ),
        **{f"{a}_{b}": chain(a, b) for a, b in itertools.product(STEPS, STEPS)},
    }
    with hardware.serve(models, mover=mover) as served:
        yield served


@pytest.fixture(scope="module")
def region(hardware, served):
    """region("in", "own") is CUDA shared memory; for "host" there is none."""
    with hardware.regions(served, "in", "out") as regions:
        yield (
            lambda role, place: None if place == "host" else regions[role, getattr(hardware, place)]
        )


def run(served, model, x, **parameters):
    return served.grpc.infer(model, {"X": x}, outputs=["Y"], parameters=parameters)


@pytest.mark.parametrize("target", PLACES)
@pytest.mark.parametrize("source", PLACES)
def test_any_tensor_takes_and_gives_any_memory(served, region, source, target):
    ends = region("in", source), region("out", target)
    models = [*ON_GPU, *(f"unpinned{name}" for name in ON_GPU), "onHost", *ON_CPU]
    for start, model in enumerate(models):
        x = rows(start=start)
        assert_array_equal(infer_through(served.grpc, model, x, *ends), affine(x), err_msg=model)


@pytest.mark.parametrize("offset", [1, 4])
def test_shared_memory_at_any_offset(served, region, offset):
    ends = region("in", "own"), region("out", "own")
    for model in ["DeviceToDevice", "HostToHost", "cpu_build"]:
        x = rows(start=offset)
        assert_array_equal(infer_through(served.grpc, model, x, *ends, offset), affine(x))


def test_rows_and_lists_of_a_device_tensor(served, hardware):
    served.load("lastList", hardware.model("lastList"))
    x = rows(5, 2)[None]
    out = served.grpc.infer("lastList", {"X": x, "OFFSETS": np.array([[0, 2, 2, 5]], np.int32)})
    assert_array_equal(out["LAST"], x[:, 2:])
    assert out["LENGTHS"].tolist() == [[2, 0, 3]]


def test_a_ragged_batch_on_the_device(served, hardware, region):
    config = """
    input { name: "X" data_type: TYPE_INT32 dims: [-1] allow_ragged_batch: true }
    output { name: "Y" data_type: TYPE_INT32 dims: [-1] }
    batch_input { kind: BATCH_ACCUMULATED_ELEMENT_COUNT target_name: "ENDS"
                  data_type: TYPE_INT32 source_input: "X" }
    batch_output { target_name: "Y" source_input: "X" }"""
    served.load("events", hardware.model("affineEvents", config + JOINED.replace(OPT_IN, "")))
    on_host = [rows(1, length, start=length) for length in (3, 0, 700, 1, 40)]
    on_gpu, ends = rows(1, 9), (region("in", "own"), region("out", "own"))
    *answers, shared = at_once(
        *(partial(served.grpc.infer, "events", {"X": x}) for x in on_host),
        partial(infer_through, served.grpc, "events", on_gpu, *ends),
    )
    assert_array_equal(shared, affine(on_gpu))
    for x, answer in zip(on_host, answers, strict=True):
        assert_array_equal(answer["Y"], affine(x))
    # The last to arrive ends where the batch does. That may be the one in shared memory.
    assert max(answer["END"].item() for answer in answers) in (affine(753), affine(744))


def test_an_engines_tensors_and_state_are_on_the_device(served, hardware):
    kind = "data_type: TYPE_INT32 dims: [-1]"
    config = f"""input {{ name: "X" {kind} }} output {{ name: "Y" {kind} }}
    sequence_batching {{ max_sequence_idle_microseconds: 60000000
                         state {{ input_name: "STATE" output_name: "NEXT" {kind} }} }}"""
    served.load("iterateAffine", hardware.model("iterateAffine", config))
    x = rows(1)
    for step in range(1, 5):
        place = {"sequence_id": 1, "start": step == 1, "end": step == 4}
        # With nothing to copy in, a step does not wait for the stream.
        y = served.grpc.infer("iterateAffine", {"X": x if step == 1 else rows(1, 0)}, **place)["Y"]
        assert_array_equal(y, affine(x, step))


def test_a_device_tensor_is_aligned_as_by_cudamalloc(served, region):
    given = InferInput("X", [1, 4], "INT32").set_shared_memory(region("in", "own").name, 16, 4)
    served.grpc.triton.infer("DeviceToDevice", [given])
    assert metric(served, "misalignment", model="DeviceToDevice") == 0


def test_one_region_as_input_and_output(served, region):
    both = region("in", "own")
    y = infer_through(served.grpc, "DeviceToDevice", rows(), both, both)
    assert_array_equal(y, affine(rows()))


@pytest.mark.parametrize("model", ["strings_on_gpu", "strings_on_cpu"])
def test_strings_in_gpu_memory(served, region, model):
    source, target = region("in", "own"), region("out", "own")

    def packed(words):
        return np.frombuffer(serialize_byte_tensor(np.array(words, object)).item(), np.uint8)

    def shout(words, offset):
        given, expected = packed(words), packed([word + b"!" for word in words])
        source.write(given, offset)
        x = InferInput("X", [3, 300], "INT32").set_data_from_numpy(rows(3))
        word = InferInput("WORD", [3, 1], "BYTES").set_shared_memory(
            source.name, given.size, offset
        )
        wanted = InferRequestedOutput("SHOUT")
        wanted.set_shared_memory(target.name, expected.size, offset)
        served.grpc.triton.infer(model, [x, word], outputs=[wanted], client_timeout=60)
        assert_array_equal(target.read(expected.shape, offset, np.uint8), expected)

    both = partial(shout, [b"a\0b", b"", b"c"], 0), partial(shout, [b"de", b"f", b"g"], 1000)
    assert at_once(*both) == [None, None]


@pytest.mark.parametrize("first", STEPS)
def test_ensembles_pass_pinned_and_gpu_memory(served, first):
    for start, second in enumerate(STEPS):
        x = rows(start=start)
        assert_array_equal(run(served, f"{first}_{second}", x)["Y"], affine(x, 2), err_msg=second)


def test_empty_tensors(served, protocol):
    for model in [*ON_GPU, "DeviceToDevice_DeviceToDevice", "DeviceToDevice_cpu_build"]:
        assert served.client(protocol).infer(model, {"X": rows(2, 0)})["Y"].shape == (2, 0)


@pytest.mark.parametrize("model", [*ON_GPU, "AllAtOnce"])
def test_a_batch_joins_and_splits_mixed_memory(served, hardware, region, model):
    far = "other" if hardware.own else "host"
    ends = [("host", far), ("own", "host"), (far, "own")]
    xs = [rows(count, start=1000 * count) for count in (1, 2, 3)]
    calls = [
        partial(infer_through, served.grpc, f"joined{model}", x, region("in", a), region("out", b))
        for x, (a, b) in zip(xs, ends, strict=True)
    ]
    for x, y in zip(xs, at_once(*calls), strict=True):
        assert_array_equal(y, affine(x))


def test_a_failed_batch_is_run_again_request_by_request(served):
    good, bad = rows(4), rows(2, start=-5)
    call = partial(run, served, "joinedDeviceToDevice", how="check")
    at_once(partial(call, good), partial(call, -bad + 1000))
    assert metric(served, "rows", model="joinedDeviceToDevice") == 6
    alone, error = at_once(partial(call, good), partial(call, bad))
    assert metric(served, "rows", model="joinedDeviceToDevice") in (2, 4)
    assert_array_equal(alone["Y"], affine(good))
    assert "refused after the launch" in str(error)


def test_too_small_a_region_fails_its_request_alone(served, region):
    call = partial(infer_through, served.grpc, "joinedDeviceToDevice")
    y, error = at_once(
        partial(call, rows(4)), partial(call, rows(2), target=region("out", "own"), room=8)
    )
    assert_array_equal(y, affine(rows(4)))
    assert "should be at least 2400 bytes" in str(error)


def test_16_clients_each_get_their_own_rows(served):
    def client(number):
        for turn in range(5):
            x = rows(1 + number % 3, start=10_000 * number + turn)
            assert_array_equal(run(served, "crowded", x)["Y"], affine(x))

    assert at_once(*(partial(client, number) for number in range(16))) == [None] * 16


@pytest.mark.parametrize("how", ["", "answer_later", "finish_later"])
@pytest.mark.parametrize("then", ["", "stray"])
def test_an_answer_waits_for_its_kernel(served, region, how, then):
    for target in (None, region("out", "own")):
        y = infer_through(served.grpc, model_for(how), rows(), None, target, how=how, then=then)
        assert_array_equal(y, affine(rows()))


def test_assign_copies_before_it_returns(served):
    assert_array_equal(run(served, "DeviceToDevice", rows(), how="assign")["Y"], 7)
    assert_array_equal(run(served, "Deferring", rows(), how="assign_later")["Y"], rows())


@pytest.mark.parametrize("how", ["", "answer_later"])
@pytest.mark.parametrize("then", ["throw", "stray_and_throw"])
def test_nothing_is_written_after_an_error_is_sent(served, region, how, then):
    target = region("out", "own")
    with refused("refused after the launch", "INVALID_ARGUMENT"):
        infer_through(served.grpc, model_for(how), rows(), None, target, how=how, then=then)
    target.write(rows(start=5))
    assert_array_equal(run(served, model_for(how), rows())["Y"], affine(rows()))
    assert_array_equal(target.read(rows().shape), rows(start=5))


@pytest.mark.parametrize(
    "how", ["", "answer_later", "finish_later", "wait_to_finish_later", "defer_first_finish_later"]
)
def test_an_unchecked_failed_launch_fails_that_request_only(served, how):
    with refused("a kernel launch or an unchecked CUDA call failed", "INTERNAL"):
        run(served, model_for(how), rows(), how=how, then="bad_launch")
    assert_array_equal(run(served, model_for(how), rows())["Y"], affine(rows()))


@pytest.mark.parametrize(
    ("then", "message"),
    [("capture_and_throw", "refused after the launch"), ("capture", "call cudaStreamEndCapture")],
)
@pytest.mark.parametrize("how", ["", "answer_later"])
def test_a_capture_that_is_left_open_fails_one_request(served, hardware, how, then, message):
    name = f"capturing_{how}{then}"
    served.load(name, hardware.model("Deferring"))
    journal = served.gpus and served.gpus.recording("make_graph", "destroy_graph")
    with journal or contextlib.nullcontext() as events, refused(message):
        run(served, name, rows(), how=how, then=then)
    if hardware.simulated:
        assert events == [("make_graph", "gpu1"), ("destroy_graph", "gpu1")]
    assert_array_equal(run(served, name, rows())["Y"], affine(rows()))


def test_a_failed_request_is_dumped_from_gpu_memory(served, hardware, region, tmp_path):
    served.load("dumping", hardware.model("DeviceToDevice", dump_failed_requests=tmp_path))
    source = region("in", "other" if hardware.own else "own")
    with refused("refused after the launch"):
        infer_through(served.grpc, "dumping", rows(), source, then="throw")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert any(path.read_bytes().endswith(rows().tobytes()) for path in files)


@pytest.mark.parametrize(
    ("then", "count"), [("", 3), ("stray", 3), ("throw", 1), ("bad_launch", 1)]
)
def test_a_stream_of_device_tensors(served, then, count):
    parts = []
    parameters = {"how": "stream", "then": then}
    (outcome,) = at_once(
        lambda: served.grpc.stream(
            "streamed", {"X": rows()}, None, parameters, on_response=parts.append
        )
    )
    assert isinstance(outcome, Exception) == (count < 3)
    assert_array_equal([part["Y"] for part in parts], [affine(rows())] * count)


@pytest.mark.parametrize("seconds", [0, 50])
@pytest.mark.parametrize("on_device", [False, True])
def test_calling_a_model_with_a_device_tensor(served, on_device, seconds):
    for start, callee in enumerate(["HostToHost", "HostToDevice", "first_gpu", "cpu_build"]):
        x = rows(start=start)
        options = {"callee": callee, "on_device": on_device, "seconds": seconds}
        y = run(served, "DeviceToDevice", x, how="call", **options)["Y"]
        assert_array_equal(y, affine(x, 3 if on_device else 2), err_msg=callee)


def test_a_shared_object_is_uploaded_before_it_is_handed_out(served):
    assert run(served, "SharedTable", rows(1))["Y"].tolist() == [[3, 5, 7]]


@pytest.mark.parametrize("model", ON_CPU)
def test_an_instance_that_is_not_kind_gpu_has_no_device(served, model):
    run(served, model, rows())
    assert metric(served, "device", model=model) == -1


def test_without_an_instance_group_only_a_cuda_build_lands_on_the_gpus(served):
    served.load("cuda_build", Model("gpu", "onHost", BATCHED))
    kinds = [served.grpc.config(name).instance_group[0] for name in ("cpu_build", "cuda_build")]
    assert [group.Kind.Name(group.kind) for group in kinds] == ["KIND_CPU", "KIND_GPU"]


@pytest.mark.parametrize("kind", ["KIND_CPU", "KIND_MODEL"])
def test_device_tensors_need_kind_gpu(served, kind):
    with refused('tensor "X" is a device tensor, but this instance has no GPU'):
        served.load(
            kind, Model("gpu", "DeviceToHost", BATCHED + f"instance_group {{ kind: {kind} }}")
        )


def test_a_failed_launch_at_start_up_fails_the_load(served, hardware):
    with refused("a kernel launch or an unchecked CUDA call failed"):
        served.load("stillborn", hardware.model("Wanderer", bad_launch="true"))


def test_the_instances_gpu_is_current_at_every_stage(served, hardware):
    start = len(served.server.log())

    def stages():
        return re.findall(r"stage (\w+) own=(\d+) current=(\d+)", served.server.log()[start:])

    def count(stage):
        return [each[0] for each in stages()].count(stage)

    def step(model, sequence, **flags):
        y = served.grpc.infer(model, {"X": rows(1)}, sequence_id=sequence, **flags)["Y"]
        assert_array_equal(y, rows(1))

    def sequences(idle):
        oldest = "oldest { max_candidate_sequences: 4 }"
        return f"sequence_batching {{ max_sequence_idle_microseconds: {idle} {oldest} }}"

    run(served, "Deferring", rows(), how="answer_later")
    served.load("wanderer", hardware.model("Wanderer", sequences(50_000_000)))
    step("wanderer", 1, start=True)
    step("wanderer", 1, start=True)  # drops the first state
    step("wanderer", 1, end=True)
    served.load("forgetful", hardware.model("Wanderer", sequences(1000)))
    step("forgetful", 2, start=True)
    wait_for(lambda: count("state_dropped") == 3, "an idle state to be dropped")
    iterative = "sequence_batching { iterative_sequence: true }"
    served.load("stepping", hardware.model("Deferring", iterative))
    run(served, "stepping", rows(1), how="finish_later", then="keep_state")
    wait_for(lambda: count("state_dropped") == 4, "a deferred step's state to be dropped")
    step("forgetful", 3, start=True)  # still held at the unload
    for model in ("forgetful", "wanderer"):
        served.grpc.triton.unload_model(model)
    wait_for(lambda: count("shared_dropped") == 2, "both models to unload")

    assert {stage for stage, _, _ in stages()} == {
        *("constructor", "initialize", "call", "answer", "thread", "finalize", "destructor"),
        *("shared_made", "shared_dropped", "state_made", "state_dropped"),
    }
    assert [each for each in stages() if each[1:] != (str(hardware.own),) * 2] == []
    assert re.findall(r"last value (-?\d+)", served.server.log()[start:]) == ["0", "0"]


@in_process("nothing is shared between instances")
def test_a_shared_object_is_made_once_on_each_gpu(served, hardware):
    start = len(served.server.log())
    group = "instance_group { kind: KIND_GPU count: 2 }"
    served.load("everywhere", Model("gpu", "Wanderer", BATCHED + group))
    made = re.findall(r"stage shared_made own=(\d+) current=\1\b", served.server.log()[start:])
    assert sorted(map(int, made)) == list(range(hardware.own + 1))
