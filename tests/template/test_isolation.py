"""What the answer `isolation` makes of a project."""

import os
import re
import shutil

import pytest

from devtools.client import Client
from devtools.cmake.build_tree import BuildTree
from devtools.server import Server, ServerError
from tests.template.support import quick_builds, render, run
from tests.template.workbench import NAME, Workbench


def test_a_new_project_runs_in_workers_passes_its_tests_and_answers_once_installed(tmp_path):
    bench = Workbench(tmp_path)
    bench.load(render(tmp_path / "generated", backend_name=NAME))
    assert "100% tests passed" in bench.ctest()
    assert " passed" in bench.pytest()
    run("cmake", "--install", bench.build, "--prefix", tmp_path / "installed")
    shutil.rmtree(bench.project)
    models = (tmp_path / "installed").rename(tmp_path / "moved") / "model_repository"
    with Server(models) as server, Client(server.grpc_url) as client:
        assert client.infer(NAME, {"INPUT0": [7]})["OUTPUT0"].tolist() == [7]
        (models / NAME / f"triton_{NAME}_worker").unlink()
    with pytest.raises(ServerError, match=f"triton_{NAME}_worker"):
        Server(models).start()


def test_isolation_is_compiled_only_where_it_is_on(tmp_path):
    project = render(tmp_path, isolation="none")
    environment = {**os.environ, **quick_builds(project)}

    def compiled(*options):
        run("cmake", "-B", "build", "-GUnix Makefiles", *options, cwd=project, env=environment)
        run("cmake", "--build", "build", "-j2", cwd=project, env=environment)
        # Sources are compiled in groups, so ask the compiler what it read.
        return " ".join(path.read_text() for path in project.glob("build/**/*.o.d"))

    sources = compiled()
    assert "hosts/triton/" in sources
    assert "hosts/process/" not in sources
    assert "hosts/process/" in compiled("-DTRITON_PIPELINE_ISOLATION=process")


@pytest.mark.parametrize(
    ("options", "isolated"),
    [
        ([], {"first"}),
        (["-DTRITON_PIPELINE_ISOLATION=none"], set()),
        (["-DTRITON_PIPELINE_ISOLATION=process"], {"first", "own", "second"}),
    ],
)
def test_in_a_larger_project_the_answer_holds_for_its_own_backend(tmp_path, options, isolated):
    render(tmp_path, backend_name="first", isolation="process")
    render(tmp_path, backend_name="second", isolation="none")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(larger CXX)\nset(BUILD_TESTING OFF)\n"
        "add_subdirectory(first)\nadd_subdirectory(second)\n"
        "triton_pipeline_add_backend(own PIPELINE pipeline)\n"
    )
    second = tmp_path / "second/CMakeLists.txt"
    second.write_text(re.sub(r"\bpipeline(?=[ )])", "other", second.read_text()))
    run("cmake", "-B", "build", *options, cwd=tmp_path)
    backends = BuildTree(tmp_path / "build").backends(tmp_path)
    assert len(backends) == 3
    assert {backend.name for backend in backends if backend.worker} == isolated
