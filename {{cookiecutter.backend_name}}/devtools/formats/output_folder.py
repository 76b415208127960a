"""A folder of saved outputs, which holds one run's. `run_pipeline` keeps the same record."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path

from ..errors import DevError
from ..tensors import Array
from . import npy_files

_RECORD = ".saved.json"
_FORMAT = 1


def replace(folder: Path, arrays: Mapping[str, Array]) -> list[str]:
    """Save `arrays`, by relative path, in place of the last run's. Gives the look-alikes left."""
    if folder.exists() and not folder.is_dir():
        raise DevError(f"{folder} is a file; name a folder, or a .npz, .npy or .json file")
    folder.mkdir(exist_ok=True)
    for name in _recorded(folder):
        _remove(folder, Path(name))
    lengths = [name + npy_files.LENGTHS for name in arrays if npy_files.loses_nuls(arrays[name])]
    # First, so that the next run also clears up after one that was interrupted.
    (folder / _RECORD).write_text(json.dumps({"format": _FORMAT, "files": [*arrays, *lengths]}))
    for name, array in arrays.items():
        (folder / name).parent.mkdir(exist_ok=True)
        npy_files.save(folder / name, array)
    ours = {folder / name for name in arrays}
    ours |= {path.parent for path in ours}
    numbered = [path for path in folder.iterdir() if path.name.isdecimal() and path.is_dir()]
    inside = [file for path in numbered if path in ours for file in path.glob("*.npy")]
    others = {*folder.glob("*.npy"), *numbered, *inside} - ours
    return sorted(str(path.relative_to(folder)) for path in others)


def _recorded(folder: Path) -> list[str]:
    """A record that cannot be read names nothing, and so nothing is removed."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        record = json.loads((folder / _RECORD).read_bytes())
        if record["format"] == _FORMAT and isinstance(record["files"], list):
            return [name for name in record["files"] if isinstance(name, str) and "\0" not in name]
    return []


def _remove(folder: Path, name: Path) -> None:
    path = folder / name
    if name.is_absolute() or ".." in name.parts or not path.is_file():
        return
    if path.parent.resolve().is_relative_to(folder.resolve()):  # not through a link
        path.unlink()
        with contextlib.suppress(OSError):  # not empty
            for parent in name.parents[:-1]:
                (folder / parent).rmdir()
