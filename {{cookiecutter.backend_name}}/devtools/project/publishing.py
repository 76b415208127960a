"""Adds the next version of each model to a repository that a server is using."""

import filecmp
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config.model_folder import ModelFolder, models_in
from ..errors import DevError
from ..tensors import Signature
from . import client_project, version_code
from .project import Project

_TENSORS = "published.json"
"""In each version's folder: the tensors that its clients see."""
_REPLACED = "replaced"
"""In a version's folder: the model's own files as they were before it."""
_WITHDRAWN = "withdrawn-"


@dataclass(frozen=True)
class Release:
    """One model's next version, ready to be moved into place."""

    live: Path
    version: int
    staged: Path
    """Its version's folder, and those of the model's own files that differ from the live ones."""
    changed: Sequence[Path]
    build: str
    tensors_checked: bool

    def way_back(self) -> str:
        """A number is never used again, since Triton keeps a library loaded by its path."""
        old, gone = (self.live / f"{word}{self.version}" for word in ("", _WITHDRAWN))
        commands = [["mv", str(old), str(gone)]]
        if (old / _REPLACED).exists():
            commands.append(["cp", "-r", f"{gone / _REPLACED}/.", str(self.live)])
        return " && ".join(map(shlex.join, commands))


def publish(project: Project, repository: Path, names: Sequence[str]) -> dict[str, Release | None]:
    """By model; None where nothing has changed. A refusal leaves the repository as it was."""
    own = [path for backend in project.backends() for path in (backend.models, backend.repository)]
    if any(repository.resolve().is_relative_to(path.resolve()) for path in own):
        raise DevError(f"{repository} is the project's own; name the one that a server reads")
    described = {model["name"]: model for model in client_project.describe_own(project)["models"]}
    repository.mkdir(parents=True, exist_ok=True)
    # On the same file system, so that a rename brings a version in whole.
    with (
        tempfile.TemporaryDirectory() as prefix,
        tempfile.TemporaryDirectory(prefix=".publishing-", dir=repository) as staging,
    ):
        models = _installed(project, Path(prefix), names)
        releases = {
            model.name: _stage(model, Path(staging), repository, described.get(model.name))
            for model in models
        }
        for release in filter(None, releases.values()):
            _move_in(release)
    return releases


def _installed(project: Project, prefix: Path, names: Sequence[str]) -> list[Path]:
    for folder in dict.fromkeys(repository.parent for repository in project.repositories):
        command = ["cmake", "--install", str(folder), "--prefix", str(prefix)]
        environment = {name: value for name, value in os.environ.items() if name != "DESTDIR"}
        done = subprocess.run(command, env=environment, capture_output=True, check=False)
        if done.returncode != 0:
            raise DevError(f"the install failed:\n{done.stderr.decode(errors='replace')}")
    if (prefix / "backends").exists():
        raise DevError(
            "a version brings its own library; turn TRITON_PIPELINE_INSTALL_IN_BACKENDS off"
        )
    found = {path.name: path for path in models_in([prefix / "model_repository"])}
    if unknown := set(names) - set(found):
        raise DevError(f'there is no model "{min(unknown)}", only {", ".join(found)}')
    return [found[name] for name in names or found]


def _stage(
    model: Path, staging: Path, repository: Path, tensors: Mapping[str, Any] | None
) -> Release | None:
    """`tensors` is None for a model of another backend."""
    live, staged = repository / model.name, staging / model.name
    number = max(_numbers(live, f"(?:{_WITHDRAWN})?"), default=0) + 1
    version, own_versions = staged / str(number), _numbers(model)
    shutil.copytree(model, staged, symlinks=True, ignore=_skipping(model, own_versions))
    if own_versions:
        shutil.copytree(model / str(max(own_versions)), version, symlinks=True)
    version.mkdir(exist_ok=True)
    build = version_code.gather(staged, model.parents[1] / "lib", version) if tensors else ""
    tensors = tensors or _configured(model)
    (version / _TENSORS).write_text(json.dumps(tensors, indent=2) + "\n")

    files = [path for path in _files(staged) if path.parts[0] != version.name]
    changed = [path for path in files if not _is_same(staged / path, live / path)]
    running = live / str(max(_numbers(live), default=0))
    if running.exists() and not changed and _has_same_files(version, running):
        return None
    before = _tensors_of(running) if running.exists() else tensors
    if before and tensors:
        _refuse_other_tensors(model.name, running.name, before, tensors)
    chosen = ModelFolder(staged).config(None).message.version_policy.specific.versions
    if chosen and number not in chosen:
        raise DevError(f'"{model.name}": its version_policy would not serve {number}; add that')
    for path in changed:
        if (live / path).is_file():
            (version / _REPLACED / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(live / path, version / _REPLACED / path)
    return Release(live, number, staged, changed, build, bool(before and tensors))


def _move_in(release: Release) -> None:
    if not release.live.exists():
        release.staged.rename(release.live)
        return
    for path in [*release.changed, Path(str(release.version))]:
        (release.live / path).parent.mkdir(parents=True, exist_ok=True)
        (release.staged / path).replace(release.live / path)


def _refuse_other_tensors(
    model: str, version: str, before: Mapping[str, Any], after: Mapping[str, Any]
) -> None:
    """All versions share one config, and a client cannot tell when the next takes over."""

    def spelt(tensors: Mapping[str, Any], side: str) -> dict[str, str]:
        return {
            t["name"]: f"{t['data_type']} {['batch'] * tensors['batched'] + list(t['dims'])}"
            + ", optional" * t["optional"]
            for t in tensors[side]
        }

    for side in "inputs", "outputs":
        old, new = spelt(before, side), spelt(after, side)
        for name in {**old, **new}:
            if old.get(name) != new.get(name):
                raise DevError(
                    f'"{model}", {side[:-1]} "{name}": version {version} has '
                    f"{old.get(name, 'none')}, and this build has {new.get(name, 'none')}. That "
                    "would break the running version and its clients, so nothing was published; "
                    "give the model another name, and move the clients over to it"
                )


def _tensors_of(version: Path) -> Mapping[str, Any] | None:
    if (version / _TENSORS).exists():
        return json.loads((version / _TENSORS).read_bytes())  # type: ignore[no-any-return]
    return _configured(version.parent)


def _configured(model: Path) -> Mapping[str, Any] | None:
    """None where the config leaves the tensors to the model."""
    signature = Signature.of(ModelFolder(model).config(None).message)
    if not (signature.inputs and signature.outputs):
        return None
    return client_project.describe_served({model.name: signature})["models"][0]  # type: ignore[no-any-return]


def _numbers(model: Path, prefix: str = "") -> list[int]:
    found = (re.fullmatch(f"{prefix}([0-9]+)", path.name) for path in model.glob("*/"))
    return [int(each[1]) for each in found if each]


def _skipping(model: Path, versions: Sequence[int]) -> Any:
    return lambda folder, _: list(map(str, versions)) if Path(folder) == model else []


def _files(folder: Path) -> Iterator[Path]:
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return (path.relative_to(folder) for path in found)


def _is_same(new: Path, old: Path) -> bool:
    if new.is_symlink():
        return old.is_symlink() and new.readlink() == old.readlink()
    return old.is_file() and filecmp.cmp(new, old, shallow=False)


def _has_same_files(new: Path, old: Path) -> bool:
    # Python's backend writes its bytecode into the version's folder.
    there = {path for path in _files(old) if not {_REPLACED, "__pycache__"} & set(path.parts)}
    return set(_files(new)) == there and all(_is_same(new / path, old / path) for path in there)
