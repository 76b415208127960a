"""Serves the same models on simulated GPUs or on real ones."""

import contextlib
import functools
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

from tests.runtime import building
from tests.runtime.cuda.regions import Cudart, shared_region
from tests.runtime.cuda.simulation import HERE, simulated_gpus
from tests.runtime.serving import OPT_IN, Model, serve

BOTH = ["simulated", pytest.param("real", marks=pytest.mark.gpu)]
BATCHED = "max_batch_size: 6\n"
# A batch leaves only when it is full, so a test decides what is joined.
JOINED = "dynamic_batching { preferred_batch_size: [6] max_queue_delay_microseconds: 50000000 }\n"
JOINED += OPT_IN
STREAMED = "model_transaction_policy { decoupled: true }\n"
needs_nvcc = pytest.mark.skipif(not building.NVCC, reason="nvcc is not installed")


@dataclass(frozen=True)
class Hardware:
    """`own` is the GPU under test: the last, because a thread starts on the first."""

    simulated: bool
    cudart: Cudart
    own: int

    @property
    def other(self):
        if self.own == 0:
            pytest.skip("this needs two GPUs")
        return 0

    def model(self, pipeline, config="", gpu=None, **parameters):
        group = f"instance_group {{ kind: KIND_GPU gpus: [{self.own if gpu is None else gpu}] }}"
        return Model("gpu", pipeline, BATCHED + config + group, parameters)

    @contextlib.contextmanager
    def serve(self, models, spy=False, **options):
        """As serving.serve. Where they are simulated, the result's `gpus` has the journal."""
        with contextlib.ExitStack() as stack:
            gpus = None
            if self.simulated:
                kernels = [HERE / "kernels.cu"] if building.NVCC else []
                gpus = stack.enter_context(simulated_gpus(kernels, ["spy"] if spy else []))
            args = gpus.args if gpus else ["--allow-gpu-metrics=false"]
            served = stack.enter_context(serve(models, args=args, env=gpus and gpus.env, **options))
            served.gpus = gpus
            yield served

    @contextlib.contextmanager
    def regions(self, served, *roles):
        """A region on each GPU for each role, by (role, GPU)."""
        with contextlib.ExitStack() as stack:
            yield {
                (role, gpu): stack.enter_context(
                    shared_region(served.grpc, self.cudart, gpu, f"{role}{gpu}")
                )
                for role in roles
                for gpu in {0, self.own}
            }


@functools.cache
def hardware_for(kind):
    if kind == "simulated":
        return Hardware(True, Cudart(building.built("cuda_double")), 1)
    building.configure()
    cache = (building.BUILD / "CMakeCache.txt").read_text()
    cudart = Cudart(re.search(r"^CUDA_CUDART:\w+=(.*)", cache, re.MULTILINE)[1])
    try:
        return Hardware(False, cudart, cudart.device_count() - 1)
    except RuntimeError as error:
        pytest.skip(f"there is no usable GPU ({error})")


def rows(count=2, length=300, start=0):
    return np.arange(start, start + count * length, dtype=np.int32).reshape(count, length)


def affine(x, times=1):
    return (x + 1) * 2**times - 1


def at_once(*calls):
    """What each call gave or raised, all made at the same time."""
    with ThreadPoolExecutor(len(calls)) as pool:
        futures = [pool.submit(call) for call in calls]
    return [future.exception() or future.result() for future in futures]


def chain(*steps):
    """An ensemble that passes each model's Y to the next one's X."""
    names = ["X", *(f"between{i}" for i in range(1, len(steps))), "Y"]
    scheduled = "".join(
        f'step {{ model_name: "{step}" model_version: -1 input_map {{ key: "X" value: "{x}" }} '
        f'output_map {{ key: "Y" value: "{y}" }} }}'
        for step, x, y in zip(steps, names, names[1:], strict=False)
    )
    return Model(
        config=f"""platform: "ensemble" {BATCHED}
        input {{ name: "X" data_type: TYPE_INT32 dims: [-1] }}
        output {{ name: "Y" data_type: TYPE_INT32 dims: [-1] }}
        ensemble_scheduling {{ {scheduled} }}"""
    )
