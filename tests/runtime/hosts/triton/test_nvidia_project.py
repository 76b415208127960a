"""A project generated with backend_utils=nvidia."""

import os
import shutil
import subprocess

import pytest

from devtools.client import Client
from devtools.server import Server
from tests.runtime.cuda.projects import built_project, configured
from tests.template.support import run


def test_without_the_utilities_configuring_says_what_to_do(tmp_path):
    env = {key: value for key, value in os.environ.items() if key != "TRITON_UTILS_PREFIX"}
    nowhere = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_PACKAGE=ONLY"]
    project, done = configured(tmp_path, *nowhere, env=env, backend_utils="nvidia")
    said = " ".join(done.stdout.split())
    assert done.returncode != 0
    assert "TRITON_BACKEND_UTILS is ON, but no installed TritonCommon was found" in said
    assert "-DCMAKE_PREFIX_PATH=<prefix>" in said
    run("cmake", project / "build", "-DTRITON_BACKEND_UTILS=OFF", env=env)


@pytest.mark.nvidia_utils
def test_it_builds_installs_and_serves(tmp_path):
    project = built_project(tmp_path, "-DBUILD_TESTING=OFF", backend_utils="nvidia")
    installed = tmp_path / "installed"
    run("cmake", "--install", project / "build", "--prefix", installed)
    shutil.rmtree(project)
    (library,) = installed.glob("model_repository/**/*.so")
    assert "BackendOutputResponder" in subprocess.check_output(["nm", "-C", library], text=True)
    with Server(installed / "model_repository") as server, Client(server.grpc_url) as client:
        assert client.infer("my_backend", {"INPUT0": [4, 2]})["OUTPUT0"].tolist() == [4, 2]
