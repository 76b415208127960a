"""Gives a version's folder its own copy of all of the project's code."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from ..errors import DevError

_LIBRARIES = "*.so", "*.so.*"


def gather(model: Path, installed: Path, version: Path) -> str:
    """Takes it from beside the config and from an install's `lib`. Returns the build's id."""
    for pattern in *_LIBRARIES, "triton_*_worker":
        for path in installed.glob(pattern):
            shutil.copy(path, version / path.name)
        beside = list(model.glob(pattern))
        for path in beside:
            shutil.copy(path, version / path.name)
        for path in beside:
            path.unlink()
    (backend,) = version.glob("libtriton_*.so")
    worker = next(version.glob("triton_*_worker"), None)
    if not worker:
        _rename_libraries(backend)
    return _build_id(worker or backend)


def _rename_libraries(backend: Path) -> None:
    """In one process, a library of the same name as the last version's would not be loaded."""
    folder, users, needed = backend.parent, [backend], {}
    for user in users:
        needed[user] = [name for name in _needs(user) if (folder / name).exists()]
        users += [folder / name for name in needed[user] if folder / name not in users]
    stamp = hashlib.sha256(b"".join(path.read_bytes() for path in users[1:])).hexdigest()[:12]
    for user in users:
        for name in needed[user]:
            _patchelf("--replace-needed", name, f"{stamp}-{name}", user)
    for library in users[1:]:
        _patchelf("--set-soname", f"{stamp}-{library.name}", library)
        library.rename(folder / f"{stamp}-{library.name}")


def _patchelf(*words: str | Path) -> None:
    program = shutil.which("patchelf") or shutil.which("patchelf", path=Path(sys.executable).parent)
    if not program:
        raise DevError(
            "with isolation=none, each version's shared libraries need names of their own; "
            "`pip install patchelf`, which renames them"
        )
    done = subprocess.run([program, *words], capture_output=True, check=False)
    if done.returncode != 0:
        raise DevError(f"patchelf failed: {done.stderr.decode(errors='replace')}")


def _needs(path: Path) -> list[str]:
    with path.open("rb") as file:
        sections: Any = ELFFile(file).iter_sections("SHT_DYNAMIC")
        return [tag.needed for each in sections for tag in each.iter_tags("DT_NEEDED")]


def _build_id(path: Path) -> str:
    with path.open("rb") as file:
        sections: Any = ELFFile(file).iter_sections("SHT_NOTE")
        notes = (note for each in sections for note in each.iter_notes())
        return next((str(n["n_desc"]) for n in notes if n["n_type"] == "NT_GNU_BUILD_ID"), "")
