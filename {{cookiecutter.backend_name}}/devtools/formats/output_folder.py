"""A folder of saved outputs, which holds one run's. `run_pipeline` keeps the same record."""

import contextlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from ..errors import DevError
from ..tensors import Array
from . import npy_files

_RECORD = ".saved.json"
_FORMAT = 1
_END = b"]}"


class OutputFolder:
    """Starts by removing what the last run saved there."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise DevError(f"{path} is a file; name a folder, or a file with a known suffix")
        path.mkdir(parents=True, exist_ok=True)
        for name in _recorded(path):
            _remove(path, Path(name))
        self.path = path
        self._separator = b""
        self._record = (path / _RECORD).open("wb", buffering=0)
        self._record.write(b'{"format": %d, "files": [%b' % (_FORMAT, _END))

    def __enter__(self) -> "OutputFolder":
        return self

    def __exit__(self, *_: object) -> None:
        self._record.close()

    def save(self, files: Mapping[str, Array | str]) -> None:
        """Arrays or texts, by relative path."""
        for name, content in files.items():
            self._note(name)
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                (self.path / name).write_text(content, "utf-8", "backslashreplace")
                continue
            if npy_files.loses_nuls(content):
                self._note(name + npy_files.LENGTHS)
            npy_files.save(self.path / name, content)

    def look_alikes(self) -> list[str]:
        """What could be mistaken for this run's."""
        folder = self.path
        ours = {folder / name for name in _recorded(folder)}
        ours |= {path.parent for path in ours}
        numbered = [path for path in folder.iterdir() if path.name.isdecimal() and path.is_dir()]
        inside = [file for path in numbered if path in ours for file in path.glob("*.npy")]
        others = {*folder.glob("*.npy"), *numbered, *inside} - ours
        return sorted(str(path.relative_to(folder)) for path in others)

    def _note(self, name: str) -> None:
        """Before its file is written, so that the next run also clears up after a killed one."""
        self._record.seek(-len(_END), os.SEEK_END)
        self._record.write(self._separator + json.dumps(name).encode() + _END)
        self._separator = b", "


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
