"""What may import what, and which imports users can rely on."""

import ast
import importlib
from importlib.util import resolve_name
from pathlib import Path

import pytest

import devtools
from tests.devtools.processes import python

PACKAGE = Path(devtools.__file__).parent
# Each may import only from itself and from those before it.
ORDER = [
    *("__init__", "__version__", "errors", "extras", "tables", "text_files", "scaffold"),
    *("cmake", "tensors", "config", "server", "client", "formats", "project", "bench"),
    *("compare", "check", "cli"),
    *("__main__", "first_build", "server_reports", "model_fixture", "fixtures", "perf_analyzer"),
]
PUBLIC = {
    "devtools.cli": ["main"],
    "devtools.client": ["Client", "Response", "Tls"],
    "devtools.errors": ["DevError"],
    "devtools.first_build": ["main"],
    "devtools.fixtures": ["Model", "model", "triton_client", "triton_server"],
    "devtools.perf_analyzer": ["Load", "Measurement", "install", "measure"],
    "devtools.server": ["Server", "ServerError"],
}


def imported_by(path):
    """Full dotted names, wherever in the file they are imported."""
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    uses = {}
    for path in PACKAGE.rglob("*.py"):
        room = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        ours = [name for name in imported_by(path) if name.startswith("devtools.")]
        uses.setdefault(room, set()).update(name.split(".")[1] for name in ours)
    assert {*uses, "__version__"} == set(ORDER)
    assert "project" in uses["cli"]
    backwards = [(a, b) for a in uses for b in uses[a] if ORDER.index(b) > ORDER.index(a)]
    # `Client.local` and `Client.infer_columns` import their parts when they are called.
    assert sorted(backwards) == [("client", "formats"), ("client", "project")]


@pytest.mark.parametrize("module", PUBLIC)
def test_public_names_are_there(module):
    assert set(PUBLIC[module]) <= set(dir(importlib.import_module(module)))


def test_the_package_runs_as_dev():
    assert "Usage: dev " in python("-m", "devtools", "--help").stdout


def test_the_first_build_needs_only_the_standard_library():
    without_packages = "-S", "-c"
    assert python(*without_packages, "import click").returncode != 0
    done = python(*without_packages, "import devtools.first_build")
    assert done.returncode == 0, done.stderr
