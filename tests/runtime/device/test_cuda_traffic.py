"""What only the double can see: the copies and allocations made, and CUDA calls that fail."""

import collections
import dataclasses
from functools import partial

import pytest
from numpy.testing import assert_array_equal

from tests.runtime.cuda.hardware import (
    BATCHED,
    JOINED,
    affine,
    at_once,
    chain,
    hardware_for,
    needs_nvcc,
    rows,
)
from tests.runtime.cuda.regions import infer_through
from tests.runtime.cuda.simulation import GPU_POOL_BYTES
from tests.runtime.serving import OLDEST, Model, in_process, refused, wait_for

pytestmark = needs_nvcc

SIZE = str(rows().nbytes)
OUT_OF_MEMORY, INVALID_VALUE, NO_KERNEL_IMAGE = 2, 1, 209


@pytest.fixture(scope="module")
def hardware():
    return hardware_for("simulated")


@pytest.fixture(scope="module")
def served(hardware, mover):
    models = {
        "device": hardware.model("DeviceToDevice"),
        "host": hardware.model("onHost"),
        "joined": hardware.model("DeviceToDevice", JOINED),
        "cpu_build": Model("moving", config=BATCHED),
        "pinned_ends": chain("cpu_build", "device", "cpu_build"),
        "device_then_host": chain("device", "host"),
        "gpu_between": chain("device", "device"),
    }
    with hardware.serve(models, mover=mover) as served:
        yield served


def copies_of(served, model, *ends, times=1):
    with served.gpus.recording("copy") as copies:
        y = infer_through(served.grpc, model, rows(), *ends)
    assert_array_equal(y, affine(rows(), times))
    assert {size for *_, size in copies} <= {SIZE}
    return [f"{source} to {target}" for _, source, target, _ in copies]


@pytest.mark.parametrize("inputs", ["pinned", "pageable"])
@pytest.mark.parametrize("outputs", ["pinned", "pageable"])
def test_staging_is_pinned_as_the_config_asks(served, hardware, inputs, outputs):
    settings = [
        f"{side}_pinned_memory {{ enable: {str(kind == 'pinned').lower()} }}"
        for side, kind in (("input", inputs), ("output", outputs))
    ]
    name, config = f"{inputs}_{outputs}", f"optimization {{ {' '.join(settings)} }}"
    served.load(name, hardware.model("DeviceToDevice", config))
    assert copies_of(served, name) == [f"{inputs} to gpu1", f"gpu1 to {outputs}"]


def test_staging_is_pinned_by_default(served):
    assert copies_of(served, "device") == ["pinned to gpu1", "gpu1 to pinned"]


@in_process("tensors are copied")
def test_an_ensemble_keeps_a_tensor_on_the_gpu(served):
    copies = copies_of(served, "gpu_between", times=2)
    assert copies[0] == "pinned to gpu1"
    assert set(copies[1:-1]) <= {"gpu1 to gpu1"}


