"""A project of somebody else's takes the runtime in, for several backends, and stays as it was."""

import os
import shutil
from pathlib import Path

import pytest

from devtools.client import Client
from devtools.server import Server
from tests.runtime.building import NVCC, ROOT, RUNTIME
from tests.runtime.cuda.hardware import needs_nvcc
from tests.template.support import commit_all, copy_template, quick_builds, render, run

MODELS = {"models/finder": "finder", "model_repository/fitter": "fitter"}
DEBUG = "-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_CXX_FLAGS_DEBUG=-O0"  # -g would only take time
KERNEL = "__global__ void idle() {}\nvoid launch() { idle<<<1, 1>>>(); }\n"


@pytest.fixture
def foreign(tmp_path):
    project = shutil.copytree(Path(__file__).parent / "foreign", tmp_path / "an experiment")
    for folder, backend in MODELS.items():
        add_model(project / folder, backend)
    return project


def add_model(folder, backend):
    folder.mkdir(parents=True)
    config = f'backend: "{backend}" instance_group {{ kind: KIND_CPU }}'
    (folder / "config.pbtxt").write_text(config)


def cmake(project, *arguments, check=True):
    environment = os.environ | quick_builds(project.parent)
    environment["CXXFLAGS"] = "-DNDEBUG"  # so the runtime is the one that other tests compiled
    return run("cmake", *arguments, cwd=project, env=environment, check=check)


def build(project, *options):
    cmake(project, "-S.", "-Bbuild", *options)
    cmake(project, "--build", "build", "-j2")
    assert (project / "build/after.txt").read_text() == (project / "build/before.txt").read_text()


def answers(repository):
    with Server(repository) as server, Client(server.grpc_url) as client:
        names = sorted(path.name for path in repository.iterdir())
        return {name: client.infer(name, {"X": [10]})["Y"].item() for name in names}


def runtime_for(route, folder):
    if route == "add_subdirectory":
        return shutil.copytree(RUNTIME, folder / "runtime")
    if route == "FetchContent":
        repository = copy_template(folder / "template")
        shutil.copy(ROOT / "CMakeLists.txt", repository)
        commit_all(repository)
        return repository
    source = shutil.copytree(RUNTIME, folder / "source")
    for step in ["-S.", "-Bbuild"], ["--build", "build"], ["--install", "build", "--prefix=../p"]:
        run("cmake", *step, cwd=source)
    shutil.rmtree(source)
    return (folder / "p").rename(folder / "moved prefix")


@pytest.mark.parametrize("route", ["add_subdirectory", "FetchContent", "find_package"])
def test_two_backends_by_each_route(foreign, tmp_path, route):
    options = [f"-DROUTE={route}", f"-DRUNTIME={runtime_for(route, tmp_path)}"]
    build(foreign, *options, *DEBUG * (route == "find_package"))
    assert not (foreign / "build/CTestTestfile.cmake").exists()
    assert answers(foreign / "build/model_repository") == {"finder": 11, "fitter": 12}

    cmake(foreign, "--install", "build", "--prefix=installed")
    shutil.rmtree(foreign / "build")
    assert answers(foreign / "installed/model_repository") == {"finder": 11, "fitter": 12}
    assert sorted(path.name for path in foreign.glob("installed/*/*") if path.is_file()) == [
        "run_pipeline",
        "run_pipeline_fitter",
    ]


@needs_nvcc
def test_cpu_and_cuda_side_by_side(foreign, tmp_path):
    (foreign / "kernel.cu").write_text(KERNEL)
    add_model(foreign / "models/on_gpu", "on_gpu")
    runtime = runtime_for("add_subdirectory", tmp_path)
    build(foreign, f"-DRUNTIME={runtime}", "-DMORE_LANGUAGES=CUDA", f"-DCMAKE_CUDA_COMPILER={NVCC}")
    libraries = sorted(foreign.glob("build/*.so"))
    assert {path.name: "libcudart" in run("readelf", "-d", path).stdout for path in libraries} == {
        "libtriton_finder.so": False,
        "libtriton_fitter.so": False,
        "libtriton_on_gpu.so": True,
    }
    assert answers(foreign / "build/model_repository")["on_gpu"] == 13


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("triton_pipeline_add_backend(finder PIPELINE fitter)", "already has a backend named"),
        ("triton_pipeline_add_backend(a PIPELINE fitter MODELS no)", "is not a folder"),
        ("triton_pipeline_add_backend(a PIPELINE fitter DEVICE gpu)", "DEVICE cpu|cuda"),
        ("add_adder(a 0 a.cu)\ntriton_pipeline_add_backend(a PIPELINE a)", "add CUDA to project"),
    ],
)
def test_a_mistake_is_named(foreign, line, cause):
    with (foreign / "CMakeLists.txt").open("a") as file:
        file.write(line)
    said = cmake(foreign, "-S.", "-Bbuild", f"-DRUNTIME={RUNTIME}", check=False).stdout
    assert cause in " ".join(said.split())


def test_a_generated_project_inside_shares_the_runtime_and_changes_no_setting(foreign, tmp_path):
    render(foreign, backend_name="tagger")
    lists = foreign / "CMakeLists.txt"
    marker = "note_settings(after.txt)"
    lists.write_text(lists.read_text().replace(marker, f"add_subdirectory(tagger)\n{marker}"))
    build(foreign, f"-DRUNTIME={runtime_for('add_subdirectory', tmp_path)}")
    assert not (foreign / "build/compile_commands.json").exists()
    assert (foreign / "build/tagger/model_repository/tagger/libtriton_tagger.so").exists()
    assert (
        "100% tests passed" in run("ctest", "--no-tests=error", cwd=foreign / "build/tagger").stdout
    )
