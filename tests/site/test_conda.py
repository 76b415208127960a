"""conda-forge's newest GCC, and the libraries that it made, beside a server that knows neither."""

import re

import pytest

from devtools.server import Server
from tests.site.sites import Site, activated, answer, library
from tests.template.support import run

PRELOADS = "as it must in production, with LD_PRELOAD="
MODERN = """
#include <triton_pipeline/pipeline.h>
#include <format>
#include <numeric>
#include <ranges>
#include <span>
#include <thread>

class Modern : public triton_pipeline::BaseCustomBackend {
  std::vector<int> runPipeline(std::vector<int> inputs) override {
    if (inputs.empty()) throw triton_pipeline::Error(std::format("{:.1f} values", 0.0));
    int sum = 0;
    std::jthread([&] {
      auto raised = std::span(inputs) | std::views::transform([](int x) { return x + 21; });
      sum = std::accumulate(raised.begin(), raised.end(), 0);
    }).join();
    return {std::stoi(std::format("{:d}", 2 * sum))};
  }
};
TRITON_PIPELINE(Modern)
"""
VENDOR = """
#include <format>
#include <iostream>
extern "C" int linkedValue() noexcept { std::cout.flush(); return std::stoi(std::format("{}", 9)); }
"""


@pytest.fixture(scope="module")
def conda():
    return activated()


@pytest.fixture(scope="module")
def modern(conda, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("conda"), conda)
    (site.root / "src/modern.cc").write_text(MODERN)
    site.add("my_backend", source="src/modern.cc")
    site.write("target_compile_features(my_backend PUBLIC cxx_std_20)")
    site.build()
    return site


def test_dev_serves_a_cxx20_pipeline_and_says_how(modern, conda):
    said = modern.dev("infer", "INPUT0=[0]")
    assert "[42]" in said
    assert said.count(f"{PRELOADS}{conda['CONDA_PREFIX']}/lib/libstdc++.so.6") == 1
    assert "0.0 values" in modern.dev("infer", "INPUT0=[]", "--no-build", status=1)
    assert "FAIL" not in modern.dev("doctor", "--no-build")


def test_the_fixtures_serve_it_too(modern):
    test = modern.root / "tests/test_model.py"
    test.write_text("def test(model):\n    assert model.infer({'INPUT0': [1]})['OUTPUT0'] == 44\n")
    assert "1 passed" in modern.python("-m", "pytest", "--triton-no-build", test)


def test_doctors_remedy_for_a_newer_libstdcxx_serves_the_install(modern, capsys):
    modern.cmake("--install", "build", "--prefix=installed")
    (installed,) = modern.root.glob("installed/model_repository/*/*.so")
    advice = modern.dev("doctor", "--library", installed, status=1)
    name, value = re.search(r"needs GLIBCXX.*start the server with (\w+)=(\S+)", advice).groups()
    assert "FAIL" not in modern.dev("doctor", "--library", installed, **{name: value})
    with Server(installed.parents[1], env={name: value}) as server:
        assert answer(server, "my_backend") == 42
    assert PRELOADS not in capsys.readouterr().err


def test_the_systems_compiler_links_a_library_of_condas(conda, tmp_path):
    compiler = {"compiler": conda["CXX"], "env": conda}
    vendor = library(tmp_path / "libvendor.so", VENDOR, "-std=c++20", **compiler)
    main = 'extern "C" int linkedValue(); int main() { return linkedValue(); }'
    plain = run("c++", "-xc++", "-", "-xnone", vendor, input=main, cwd=tmp_path, check=False)
    if plain.returncode == 0:
        pytest.skip("this system's libstdc++ is as new as conda's")
    site = Site(tmp_path)
    site.write(
        "add_library(Vendor::core SHARED IMPORTED)",
        f'set_target_properties(Vendor::core PROPERTIES IMPORTED_LOCATION "{vendor}")',
        "add_library(vendor INTERFACE)",
        "target_link_libraries(vendor INTERFACE $<BUILD_INTERFACE:Vendor::core>)",
    )
    site.add("my_backend", "vendor")
    said = site.dev("infer")
    assert "[9]" in said
    assert PRELOADS in said
    run(site.root / "build/run_pipeline", "--describe")
