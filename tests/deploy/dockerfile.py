"""Carries out a Dockerfile with no container engine: a folder stands for each stage's root.

This machine plays the base image. The commands are the Dockerfile's own, with their absolute
paths moved into that folder.
"""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from tests.deploy.support import run
from tests.template.support import quick_builds

PREFIX = "/opt/backend"
# A developer's machine is not ours to install packages on.
MAY_INSTALL = bool(os.environ.get("EXTRAS_INSTALLED")) and os.geteuid() == 0


def instructions(dockerfile):
    lines = [line for line in dockerfile.read_text().split("\n") if not line.startswith("#")]
    joined = "\n".join(lines).replace("\\\n", "")
    return [tuple(line.split(" ", 1)) for line in joined.split("\n") if line]


def as_user(user):
    """A command prefix that gives up root. Anyone else already has."""
    uid, gid = user.split(":")
    if os.geteuid() != 0:
        return []
    return ["setpriv", f"--reuid={uid}", f"--regid={gid}", "--clear-groups"]


@dataclass
class Stage:
    root: Path
    workdir: str = "/"
    user: str = ""
    command: tuple[str, ...] = ()
    healthcheck: tuple[str, ...] = ()

    def path(self, inside):
        return self.root / Path(self.workdir, inside).relative_to("/")

    def moved(self, text):
        return text.replace(PREFIX, str(self.path(PREFIX)))


def _dockerignore(context):
    patterns = (context / ".dockerignore").read_text().splitlines()
    ignored = {path for pattern in patterns if pattern[0] != "#" for path in context.glob(pattern)}
    return lambda folder, names: [name for name in names if Path(folder, name) in ignored]


def build(context, folder, prepare):
    """Gives the last stage, having deleted the others. `prepare(stage)` precedes `COPY . .`."""
    stages, arguments = [], {}
    for keyword, rest in instructions(context / "Dockerfile"):
        match keyword, rest.split():
            case "ARG", _:
                name, _, value = rest.partition("=")
                arguments[name] = value.strip('"')
            case "FROM", [_, *alias]:
                stage = Stage(folder / (alias[-1] if alias else "final"))
                stage.root.mkdir()
                stages.append(stage)
            case "WORKDIR", [path]:
                stage.workdir = path
                stage.path(".").mkdir(parents=True)
            case "COPY", [".", "."]:
                prepare(stage)
                ignore = _dockerignore(context)
                shutil.copytree(context, stage.path("."), ignore=ignore, dirs_exist_ok=True)
            case "COPY", [source, target]:
                stage.path(target).mkdir(parents=True, exist_ok=True)
                shutil.copy(context / source, stage.path(target))
            case "COPY", [option, source, target]:
                earlier = Stage(folder / option.removeprefix("--from="))
                shutil.copytree(
                    earlier.path(source), stage.path(target), symlinks=True, dirs_exist_ok=True
                )
                shutil.rmtree(earlier.root)
            case "RUN", _ if "install_packages.sh" in rest and not MAY_INSTALL:
                pass
            case "RUN", _:
                user = as_user(stage.user) if stage.user else []
                env = arguments | quick_builds(stage.path("."), make=True)
                run(*user, "sh", "-c", stage.moved(rest), cwd=stage.path("."), env=env)
            case "USER", [user]:
                stage.user = user
            case "CMD", _:
                stage.command = tuple(json.loads(rest))
            case "HEALTHCHECK", _:
                stage.healthcheck = tuple(json.loads(rest.partition(" CMD ")[2]))
            case "LABEL" | "EXPOSE", _:
                pass
            case _:
                raise NotImplementedError(f"{keyword} {rest}")
    assert [earlier for earlier in stages if earlier.root.exists()] == [stage]
    return stage
