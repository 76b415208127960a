"""Each folder of the runtime uses only the folders above it: their headers, and their symbols."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.runtime.building import ROOT, RUNTIME

SOURCE = RUNTIME / "src"
LOWER = ["core", "device", "tensor", "calls", "model", "ports", "services", "crash", "engine"]
MAY_USE = {
    **{layer: LOWER[:index] for index, layer in enumerate(LOWER)},
    "hosts/process": LOWER,
    "hosts/triton": [*LOWER, "hosts/process"],
    "hosts/local": LOWER,
    "tools": [*LOWER, "hosts/local"],
    "client/local": ["core", "calls", "model", "hosts/local", "client"],
    "client/grpc": ["core", "calls", "client"],
    "client/header": ["core"],
    "client": ["core", "tensor", "calls"],
}
# The client's symbols are held to its parts by the link of a project that has nothing else.
BACKEND = [layer for layer in MAY_USE if not layer.startswith("client")]


def layer_of(path):
    return next(layer for layer in MAY_USE if path.is_relative_to(SOURCE / layer))


def test_the_manual_lists_the_layers_in_their_order():
    manual = (ROOT / "docs/architecture.md").read_text()
    assert re.findall(r"^\| `src/([\w/]+)/`", manual, re.MULTILINE) == [*BACKEND, "client"]


def test_includes_point_one_way():
    edges = {
        (layer_of(path), layer_of(SOURCE / header), path.name)
        for path in SOURCE.rglob("*.*")
        for header in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)
    }
    assert ("engine", "services", "scheduler.h") in edges
    assert [edge for edge in edges if edge[1] not in [edge[0], *MAY_USE[edge[0]]]] == []
    assert not any('#include "' in path.read_text() for path in RUNTIME.glob("include/*/*"))


@pytest.fixture
def symbols(tmp_path):
    """For each layer, what it defines and what it leaves to others."""

    def of(layer):
        files = (SOURCE / layer).rglob("*.cc")
        unit = tmp_path / f"{layer.replace('/', '_')}.cc"
        needs_nothing = [path for path in files if path.stem not in {"linked", "nvidia"}]
        # A library links one of the two launchers.
        needs_nothing = [path for path in needs_nothing if path.stem != "in_process"]
        unit.write_text("".join(f'#include "{path}"\n' for path in sorted(needs_nothing)))
        compiler = [os.environ.get("CXX", "c++"), "-std=c++17", f"-I{SOURCE}"]
        compiler += [f"-I{RUNTIME / 'include'}", "-c", unit, "-o", unit.with_suffix(".o")]
        subprocess.run(compiler, check=True)
        listing = subprocess.check_output(["nm", "-C", unit.with_suffix(".o")], text=True)
        found = re.findall(r"^.{16} (\w) (.*)", listing, re.MULTILINE)
        return [{name for kind, name in found if kind in kinds} for kinds in ("TDBR", "U")]

    with ThreadPoolExecutor(2) as pool:
        return dict(zip(BACKEND, pool.map(of, BACKEND), strict=True))


def test_symbols_point_one_way(symbols):
    """The public headers declare every layer's functions, so includes alone do not show it."""
    edges = {
        (user, owner): needed & defined
        for user, (_, needed) in symbols.items()
        for owner, (defined, _) in symbols.items()
    }
    assert edges["engine", "services"]
    assert {e: names for e, names in edges.items() if names and e[1] not in MAY_USE[e[0]]} == {}
    assert [
        layer
        for layer in symbols
        if re.search("TRITON(?!BACKEND_Pipeline)", str(symbols[layer][1]))
    ] == ["hosts/triton"]


def test_no_two_classes_have_one_name():
    """Parts compile apart, and the linker would silently mix the two's inline functions."""
    text = "".join(path.read_text() for path in SOURCE.rglob("*.*"))
    text = re.sub(r"^namespace \{$.*?^\}  // namespace$", "", text, flags=re.MULTILINE | re.DOTALL)
    names = re.findall(r"^(?:class|struct) (\w+) (?:final )?(?:\{|: )", text, re.MULTILINE)
    assert "Scheduler" in names
    assert {name for name in names if names.count(name) > 1} == set()
