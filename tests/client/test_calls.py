"""One call gives the same on servers and in the caller's process."""

import json
import sys
from pathlib import Path

import pytest

from tests.runtime.building import RUNTIME
from tests.template.support import run

SCENARIOS = [
    *("input_forms", "outputs", "text_and_batches", "untyped", "errors"),
    *("callbacks", "giving_up", "streams", "sequences", "threads"),
]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_on_two_servers(built, servers, scenario):
    run(built / "scenarios", scenario, ", ".join(server.grpc_url for server in servers))


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_locally(built, scenario):
    run(built / "scenarios", scenario, "local")


def test_the_build_describes_the_models_as_clients_see_them(built):
    """scripts/tidy.py makes its headers from the same folder."""
    stored = Path(__file__).with_name("models") / "tagger.json"
    assert json.loads((built / "client/tagger.json").read_text()) == json.loads(stored.read_text())


def test_a_plugin_links_the_pipeline_with_no_grpc(built):
    program = (
        "import ctypes, sys; plugin = ctypes.CDLL(sys.argv[1]); x = ctypes.c_float(2);"
        "print(plugin.labelFromRunner(x), plugin.labelFromClient(x))"
    )
    assert run(sys.executable, "-c", program, built / "libplugin.so").stdout == "6 6\n"
    assert "grpc" not in run("ldd", built / "libplugin.so").stdout


def test_wrong_types_do_not_compile(built, tmp_path):
    mistakes = {
        "in.hits = std::vector<double>(3)": "another type of number",
        "in.hits = std::vector<Mixed>(3)": "must have the tensor's type",
        "in.hits = std::vector<Short>(3)": "must have the size",
        "in.hits = tp::View<float, 3>()": "another rank",
        "in.offset = 0.1": "does not fit the input's type",
    }
    source = tmp_path / "mistakes.cc"
    source.write_text(
        "#include <tagger/client.h>\nnamespace tp = triton_pipeline;\n"
        "struct Mixed { float x, y; int z; }; struct Short { float x, y; };\n"
        f"void f(tagger::Inputs& in) {{ {'; '.join(mistakes)}; }}\n"
    )
    folders = f"-I{RUNTIME / 'include'}", f"-I{built / 'client/include'}"
    said = run("c++", "-std=c++17", "-fsyntax-only", *folders, source, check=False).stdout
    errors = [line for line in said.splitlines() if "static assertion failed" in line]
    assert [m for m in mistakes.values() if not any(m in error for error in errors)] == []
