import os
import shutil
from pathlib import Path

import pytest

from devtools.server import wheels
from devtools.server.cache import cached
from tests.deploy.images.engines import Buildah
from tests.deploy.support import program, run

ENTRY_POINT = "/opt/nvidia/nvidia_entrypoint.sh"
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


@pytest.fixture(scope="session")
def buildah(tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("making the base image with debootstrap needs root")
    folder = tmp_path_factory.mktemp("buildah")
    yield Buildah(folder)
    shutil.rmtree(folder)  # gigabytes, and pytest keeps its last runs


@pytest.fixture(scope="session")
def base(buildah, tmp_path_factory):
    """Stands for NVIDIA's image: a bare Debian 12, the wheel's server and an entry point."""
    debootstrap = [program("debootstrap"), "--variant=minbase", "bookworm"]
    debian = cached("debian-12", lambda folder: run(*debootstrap, folder))
    links = tmp_path_factory.mktemp("links")
    (links / "opt").mkdir()
    (links / "opt/tritonserver").symlink_to("wheel/pytriton/tritonserver")
    (links / "usr/local/cuda/compat").mkdir(parents=True)
    (links / "usr/local/cuda/compat").chmod(0o777)
    files = [
        (debian, "/"),
        (links, "/"),
        (wheels.install().parents[3], "/opt/wheel"),
        (Path(__file__).with_name("entry_point.sh"), ENTRY_POINT),
        (CERTIFICATES, CERTIFICATES),  # for conda's packages
    ]
    search = "/opt/tritonserver/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    buildah.assemble("base", files, f"--env=PATH={search}", f'--entrypoint=["{ENTRY_POINT}"]')
    return "localhost/base"
