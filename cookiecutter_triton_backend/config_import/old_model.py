"""What the config and its folder tell of the model that is being replaced."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from .reading import Message

_CODE_SUFFIXES = (".py", ".pyc", ".pyi", ".so", ".whl", "triton_python_backend_stub")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


@dataclass(frozen=True)
class OldModel:
    name: str
    """As clients knew it; empty where nothing says."""
    backend: str
    """Empty where Triton had to guess it."""
    files: tuple[str, ...]
    """Those beside the config and in the version folders, except `data`. A folder's ends in /."""
    data: Mapping[str, Path]
    """What a Python model reads as it runs, by its path in the new model's folder."""
    folder: Path | None

    def compare_command(self) -> str | None:
        """The line that checks a port against it."""
        if self.folder is None or not any(self.folder.glob("[0-9]*/[!.]*")):
            return None
        # The server that `dev` installs has no other backend.
        server = "" if self.backend == "python" else " --server TRITONSERVER"
        return f"uv run dev compare --against {shlex.quote(str(self.folder))}{server}"


def old_model(config: Message, path: Path) -> OldModel:
    """Call this before the config is pruned."""
    folder = _model_folder(path.absolute())
    files = _files(folder, path.absolute()) if folder else ()
    sources = [config.runtime, config.default_model_filename]
    in_python = any(name.endswith(".py") for name in sources) or any(
        name.endswith("/model.py") for name in files
    )
    backend = config.backend or _backend_of(config.platform) or ("python" if in_python else "")
    is_model = folder is not None and _has_a_version(folder, config)
    data = dict(_data(folder, config)) if folder and is_model and backend == "python" else {}
    brought = {each for file in data.values() for each in (file, *file.parents)}
    left = tuple(name for name in files if folder and folder / name not in brought)
    name = config.name or (folder.name if folder else "")
    return OldModel(name, backend, left, data, folder)


def _backend_of(platform: str) -> str:
    """Most platforms are the backend's name and a file format, as in pytorch_libtorch."""
    return "pytorch" if platform in ("libtorch", "torch_aoti") else platform.partition("_")[0]


def _has_a_version(folder: Path, config: Message) -> bool:
    """A numbered folder alone does not show it, as downloads and photos are kept by year."""
    name = config.default_model_filename or "model.py"
    return any(each.name.isdecimal() and (each / name).is_file() for each in folder.glob("*/"))


def _data(folder: Path, config: Message) -> Iterator[tuple[str, Path]]:
    """All but code, configs and environments. The version that is served becomes version 1."""
    allowed = config.version_policy.specific.versions
    numbers = [int(path.name) for path in folder.glob("*/") if path.name.isdecimal()]
    served = str(max((n for n in numbers if n in allowed or not allowed), default=1))
    packed = config.parameters.get("EXECUTION_ENV_PATH")
    skipped = {"__pycache__", "config.pbtxt", Path(packed.string_value).name if packed else ""}
    for place, folders, names in os.walk(folder, followlinks=True):
        parts = Path(place).relative_to(folder).parts
        is_other = len(parts) == 1 and parts[0] != served and parts[0].isdecimal()
        # A link to a folder above it would never end.
        loops = Path(place).resolve() in [Path(p).resolve() for p in Path(place).parents]
        if is_other or loops or parts == ("configs",) or {*folders, *names} & {*_ENVIRONMENT_MARKS}:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in skipped)
        there = ("1", *parts[1:]) if parts[:1] == (served,) else parts
        for name in sorted(set(names) - skipped):
            if name[0] != "." and not name.endswith(_CODE_SUFFIXES) and Path(place, name).is_file():
                yield "/".join([*there, name]), Path(place, name)


def _model_folder(path: Path) -> Path | None:
    if path.name == "config.pbtxt":
        return path.parent.resolve() if path.parent.name == ".." else path.parent
    if path.parent.name == "configs" and any(path.parents[1].glob("[0-9]*/")):
        return path.parents[1]
    return None


def _files(folder: Path, config: Path) -> tuple[str, ...]:
    found: list[Path] = []
    for entry in folder.glob("[!.]*"):
        opened = entry.name.isdecimal() or entry.name == "configs"
        found += entry.glob("[!.]*") if opened else [entry]
    return tuple(
        f"{path.relative_to(folder)}{'/' * path.is_dir()}"
        for path in sorted(found)
        if path.name != "__pycache__" and path.resolve() != config.resolve()
    )
