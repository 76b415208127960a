"""Builds and serves images with buildah, which needs no container engine, and with Apptainer."""

import json
import os
import shlex
from pathlib import Path

from devtools.server import Server
from tests.deploy.support import program, run
from tests.runtime.hosts.process import processes

BUILD_SECONDS = 1800


class Buildah:
    """With a store of its own, so the user's images are left alone."""

    def __init__(self, folder):
        store = [f"--root={folder / 'store'}", f"--runroot={folder / 'run'}"]
        self._command = [program("buildah"), *store, "--storage-driver=vfs"]

    def __call__(self, *arguments):
        return run(*self._command, *arguments, timeout=BUILD_SECONDS).stdout.strip()

    def assemble(self, name, files, *settings):
        """An image of nothing but `files`, which are pairs of a source and its place."""
        container = self("from", "scratch")
        for source, place in files:
            self("copy", container, source, place)
        self("config", *settings, container)
        self("commit", "--rm", "--format=docker", container, name)

    def build(self, project, base):
        """Gives the image's name."""
        name = project.parent.name
        options = ["--isolation=chroot", "--format=docker", "--pull-never", f"--tag={name}"]
        self("bud", *options, f"--build-arg=BASE_IMAGE={base}", project)
        return name

    def config(self, image):
        return json.loads(self("inspect", "--type=image", image))["Docker"]["config"]

    def prefix(self, image):
        """What runs a command in a new container, as the image's user and on our network."""
        container = self("from", "--pull-never", image)
        return [*self._command, "run", "--isolation=chroot", container, "--"]

    def command(self, image):
        """What `docker run` would run."""
        config = self.config(image)
        return [*config["Entrypoint"], *config["Cmd"]]


def as_root(apptainer, action):
    """Apptainer otherwise wants every capability for root, which a CI container lacks."""
    return [apptainer, action, *["--no-privs"] * (os.geteuid() == 0)]


def serving(command, folder):
    """Runs a command that has its own models, with the options for free loopback ports added."""
    script = folder / "tritonserver"
    # The first argument names `folder` as the repository.
    script.write_text(f'#!/bin/sh\nshift\nexec {shlex.join(map(str, command))} "$@"\n')
    script.chmod(0o755)
    return Server(folder, script)


def descendants(pid):
    return [each for child in processes.children(pid) for each in (child, *descendants(child))]


def process_of(server, name):
    """The one process in the container whose program has that name."""
    family = [server.pid, *descendants(server.pid)]
    (pid,) = (each for each in family if Path(f"/proc/{each}/exe").readlink().name == name)
    return pid
