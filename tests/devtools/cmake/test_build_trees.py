"""`dev` builds and uses the project that it is run in, wherever that came from."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest

from tests.devtools.models import ECHO, add_model, add_project, echo_config
from tests.devtools.processes import python
from tests.devtools.test_fixtures import run_tests
from tests.template.support import compiler_cache, files_of, render, run

DOUBLING = ECHO.replace("t.as_numpy()", "t.as_numpy() * 2")
SOURCE = "model_repository/hits/1/model.py"


def copy(source, destination):
    subprocess.run(["cp", "-a", source, destination], check=True)
    return destination


def answer(dev, *args):
    return json.loads(dev("infer", "--json", *args).stdout.splitlines()[-1])


@pytest.fixture
def original(tmp_path):
    root = add_project(tmp_path / "original")
    add_model(root / "model_repository", "hits", echo_config("HITS", "INT32", [1]))
    run("cmake", "-S", root, "-B", root / "build", "-DMY_OPTION:BOOL=ON")
    run("cmake", "--build", root / "build")
    return root


@pytest.mark.parametrize("relocate", [copy, shutil.move])
def test_a_relocated_tree_is_made_anew(original, relocate, tmp_path, dev, monkeypatch):
    (original / "build/notes.txt").write_text("mine")
    before = files_of(original)
    root = relocate(original, tmp_path / "original 2")
    (root / SOURCE).write_text(DOUBLING)
    monkeypatch.chdir(root)
    assert f"was made for {original}" in dev("infer", "--no-build", status=1).output
    assert f"was made for {original}" in run_tests(root, "--triton-no-build")
    assert answer(dev, "HITS=3") == {"OUT_HITS": [6]}
    assert (root / "build/notes.txt").read_text() == "mine"
    assert "MY_OPTION:BOOL=ON" in (root / "build/CMakeCache.txt").read_text()
    assert relocate is shutil.move or files_of(original) == before


def test_the_fixtures_test_the_copy(original, tmp_path):
    root = copy(original, tmp_path / "copy")
    (root / SOURCE).write_text(DOUBLING)
    assert "1 failed" in run_tests(root)


def test_a_tree_outside_follows_its_moved_project(original, tmp_path, dev, monkeypatch):
    run("cmake", "-S", original, "-B", tmp_path / "scratch")
    monkeypatch.chdir(shutil.move(original, tmp_path / "moved"))
    assert answer(dev, "HITS=3", "--build-dir", tmp_path / "scratch") == {"OUT_HITS": [3]}


@pytest.mark.parametrize(
    ("folder", "args", "said"),
    [
        ("original/build", [], "is the build tree of"),
        ("original/build", ["--no-build"], "is the build tree of"),
        ("third/build", [], "is the build tree of"),
        ("original", [], "holds sources"),
        ("installed", [], "would replace its models"),
    ],
)
def test_anothers_folder_is_left_alone(original, tmp_path, dev, monkeypatch, folder, args, said):
    monkeypatch.chdir(copy(original, tmp_path / "copy"))
    copy(original, tmp_path / "third")
    shutil.copytree(original / "model_repository", tmp_path / "installed/model_repository")
    before = files_of(tmp_path)
    assert said in dev("infer", "--build-dir", tmp_path / folder, *args, status=1).output
    assert files_of(tmp_path) == before


RECORDED = """
cmake_minimum_required(VERSION 3.22)
project(several NONE)
function(triton_pipeline_add_backend name)
  set(models "${CMAKE_SOURCE_DIR}/${name} models")
  set(out "${CMAKE_BINARY_DIR}/${name}")
  add_custom_target(${name} ALL COMMAND ${CMAKE_COMMAND} -E copy_directory ${models} ${out})
  file(GENERATE OUTPUT "triton_pipeline/${name}-$<CONFIG>.txt" CONTENT "format=1\\nname=${name}
config=$<CONFIG>\\nsource=${CMAKE_SOURCE_DIR}\\nmodels=${models}\\nrepository=${out}
library=${out}.so\\nprogram=${out}.exe\\ntargets=${name}\\n")
endfunction()
triton_pipeline_add_backend(first)
triton_pipeline_add_backend(second)
"""


def test_the_records_say_where_each_backends_models_are(tmp_path, dev, monkeypatch):
    (tmp_path / "CMakeLists.txt").write_text(RECORDED)
    config = echo_config("HITS", "INT32", [1])
    add_model(tmp_path / "first models", "first", config)
    add_model(tmp_path / "second models", "doubling", config, DOUBLING)
    monkeypatch.chdir(tmp_path)
    assert answer(dev, "HITS=3") == {"OUT_HITS": [3]}
    assert answer(dev, "HITS=3", "-m", "doubling") == {"OUT_HITS": [6]}

    # CMake leaves the record, and the models, of a backend that is no longer added.
    (tmp_path / "CMakeLists.txt").write_text(RECORDED.rpartition("triton_pipeline_add")[0])
    assert "unknown model" in dev("infer", "-m", "doubling", status=1).output


@pytest.fixture
def generate(tmp_path, monkeypatch):
    """A C++ project, and a folder of inputs for it."""
    np.save(tmp_path / "INPUT0.npy", np.int32([5]))

    def generate(folder):
        root = render(folder)
        use(root)
        return root

    def use(root):
        monkeypatch.chdir(root)
        for name, value in compiler_cache(root).items():
            monkeypatch.setenv(name, value)

    generate.use = use
    return generate


def test_a_copy_compiles_its_own_sources(generate, tmp_path, dev):
    original = generate(tmp_path)
    dev("config")
    root = copy(original, tmp_path / "copy")
    generate.use(root)
    for path in root / "src/pipeline.cc", root / "model_repository/my_backend/config.pbtxt":
        edited = path.read_text().replace('"OUTPUT0"', '"RENAMED"')
        path.write_text(edited)
    dev("config", "--write")
    assert path.read_text() == edited
    assert answer(dev, "INPUT0=[5]", "--no-build") == {"RENAMED": [5]}


@pytest.mark.skipif(not shutil.which("ninja"), reason="ninja is not installed")
def test_ninja_multi_config_builds_release(generate, tmp_path, dev, monkeypatch):
    root = generate(tmp_path)
    monkeypatch.setenv("CMAKE_GENERATOR", "Ninja Multi-Config")
    first_build = python("-m", "devtools.first_build", "build", env=os.environ)
    assert "its C++ test passed" in first_build.stdout
    done = python("-m", "devtools", "run", tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Release/run_pipeline" in done.stderr
    assert not list(root.glob("build/Debug/*"))
    assert "FAIL" not in dev("doctor").stdout


LARGER = """
cmake_minimum_required(VERSION 3.22)
project(experiment LANGUAGES CXX)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
add_custom_target(the_rest ALL COMMAND ${CMAKE_COMMAND} -E false)
add_subdirectory(services/my_backend)
"""


def test_a_subdirectory_of_a_larger_project(generate, tmp_path, dev):
    larger = tmp_path / "larger"
    root = generate(larger / "services")
    (larger / "CMakeLists.txt").write_text(LARGER)
    run("cmake", "-S", larger, "-B", larger / "build", "-DCMAKE_BUILD_TYPE=Release")
    assert answer(dev, "INPUT0=[5]") == {"OUTPUT0": [5]}
    assert "FAIL" not in dev("doctor", "--build-dir", larger / "build").stdout
    assert f"{larger}/build/bin/run_pipeline" in python("-m", "devtools", "run", tmp_path).stderr
    assert not (root / "build").exists()

    moved = shutil.move(larger, tmp_path / "moved")
    generate.use(moved / "services/my_backend")
    assert "agrees" in dev("config").stdout
    assert (moved / "build/bin/run_pipeline").exists()
