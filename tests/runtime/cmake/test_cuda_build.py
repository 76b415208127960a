"""Compiling for CUDA, and a generated CUDA project from end to end."""

import contextlib
import json
import os
import re
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from devtools.client import Client
from devtools.server import Server
from tests.runtime import building
from tests.runtime.cuda.hardware import BOTH, hardware_for, needs_nvcc
from tests.runtime.cuda.projects import built_project, configured
from tests.runtime.cuda.simulation import simulated_gpus
from tests.template.support import run

ADVICE = "this tensor is in GPU memory, which host code cannot touch: pass its view to a kernel"
# Each has a type of its own, because a compiler reports a template's error once.
TOUCHES = [
    "int a(const tp::DeviceInput<int, -1>& x) { return x(0); }",
    "long b(const tp::DeviceInput<long, -1>& x) { return x[0]; }",
    "auto c(const tp::OptionalDeviceInput<short, -1>& x) { return x->begin(); }",
    "float d(const tp::DeviceInput<float, -1>& x) { return x.view()(0); }",
    "void e(tp::DeviceOutput<double, -1>& y) { y.allocate(1)[0] = 1; }",
    "void f(tp::DeviceOutput<bool, -1>& y) { for (bool& b : y.allocate(1)) b = true; }",
]


def architectures_of(build):
    commands = json.loads((build / "compile_commands.json").read_text())
    command = next(each["command"] for each in commands if each["file"].endswith("kernels.cu"))
    return set(re.findall(r"(?:sm|compute)_\d+", command))


def test_touching_a_device_tensor_on_the_host_does_not_compile():
    errors = building.compiler_errors("\n".join(TOUCHES)).splitlines()
    assert sum("error" in line and ADVICE in line for line in errors) == len(TOUCHES)


@needs_nvcc
def test_nor_does_it_in_a_cu_file(tmp_path):
    source = tmp_path / "touch.cu"
    source.write_text(
        "#include <triton_pipeline/view.h>\n"
        "using Values = triton_pipeline::DeviceView<int, 1>;\n"
        "__global__ void fine(Values values) { values(0) = values[1]; }\n"
        "int wrong(Values values) { return values(0); }\n"
        "__global__ void alsoFine(triton_pipeline::Half* h, triton_pipeline::BFloat16* b)\n"
        "{ *h = triton_pipeline::Half(*b * 2); *b = triton_pipeline::BFloat16(*h + 1); }\n"
    )
    include = f"-I{building.RUNTIME / 'include'}"
    command = [building.NVCC, "-std=c++17", include, "-c", source]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert set(re.findall(r"\((\d+)\): (?:error|warning)", done.stderr)) == {"4"}
    assert "calling a __device__ function" in done.stderr


@needs_nvcc
def test_the_default_architecture_needs_no_gpu_and_has_ptx():
    if os.environ.get("CUDAARCHS"):
        pytest.skip("CUDAARCHS overrides the default")
    building.configure()
    assert architectures_of(building.BUILD) == {"sm_75", "compute_75"}


@needs_nvcc
def test_an_image_has_real_code_for_each_data_centre_gpu_that_nvcc_knows(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDAARCHS", raising=False)
    option = "-DTRITON_PIPELINE_DATA_CENTRE_GPUS=ON"
    project, done = configured(tmp_path, option, device="cuda")
    assert done.returncode == 0, done.stdout
    assert option in (project / "Dockerfile").read_text()
    known = set(run(building.NVCC, "--list-gpu-code").stdout.split())
    v100_t4_a100_a10_l4_h100_b200 = {f"sm_{n}" for n in (70, 75, 80, 86, 89, 90, 100)}
    real = {name for name in architectures_of(project / "build") if name.startswith("sm_")}
    assert known & v100_t4_a100_a10_l4_h100_b200 <= real <= known
    assert (project / "build/compile_commands.json").read_text().count("code=[compute_") == 1


def test_the_nvcc_on_path_comes_before_cuda_home(tmp_path, monkeypatch):
    for place in "path", "home/bin":
        (tmp_path / place).mkdir(parents=True)
        (tmp_path / place / "nvcc").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "path"), prepend=os.pathsep)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("CUDACXX", raising=False)
    project, _ = configured(tmp_path, device="cuda")
    cache = (project / "build" / "CMakeCache.txt").read_text()
    assert f"TRITON_PIPELINE_NVCC:FILEPATH={tmp_path}/path/nvcc" in cache


def test_a_cpu_project_never_looks_for_cuda(tmp_path):
    project, done = configured(tmp_path)
    assert done.returncode == 0, done.stdout
    cache = (project / "build" / "CMakeCache.txt").read_text()
    assert re.findall(r"^\w*(?:CUDA|NVCC)\w*", cache, re.MULTILINE) == []


@pytest.fixture(scope="module")
def project(tmp_path_factory, mover):
    return built_project(
        tmp_path_factory.mktemp("cuda"),
        "-DCMAKE_CUDA_ARCHITECTURES=80-real;75-virtual",
        device="cuda",
        backend_utils=mover,
    )


@needs_nvcc
def test_the_architectures_that_are_asked_for_are_built(project):
    assert architectures_of(project / "build") == {"compute_80", "sm_80", "compute_75"}


@needs_nvcc
@pytest.mark.parametrize("kind", BOTH)
def test_a_generated_project_serves_and_passes_its_test(project, kind, tmp_path):
    build, x = project / "build", np.arange(1000, dtype=np.int32)
    with contextlib.ExitStack() as stack:
        args, env = ["--allow-gpu-metrics=false"], {}
        if hardware_for(kind).simulated:
            gpus = stack.enter_context(simulated_gpus([project / "src" / "kernels.cu"]))
            args, env = gpus.args, gpus.env
        server = stack.enter_context(Server(build / "model_repository", args=args, env=env))
        client = stack.enter_context(Client(server.grpc_url))
        for length in (1000, 0, 1, 257):
            y = client.infer("my_backend", {"INPUT0": x[:length]})["OUTPUT0"]
            assert_array_equal(y, x[:length])

        run(build / "pipeline_test", cwd=project, env=os.environ | env)  # a skip would give 77
        np.save(tmp_path / "INPUT0.npy", x)
        run(build / "run_pipeline", tmp_path, "-o", tmp_path / "out", env=os.environ | env)
        assert_array_equal(np.load(tmp_path / "out" / "OUTPUT0.npy"), x)
