"""An instance that is beyond repair must not look healthy.

No server that the tests have calls TRITONBACKEND_ModelInstanceReady, which came in 25.12. So
cuda/spy.cc calls it, inside the real server, whenever a client asks if a model is ready.
"""

from functools import partial

import pytest
from numpy.testing import assert_array_equal

from tests.runtime.cuda.hardware import (
    BATCHED,
    BOTH,
    JOINED,
    STREAMED,
    affine,
    at_once,
    hardware_for,
    needs_nvcc,
    rows,
)
from tests.runtime.cuda.preloading import Preloaded
from tests.runtime.serving import Model, in_process, refused, serve, wait_for

OUT_OF_SERVICE = "out of service after a fatal error: "
EXIT_STATUS = 70
UNKNOWN_ERROR = 999


def run(served, model, count=2, **parameters):
    return served.grpc.infer(model, {"X": rows(count)}, parameters=parameters)["Y"]


def wait_for_exit(served):
    wait_for(lambda: served.server.poll() is not None, "the server to exit")


@in_process("a fatal error brings a new worker")
def test_after_fatal_an_instance_is_unready_until_it_is_reloaded(tmp_path, mover):
    spy = Preloaded(tmp_path, "spy")
    model = Model("moving", config=BATCHED)
    with serve({"doomed": model, "bystander": model}, mover=mover, env=spy.env) as served:
        ready = served.grpc.triton.is_model_ready
        with refused("X is negative"):
            served.grpc.infer("doomed", {"X": -rows()})
        assert ready("doomed")

        with refused("the engine is lost", "INTERNAL"):
            run(served, "doomed", then="fatal")
        assert not ready("doomed")
        assert " ".join(spy.events("unready")[0]).endswith(OUT_OF_SERVICE + "the engine is lost")
        with refused(OUT_OF_SERVICE + "the engine is lost", "UNAVAILABLE"):
            run(served, "doomed")
        served.logs("is out of service: the engine is lost")
        assert ready("bystander")
        assert_array_equal(run(served, "bystander"), affine(rows()))

        served.grpc.triton.load_model("doomed")
        assert not ready("doomed")
        served.grpc.triton.unload_model("doomed")
        served.load("doomed", model)
        assert_array_equal(run(served, "doomed"), affine(rows()))


@in_process("a fatal error brings a new worker")
def test_exit_on_fatal_answers_and_then_exits():
    model = Model("moving", config=BATCHED, parameters={"exit_on_fatal": "true"})
    with serve({"doomed": model}, exit_status=EXIT_STATUS) as served:
        with refused("X is negative"):
            served.grpc.infer("doomed", {"X": -rows()})
        with refused("the engine is lost"):
            run(served, "doomed", then="fatal")
        wait_for_exit(served)


@needs_nvcc
@pytest.mark.parametrize("kind", BOTH)
@in_process("a fatal error brings a new worker")
def test_a_sticky_error_puts_each_instance_on_that_gpu_out_of_service(kind, mover):
    hardware = hardware_for(kind)
    models = {
        "doomed": hardware.model("DeviceToDevice", JOINED),
        "neighbour": hardware.model("DeviceToDevice"),
        "last": hardware.model("DeviceToDevice", exit_on_fatal="true"),
    }
    with hardware.serve(models, spy=True, mover=mover, exit_status=EXIT_STATUS) as served:
        errors = at_once(*[partial(run, served, "doomed", 3, then="illegal_access")] * 2)
        assert ["CUDA error 700" in str(error) for error in errors] == [True, True]
        with refused("CUDA error 700"):
            run(served, "neighbour")
        for model in ("doomed", "neighbour"):
            with refused(OUT_OF_SERVICE + ".*CUDA error 700", "UNAVAILABLE"):
                run(served, model, 6)
            if hardware.simulated:
                assert not served.grpc.triton.is_model_ready(model)
        with refused("CUDA error 700"):
            run(served, "last")
        wait_for_exit(served)


@needs_nvcc
@in_process("a fatal error brings a new worker")
def test_a_sticky_error_is_found_behind_another_error_and_in_a_thread():
    hardware = hardware_for("simulated")
    models = {f"gpu{gpu}": hardware.model("Deferring", gpu=gpu) for gpu in (0, 1)}
    with hardware.serve(models, spy=True) as served:
        ready = served.grpc.triton.is_model_ready
        with refused("a library's own words"):
            run(served, "gpu0", then="library_error")
        assert (ready("gpu0"), ready("gpu1")) == (False, True)
        with refused("CUDA error 700"):
            run(served, "gpu1", how="answer_later", then="illegal_access")
        assert not ready("gpu1")


@needs_nvcc
@in_process("a fatal error brings a new worker")
def test_an_error_that_repeats_is_sticky_whatever_its_number():
    hardware = hardware_for("simulated")
    with hardware.serve({"doomed": hardware.model("DeviceToDevice", STREAMED)}, spy=True) as served:
        stream = partial(served.grpc.stream, "doomed", {"X": rows()}, parameters={"how": "stream"})
        with served.gpus.failing("cudaStreamSynchronize", UNKNOWN_ERROR), refused("error 999"):
            stream()
        assert len(stream()) == 3
        with served.gpus.failing("kernel", UNKNOWN_ERROR), refused("error 999"):
            stream()
        assert not served.grpc.triton.is_model_ready("doomed")
