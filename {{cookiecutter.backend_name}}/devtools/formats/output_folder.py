"""A folder of saved outputs, which holds one run's. `run_pipeline` keeps the same record."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import DevError
from ..tensors import Array
from . import npy_files

ERROR_FILE = "error.txt"
NOTHING_FILE = ".nothing"
"""So that an event with no outputs has a folder all the same, and the record can list it."""
_RECORD = ".saved.json"
_FORMAT = 1


class OutputFolder:
    """Files gather in a hidden folder inside it, until `commit` replaces the last run's."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise DevError(f"{path} is a file; name a folder, or a file with a known extension")
        self.path, self._is_new = path, not path.exists()
        path.mkdir(parents=True, exist_ok=True)
        self._staging = Path(tempfile.mkdtemp(prefix=".saving-", dir=path))
        self._files: list[str] = []
        self.events: dict[str, str | None] = {}
        """In order, each with its sequence."""

    def has_results(self) -> bool:
        return bool(_record(self.path)["files"])

    def save(self, files: Mapping[str, Array | str]) -> None:
        """Arrays or texts, by relative path."""
        for name, content in files.items():
            for place in (self.path / each for each in Path(name).parents[:-1]):
                if place.is_symlink() or place.is_file():
                    raise DevError(f"{place} is a link or a file, where a folder is to go; move it")
            (self._staging / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                (self._staging / name).write_text(content, "utf-8", "backslashreplace", newline="")
            else:
                npy_files.save(self._staging / name, content)
                self._files += [name + npy_files.LENGTHS] * npy_files.loses_nuls(content)
            self._files.append(name)

    def commit(self) -> None:
        """Meanwhile the record says so, in case this process is killed."""
        earlier = _record(self.path)["files"]
        self._write_record({"files": earlier + self._files, "unfinished": True})
        for name in earlier:
            _remove(self.path, Path(name))
        for name in self._files:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self._staging / name).replace(self.path / name)
        self._write_record(
            {"files": self._files} | ({"events": self.events} if self.events else {})
        )

    def close(self) -> None:
        shutil.rmtree(self._staging, ignore_errors=True)
        if self._is_new and not any(self.path.iterdir()):
            self.path.rmdir()

    def look_alikes(self) -> list[str]:
        """What could be mistaken for this run's."""
        folder = self.path
        ours = {folder / name for name in self._files}
        ours |= {path.parent for path in ours}
        numbered = [path for path in folder.iterdir() if path.name.isdecimal() and path.is_dir()]
        inside = [file for path in numbered if path in ours for file in path.glob("*.npy")]
        others = {*folder.glob("*.npy"), *numbered, *inside} - ours
        return sorted(str(path.relative_to(folder)) for path in others)

    def _write_record(self, record: Mapping[str, Any]) -> None:
        (self._staging / _RECORD).write_text(json.dumps({"format": _FORMAT, **record}))
        (self._staging / _RECORD).replace(self.path / _RECORD)


def saved_events(folder: str, with_sequences: bool) -> dict[str, tuple[str, str | None]]:
    """By path and in order, the name and sequence of each event that the record lists."""
    record = _record(Path(folder))
    if record.get("unfinished"):
        raise DevError(f"{folder}: the run that saved these results was killed; save them again")
    found = {
        os.path.join(folder, npy_files.escaped(name)): (name, sequence if with_sequences else None)  # noqa: PTH118 (as `in_order` spells it)
        for name, sequence in record.get("events", {}).items()
    }
    return {path: event for path, event in found.items() if os.path.lexists(path)}


def _record(folder: Path) -> dict[str, Any]:
    """One that cannot be read names nothing, and so nothing is removed."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        record: dict[str, Any] = json.loads((folder / _RECORD).read_bytes())
        if record["format"] == _FORMAT and isinstance(record["files"], list):
            return record | {
                "files": [n for n in record["files"] if type(n) is str and "\0" not in n]
            }
    return {"files": []}


def _remove(folder: Path, name: Path) -> None:
    path = folder / name
    if name.is_absolute() or ".." in name.parts or not path.is_file():
        return
    if path.parent.resolve().is_relative_to(folder.resolve()):  # not through a link
        path.unlink()
        with contextlib.suppress(OSError):  # not empty
            for parent in name.parents[:-1]:
                (folder / parent).rmdir()
