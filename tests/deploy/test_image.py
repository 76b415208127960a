"""The tree that the Dockerfile installs, with its sources and its build tree deleted."""

import os
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from devtools.client import Client
from devtools.server import ServerError
from tests.deploy import dockerfile
from tests.deploy.support import generate, program, replaced, run
from tests.runtime.hosts.process import processes


def test_the_server_is_not_root(server):
    status = Path(f"/proc/{server.pid}/status").read_text()
    assert re.search(r"^Uid:\s+(\d+)", status, re.MULTILINE)[1] == str(os.geteuid() or 1000)


def test_the_third_party_library_comes_from_the_installed_tree(image, server):
    maps = "".join(map(processes.mappings, processes.children(server.pid)))
    assert set(re.findall(r"/\S*libcalibration\S*", maps)) == {
        str(image.prefix / "lib/libcalibration.so")
    }


def test_without_that_library_the_build_check_and_the_load_fail(image):
    library = image.prefix / "lib"
    hidden = library.rename(image.prefix / "hidden")
    try:
        assert "libcalibration.so" in run(image.prefix / "bin/run_pipeline", check=False).stdout
        with pytest.raises(ServerError, match=r"libcalibration\.so"):
            image.serve().start()
    finally:
        hidden.rename(library)


def test_everyone_can_read_the_models_files(image):
    assert (image.prefix / "model_repository/my_backend/1/geometry.txt").stat().st_mode & 0o004


def test_the_health_check_follows_the_server(image, server):
    name, *options, url = image.stage.healthcheck
    url = replaced(url, {"localhost:8000": server.http_url})
    run(program(name), *options, url)
    unknown = replaced(url, {"/health/": "/models/absent/"})
    assert run(name, *options, unknown, check=False).returncode != 0


STAND_INS = {
    "dpkg-query": 'case " $INSTALLED " in *" $4 "*) echo installed ;; *) exit 1 ;; esac',
    "apt-get": 'shift 2; echo apt-get "$@"',
    "cmake": 'echo "cmake version $CMAKE"',
    "python3": 'echo python3 "$@"',
}
APT = "apt-get update\napt-get install --yes --no-install-recommends "


@pytest.mark.parametrize(
    ("arguments", "installed", "cmake", "expected"),
    [
        ("run", "", "", APT + "curl binutils\n"),
        ("run", "curl binutils", "", ""),
        ("build gdb", "binutils curl g++", "3.22.1", APT + "cmake make gdb\n"),
        (
            "build",
            "binutils curl cmake g++ make",
            "3.16.3",
            "python3 -m pip install --no-cache-dir cmake>=3.22,<4\n",
        ),
    ],
)
def test_only_missing_packages_are_installed(
    projects, tmp_path, arguments, installed, cmake, expected
):
    search = f"{tmp_path}:{Path(program('dpkg')).parent}:/bin"
    for name, body in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    script = projects["plain"] / "deploy/install_packages.sh"
    env = {"PATH": search, "INSTALLED": installed, "CMAKE": cmake}
    assert run("sh", script, *arguments.split(), env=env).stdout == expected


def test_an_image_with_no_worker_serves_as_its_user(image, tmp_path):
    context = generate(tmp_path, isolation="none")
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        stage = dockerfile.build(context, Path(name), prepare=lambda _: None)
        shutil.rmtree(context)
        with replace(image, stage=stage).serve() as server, Client(server.grpc_url) as client:
            assert client.infer("my_backend", {"INPUT0": [7]})["OUTPUT0"].tolist() == [7]
        assert not list(stage.root.rglob("model_repository/*/triton_my_backend_worker"))
