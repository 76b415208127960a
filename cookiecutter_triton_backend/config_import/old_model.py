"""What the config and its folder tell of the model that is being replaced."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .reading import Message

# These run a batch as one tensor. Any other backend may be handed the requests one by one, as
# Python's and those built on it are, and its code then relies on that.
_JOINING_BACKENDS = {"dali", "fil", "onnxruntime", "openvino", "pytorch", "tensorflow", "tensorrt"}


@dataclass(frozen=True)
class OldModel:
    name: str
    """As clients knew it; empty where nothing says."""
    backend: str
    """Empty where Triton had to guess it."""
    joined_requests: bool
    files: tuple[str, ...]
    """Those beside the config and in the version folders. A folder's name ends in a slash."""


def old_model(config: Message, path: Path) -> OldModel:
    """Call this before the config is pruned."""
    folder = _model_folder(path.absolute())
    files = _files(folder, path.absolute()) if folder else ()
    sources = [config.runtime, config.default_model_filename]
    in_python = any(name.endswith(".py") for name in sources) or any(
        name.endswith("/model.py") for name in files
    )
    # A platform is the backend's name and a file format, as in pytorch_libtorch.
    backend = config.backend or config.platform.partition("_")[0] or ("python" if in_python else "")
    joined = backend in _JOINING_BACKENDS and not in_python
    return OldModel(config.name or (folder.name if folder else ""), backend, joined, files)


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
