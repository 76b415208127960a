"""The oldest GCC that the manual allows, Clang, and Clang's own C++ library."""

import os
import shutil

import pytest
from tritonclient.utils import InferenceServerException

from devtools.server import Server
from tests.runtime.building import RUNTIME, SOURCE
from tests.site.sites import Site, answer
from tests.template.support import run

pytestmark = pytest.mark.slow

LIBCXX = {"CXX": "clang++", "CXXFLAGS": "-stdlib=libc++"}
CALLER = """
#include <triton_pipeline/pipeline.h>

class Caller : public triton_pipeline::BaseCustomBackend {
  std::vector<int> runPipeline(std::vector<int> inputs) override {
    if (!request().hasParameter("callee")) return {42};
    const auto callee = context().model(request().parameter<std::string>("callee"));
    const auto result = callee.infer({{"INPUT0", inputs}}).get();
    return {result.output<int, 1>("OUTPUT0")[0] + 1};
  }
};
TRITON_PIPELINE(Caller)
"""


def require(compiler, *flags):
    source = "#include <future>"
    command = [compiler, *flags, "-fsyntax-only", "-xc++", "-"]
    if not shutil.which(compiler) or run(*command, input=source, check=False).returncode:
        pytest.skip(f"{' '.join([compiler, *flags])} is not installed")


@pytest.mark.parametrize("compiler", [os.environ.get("TESTS_OLDEST_GCC", "g++-9"), "clang++"])
def test_the_runtime_and_the_test_pipelines_compile(compiler):
    require(compiler)
    folders = {path.parent for path in RUNTIME.glob("src/**/*.cc")}
    folders.remove(RUNTIME / "src/client/grpc")  # which needs a gRPC for that compiler
    seams = {folder for folder in folders if folder.name in {"cuda", "launchers", "movers"}}
    units = [sorted(folder.glob("*.cc")) for folder in folders - seams]
    units += [[path] for path in (*RUNTIME.glob("**/launchers/*.cc"), *SOURCE.glob("p*/*.cc"))]
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    flags += [f"-I{RUNTIME / 'include'}", f"-I{RUNTIME / 'src'}", f"-I{SOURCE / 'programs'}"]
    assert len(units) > 20
    for unit in units:
        source = "".join(f'#include "{path}"\n' for path in unit)
        done = run(compiler, *flags, "-xc++", "-", input=source, check=False)
        assert done.returncode == 0, done.stdout


@pytest.fixture
def libcxx(tmp_path):
    require(*LIBCXX.values())
    site = Site(tmp_path, os.environ | LIBCXX)
    (site.root / "src/caller.cc").write_text(CALLER)
    return site


def test_libcxx_is_kept_out_of_the_servers_process(libcxx):
    libcxx.add("my_backend", source="src/caller.cc")
    libcxx.write()
    said = libcxx.dev("infer", status=1)
    assert "configure with -DTRITON_PIPELINE_ISOLATION=process" in said.splitlines()[-1]


def test_where_no_isolation_is_chosen_libcxx_gets_workers(libcxx):
    for name in "first", "second":
        libcxx.add(name, source="src/caller.cc")
    libcxx.write()
    libcxx.env["CMAKE_BUILD_TYPE"] = "Debug"
    run("cmake", "-Bbuild", "-DTRITON_PIPELINE_ISOLATION=", cwd=libcxx.root, env=libcxx.env)
    libcxx.build()
    with Server(libcxx.repository) as server:
        with pytest.raises(InferenceServerException, match='model "absent"'):
            answer(server, "first", callee="absent")
        assert answer(server, "first", callee="second") == 43
