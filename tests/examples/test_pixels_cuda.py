"""The CUDA example. It imports little, as a machine with a GPU may lack the others' libraries."""

import os
import sys

import pytest

from benchmarks.machine import HAS_GPU
from devtools.server import Server
from tests.examples.projects import Example
from tests.runtime.cuda.hardware import needs_nvcc
from tests.runtime.cuda.simulation import simulated_gpus
from tests.template.support import run

pytestmark = needs_nvcc


@pytest.fixture(scope="module")
def pixels_cuda(tmp_path_factory):
    return Example.built("pixels_cuda", tmp_path_factory.mktemp("examples"))


def test_cuda_pixels_agree_with_scipy_on_a_simulated_gpu(pixels_cuda):
    """The kernels run on the host, one thread after another, so this shows no race."""
    with simulated_gpus(kernels=[pixels_cuda.root / "src/kernels.cu"]) as gpus:
        pixels_cuda.check_ctest(gpus.env)
        with Server(pixels_cuda.repository, args=gpus.args, env=gpus.env) as server:
            pixels_cuda.check_pytest("--triton-url", server.grpc_url)


SANITIZER = """#!/bin/sh
shift
echo '========= Invalid __global__ read of size 4 bytes'
echo "=========     at link(int *)+0x70 in $PWD/src/kernels.cu:12"
exec "$@"
"""


@pytest.mark.slow
def test_dev_check_reads_the_report_of_a_stand_in_for_compute_sanitizer(pixels_cuda, tmp_path):
    (tmp_path / "compute-sanitizer").write_text(SANITIZER)
    (tmp_path / "compute-sanitizer").chmod(0o755)
    with simulated_gpus(kernels=[pixels_cuda.root / "src/kernels.cu"]) as gpus:
        assert "No fault" in pixels_cuda.dev_check(env=gpus.env)
        path = f"{tmp_path}:{os.environ['PATH']}"
        env = {**os.environ, **gpus.env, "PATH": path, "ASAN_OPTIONS": "verify_asan_link_order=0"}
        line = sys.executable, "-m", "devtools", "check", "--only=memory"
        said = run(*line, cwd=pixels_cuda.root, env=env, check=False).stdout
    assert "memory: src/kernels.cu:12: the pipeline has an error on the GPU: Invalid" in said


@pytest.mark.skipif(HAS_GPU, reason="needs a machine with no GPU")
def test_dev_check_says_what_it_skips_with_no_gpu(pixels_cuda):
    said = pixels_cuda.dev_check()
    assert said.count("not run  the pipeline needs a GPU") == 7
    assert "was not checked, as there is no GPU" in said


@pytest.mark.gpu
def test_cuda_pixels_agree_with_scipy_on_a_real_gpu(pixels_cuda):
    pixels_cuda.check_ctest()
    pixels_cuda.check_pytest()
    said = pixels_cuda.dev_check()
    assert "No fault" in said
    assert "not run" not in said
