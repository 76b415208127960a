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
from tests.template.support import files_of, quick_builds, render, run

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


@pytest.fixture
def generate(tmp_path, monkeypatch):
    """A C++ project, and a folder of inputs for it."""
    (tmp_path / "event").mkdir()
    np.save(tmp_path / "event/INPUT0.npy", np.int32([5]))

    def generate(folder):
        root = render(folder)
        use(root)
        return root

    def use(root):
        monkeypatch.chdir(root)
        for name, value in quick_builds(root, make=True).items():
            monkeypatch.setenv(name, value)

    generate.use = use
    return generate


SECOND = """
add_library(other OBJECT src/other.cc)
target_link_libraries(other PUBLIC triton_pipeline::headers)
triton_pipeline_add_backend(second PIPELINE other MODELS "more models")
"""


def add_second_backend(root):
    """Its one model is "renamed", whose output is RENAMED. Gives that model's config."""
    source = (root / "src/pipeline.cc").read_text()
    (root / "src/other.cc").write_text(source.replace('"OUTPUT0"', '"RENAMED"'))
    model = shutil.copytree(root / "model_repository/my_backend", root / "more models/renamed")
    config = model / "config.pbtxt"
    text = config.read_text().replace('backend: "my_backend"', 'backend: "second"')
    config.write_text(text.replace('"my_backend"', '"renamed"').replace("OUTPUT0", "RENAMED"))
    with (root / "CMakeLists.txt").open("a") as file:
        file.write(SECOND)
    return config


def test_two_backends_in_one_project(generate, tmp_path, dev):
    root = generate(tmp_path)
    one_backend = (root / "CMakeLists.txt").read_text()
    config = add_second_backend(root)
    assert answer(dev, "INPUT0=[5]") == {"OUTPUT0": [5]}
    assert answer(dev, "INPUT0=[5]", "-m", "renamed") == {"RENAMED": [5]}
    done = python("-m", "devtools", "run", tmp_path / "event", "--model=renamed", "--no-build")
    assert "build/run_pipeline_second " in done.stderr
    assert np.load(root / "outputs/RENAMED.npy").tolist() == [5]

    right = config.read_text()
    config.write_text(right.replace("RENAMED", "OUTPUT0"))
    assert "my_backend/config.pbtxt agrees" in dev("config", "--write", "--no-build").stdout
    assert config.read_text() == right
    assert "FAIL" not in dev("doctor").stdout

    (root / "CMakeLists.txt").write_text(one_backend)
    assert "unknown model" in dev("infer", "-m", "renamed", status=1).output
    assert "renamed" not in dev("config", "--no-build").stdout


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
    done = python("-m", "devtools", "run", tmp_path / "event")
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
    assert (
        f"{larger}/build/bin/run_pipeline"
        in python("-m", "devtools", "run", tmp_path / "event").stderr
    )

    cmake = root / "CMakeLists.txt"
    sound = cmake.read_text()
    cmake.write_text(f"{sound}no_such_command()\n")
    for _ in range(2):  # the second time, the tree has no records
        assert "no_such_command" in dev("config", status=1).output
    cmake.write_text(sound)
    dev("config")
    add_second_backend(root)
    assert dev("config").stdout.count("agrees") == 2
    assert not (root / "build").exists()

    moved = shutil.move(larger, tmp_path / "moved")
    generate.use(moved / "services/my_backend")
    assert "agrees" in dev("config").stdout
    assert (moved / "build/bin/run_pipeline").exists()
