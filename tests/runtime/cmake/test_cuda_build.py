"""Compiling for CUDA, and a generated CUDA project from end to end."""

import contextlib
import json
import os
import re
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.machine import HAS_GPU
from devtools.client import Client
from devtools.server import Server
from tests.runtime import building
from tests.runtime.cuda.hardware import BOTH, hardware_for, needs_nvcc
from tests.runtime.cuda.projects import configured
from tests.runtime.cuda.simulation import simulated_gpus
from tests.template.support import quick_builds, render, run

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
    project = render(
        tmp_path_factory.mktemp("cuda"),
        device="cuda",
        backend_utils=mover,
        max_batch_size="4",
        inputs="S:bytes[-1], X:half[-1,3], N:int8?",
        outputs="T:bytes[-1], Y:half[-1,3]",
    )
    options = {"cwd": project, "env": os.environ | quick_builds(project)}
    run("cmake", "--preset", "release", "-DCMAKE_CUDA_ARCHITECTURES=80-real;75-virtual", **options)
    run("cmake", "--build", "--preset", "release", **options)
    return project


@needs_nvcc
def test_the_architectures_that_are_asked_for_are_built(project):
    assert architectures_of(project / "build") == {"compute_80", "sm_80", "compute_75"}
    assert b"sm_80" in (project / "build/triton_my_backend_worker").read_bytes()


@needs_nvcc
def test_with_no_gpu_the_projects_test_is_skipped_and_does_not_pass(project):
    said = run("ctest", "--preset", "release", cwd=project).stdout
    assert ("Passed" if HAS_GPU else "Skipped") in said


@needs_nvcc
@pytest.mark.parametrize("kind", BOTH)
def test_a_generated_project_serves_and_passes_its_test(project, kind, tmp_path):
    build = project / "build"
    with contextlib.ExitStack() as stack:
        args, env, gpus = ["--allow-gpu-metrics=false"], {}, None
        if hardware_for(kind).simulated:
            gpus = stack.enter_context(simulated_gpus([project / "src" / "kernels.cu"]))
            args, env = gpus.args, gpus.env
        server = stack.enter_context(Server(build / "model_repository", args=args, env=env))
        client = stack.enter_context(Client(server.grpc_url))
        # No rows need no launch. The last have more elements than one block has threads.
        for launches, rows in enumerate([0, 1, 43, 500]):
            sent = client.random_inputs("my_backend", {"X": (2, rows, 3), "S": (2, 1), "N": (2, 1)})
            answer = client.infer("my_backend", sent)
            np.testing.assert_equal(dict(answer), {"T": sent["S"], "Y": sent["X"]})
            assert not gpus or len(gpus.events("launch")) == launches

        run(build / "pipeline_test", cwd=project, env=os.environ | env)  # a skip would give 77
        np.save(tmp_path / "X.npy", sent["X"])
        np.save(tmp_path / "S.npy", sent["S"].astype(bytes))
        run(build / "run_pipeline", tmp_path, "-o", tmp_path / "out", env=os.environ | env)
        assert_array_equal(np.load(tmp_path / "out" / "Y.npy"), sent["X"])
