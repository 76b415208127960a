import platform
import shlex
from pathlib import Path

import pytest

from devtools.server import wheels
from devtools.server.cache import WHEEL_RECORD, cached
from tests.template.support import run, tool

RELEASE = "2.73.0"  # 26.09


def install(folder):
    """The wheel, and the Python and glibc that it needs."""
    environment = ["--prefix", folder / "conda", "--channel", "conda-forge"]
    packages = ["python=3.12", "pip", "libstdcxx>=14", "sysroot_linux-64=2.39"]
    run(tool("micromamba"), "create", "--yes", *environment, *packages)
    pip = [folder / "conda/bin/python", "-m", "pip", "install", "--no-deps", "--no-compile"]
    wheel = ["--platform=manylinux_2_39_x86_64", f"tritonfrontend=={RELEASE}"]
    run(*pip, f"--target={folder}", *wheel)


@pytest.fixture(scope="session")
def tritonserver(tmp_path_factory):
    """A program with the frontends of 26.09 and the core of 24.10: no wheel has a newer core."""
    if platform.machine() != "x86_64":
        pytest.skip("the frontends have been tried only on x86-64")
    home = cached(f"tritonfrontend-{RELEASE}", install, [WHEEL_RECORD])
    (core,) = wheels.bundled_libraries(wheels.install("0.7.0")).glob("libtritonserver*.so")
    folder = tmp_path_factory.mktemp("frontends")
    (folder / "libtritonserver.so").symlink_to(core)
    glibc = home / "conda/x86_64-conda-linux-gnu/sysroot/lib64"
    # As an option of the loader, the path does not reach the workers.
    search = f"{glibc}:{home / 'conda/lib'}:{core.parent}:{folder}"
    python = [glibc / "ld-linux-x86-64.so.2", "--library-path", search, home / "conda/bin/python"]
    script = [Path(__file__).with_name("tritonserver.py"), core, home / "tritonfrontend/_c"]
    program = folder / "tritonserver"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, python + script))} "$@"\n')
    program.chmod(0o755)
    return program