@in_process("tensors are copied")
def test_an_ensemble_whose_gpu_pool_is_too_small_falls_back_to_pinned_memory(served):
    x = rows(2, GPU_POOL_BYTES // 4)
    assert_array_equal(served.grpc.infer("device_then_host", {"X": x})["Y"], affine(x, 2))
    served.logs("falling back to pinned system memory")


@in_process("tensors are copied")
def test_shared_memory_on_the_instances_gpu_is_used_in_place(served, hardware):
    with hardware.regions(served, "in", "out") as regions:
        copies = copies_of(served, "device", regions["in", 1], regions["out", 1])
    assert copies in ([[], ["gpu1 to gpu1"]] if served.mover == "nvidia" else [[]])


def test_a_cpu_build_leaves_cuda_alone_for_host_memory(served):
    with served.gpus.recording("allocate", "copy", "create_stream") as events:
        served.load("cpu_again", Model("moving", config=BATCHED))
        served.grpc.infer("cpu_again", {"X": rows()})
    assert events == []


def test_warm_requests_allocate_nothing(served):
    def traffic():
        for length in (300, 7, 0, 200):
            for model in ("device", "host", "pinned_ends"):
                served.grpc.infer(model, {"X": rows(2, length)})
            with refused("refused after the launch"):
                served.grpc.infer("device", {"X": rows(2, length)}, parameters={"then": "throw"})
        at_once(*[partial(served.grpc.infer, "joined", {"X": rows(3)})] * 2)

    traffic()
    with served.gpus.recording("allocate", "free") as events:
        traffic()
    assert events == []


def test_huge_gpu_staging_stays_only_while_requests_need_it(served, hardware):
    served.load("huge", hardware.model("DeviceToDevice"))
    x = rows(1, 17 << 20)

    def events_for(x):
        with served.gpus.recording("allocate", "free") as events:
            served.grpc.infer("huge", {"X": x}, parameters={"how": "assign"})
        return [event for event, place, _ in events if place == "gpu1"]

    assert events_for(x) == ["allocate"] * 2
    assert events_for(x) == []
    with served.gpus.recording("free") as freed:
        events_for(rows())
        events_for(rows())  # the first has ended by now
    assert freed.count(("free", "gpu1", str(x.nbytes))) == 2


def test_unloading_returns_all_memory_and_streams(served, hardware):
    def held():
        events = served.gpus.events("allocate", "free", "create_stream", "destroy_stream")
        counts = collections.Counter(event[0] for event in events)
        return counts["allocate"] - counts["free"], counts["create_stream"] - counts[
            "destroy_stream"
        ]

    before = held()
    served.load("brief", hardware.model("DeviceToDevice"))
    served.grpc.infer("brief", {"X": rows()})
    assert held()[1] == before[1] + 1
    served.grpc.triton.unload_model("brief")
    wait_for(lambda: held() == before, "everything to be freed")


def test_running_out_of_gpu_memory_fails_one_request(served, hardware):
    served.load("short", hardware.model("DeviceToDevice"))
    failing = served.gpus.failing("cudaMalloc", OUT_OF_MEMORY)
    with failing, refused(r"allocating GPU memory failed: .* \(CUDA error 2\)", "INTERNAL"):
        served.grpc.infer("short", {"X": rows()})
    assert copies_of(served, "short") == ["pinned to gpu1", "gpu1 to pinned"]


def test_running_out_of_pinned_memory_only_slows_a_request(served, hardware):
    served.load("unpinnable", hardware.model("Deferring"))
    x = rows(2, 600_000)  # more than the server's pool, which NVIDIA's collector tries first
    with served.gpus.failing("cudaMallocHost", OUT_OF_MEMORY):
        y = served.grpc.infer("unpinnable", {"X": x}, parameters={"how": "assign_later"})["Y"]
    assert_array_equal(y, x)


def test_a_failed_copy_is_not_blamed_on_the_next_request(served):
    with served.gpus.failing("cudaMemcpyAsync", INVALID_VALUE), refused("a simulated error"):
        served.grpc.infer("device", {"X": rows()})
    assert copies_of(served, "device") == ["pinned to gpu1", "gpu1 to pinned"]


def test_nor_is_a_failed_copy_of_the_servers(served, hardware):
    # With no copy of the runtime's to make, it is the ensemble's last one that fails.
    served.load("ends_on_gpu", chain("device"))
    with hardware.regions(served, "in") as regions:
        call = partial(infer_through, served.grpc, "ends_on_gpu", rows(), regions["in", 1])
        with served.gpus.failing("cudaMemcpyAsync", INVALID_VALUE), refused("a simulated error"):
            call()
        assert_array_equal(call(), affine(rows()))


@pytest.mark.parametrize("status", [900, 908])
def test_another_threads_graph_capture_is_no_dead_gpu(served, status):
    capturing = served.gpus.always_failing("cudaStreamSynchronize", status)
    with capturing, refused(rf"error {status}\); a CUDA graph is being captured", "UNAVAILABLE"):
        served.grpc.infer("device", {"X": rows()})
    assert_array_equal(served.grpc.infer("device", {"X": rows()})["Y"], affine(rows()))
    assert "out of service" not in served.server.log()


@pytest.mark.parametrize("status", [46, 807], ids=["exclusive_process", "full_mps_server"])
def test_a_gpu_that_admits_no_worker_says_what_to_do(served, hardware, status):
    model = dataclasses.replace(hardware.model("DeviceToDevice"), isolation="process")
    failing = served.gpus.always_failing("cudaStreamCreate", status)
    with failing, refused(rf"error {status}\); the GPU admits no other .*_ISOLATION=none"):
        served.load(f"refused_{status}", model)


def test_a_worker_makes_no_context_on_a_gpu_that_it_does_not_use(served, hardware):
    """Another model's answer arrives in a thread that has never selected a GPU."""
    model = dataclasses.replace(hardware.model("DeviceToDevice"), isolation="process")
    options = {"how": "call", "callee": "cpu_build", "on_device": True, "seconds": 0, "stays": 1}
    with served.gpus.recording("context") as events:
        served.load("calling", model)
        answer = served.grpc.infer("calling", {"X": rows()}, parameters=options)
    assert_array_equal(answer["Y"], affine(rows(), 3))
    assert {gpu for _, gpu, _ in events} == {"gpu1"}


def test_a_build_for_another_gpu_says_what_to_do(served):
    failing = served.gpus.failing("cudaLaunchKernel", NO_KERNEL_IMAGE)
    with failing, refused("launching affine failed: .*-DCMAKE_CUDA_ARCHITECTURES="):
        served.grpc.infer("device", {"X": rows()})


@pytest.mark.parametrize("then", ["", "throw"])
def test_a_timer_is_an_nvtx_range(served, then):
    with served.gpus.recording("push_range", "launch", "pop_range") as events:
        at_once(partial(served.grpc.infer, "device", {"X": rows()}, parameters={"then": then}))
    assert events == [("push_range", "affine"), ("launch", "gpu1", "affine"), ("pop_range",)]


def test_the_oldest_server_runs_kernels_too(hardware):
    models = {
        "device": hardware.model("DeviceToDevice"),
        "cpu_build": Model("moving", config=BATCHED),
        "both": chain("device", "cpu_build"),
    }
    with hardware.serve(models, version=OLDEST) as served:
        assert_array_equal(served.grpc.infer("both", {"X": rows()})["Y"], affine(rows(), 2))
