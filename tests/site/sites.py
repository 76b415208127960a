"""A generated project whose backends link, and open, small libraries that the tests make."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from devtools.client import Client
from tests.template.support import quick_builds, render, run

HOST = Path(__file__).parent / "pipelines/host.cc"
CONFIG = """
instance_group { kind: KIND_CPU }
input { name: "INPUT0" data_type: TYPE_INT32 dims: [-1] }
output { name: "OUTPUT0" data_type: TYPE_INT32 dims: [-1] }
"""
NEEDS_THE_PIPELINE = """
namespace geometry { int layers(); }
extern "C" int plugged() { return geometry::layers(); }
"""


def says(value):
    return f'extern "C" int linkedValue() {{ return {value}; }}'


def library(path, source, *flags, compiler="c++", env=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = [compiler, "-shared", "-fPIC", "-o", path, f"-Wl,-soname,{path.name}"]
    run(*command, "-xc++", "-", "-xnone", *flags, input=source, env=env)
    return path


def answer(server, model, **parameters):
    with Client(server.grpc_url) as client:
        return client.infer(model, {"INPUT0": [0]}, parameters=parameters)["OUTPUT0"].item()


def activated():
    """The variables, once the tests' conda environment is active."""
    prefix = os.environ.get("TESTS_CONDA_PREFIX")
    if not prefix:
        pytest.skip(
            "conda's gxx_linux-64 is not installed, or TESTS_CONDA_PREFIX does not say where"
        )
    script = (
        'for f in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$f"; done &> /dev/null; env -0'
    )
    env = os.environ | {"CONDA_PREFIX": prefix, "PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    listing = run("bash", "-c", script, env=env).stdout
    return dict(entry.split("=", 1) for entry in listing.split("\0") if entry)


class Site:
    def __init__(self, folder, env=os.environ):
        self.root = render(folder, isolation="none")
        self.env = {**env, **quick_builds(self.root), "PYTHONPATH": str(self.root)}
        self.lists = self.root / "CMakeLists.txt"
        self.repository = self.root / "build/model_repository"
        self._start = self.lists.read_text().partition("add_library(")[0]
        shutil.copy(HOST, self.root / "src")
        self.clear()

    def clear(self):
        self.lists.write_text(self._start)
        shutil.rmtree(self.root / "model_repository")

    def model(self, name):
        return self.root / "model_repository" / name

    def add(self, name, *links, options="", source="src/host.cc", **parameters):
        """A backend, with a model of its name."""
        self.model(name).mkdir(parents=True, exist_ok=True)
        given = "".join(
            f'parameters {{ key: "{key}" value {{ string_value: "{value}" }} }}\n'
            for key, value in parameters.items()
        )
        (self.model(name) / "config.pbtxt").write_text(f'backend: "{name}"{CONFIG}{given}')
        quoted = " ".join(f'"{link}"' for link in links)
        self.write(
            f"add_library({name} OBJECT {source})",
            f"triton_pipeline_add_backend({name} PIPELINE {name} {options})",
            f"target_link_libraries({name} PUBLIC triton_pipeline::headers {quoted})",
        )

    def write(self, *lines):
        self.lists.write_text("\n".join([self.lists.read_text(), *lines, ""]))

    def cmake(self, *arguments):
        return run("cmake", *arguments, cwd=self.root, env=self.env).stdout

    def build(self, *options):
        self.cmake("-S.", "-Bbuild", *options)
        self.cmake("--build", "build", "-j2")

    def dev(self, *arguments, **options):
        return self.python("-m", "devtools", *arguments, **options)

    def python(self, *arguments, status=0, **variables):
        command = sys.executable, *arguments
        done = run(*command, cwd=self.root, env=self.env | variables, check=False)
        assert done.returncode == status, done.stdout
        return done.stdout
