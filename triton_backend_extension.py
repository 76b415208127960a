"""The Jinja extension that cookiecutter.json names.

It loads the package beside the template by path, never by name: an installed wheel may be another
version, and cruft renders two commits of the template in one process. That process keeps this
module from the older commit, so leave it small and leave what it calls as it is.
"""

from __future__ import annotations

import hashlib
import importlib
import sys
import types
from collections.abc import Callable
from pathlib import Path

import jinja2.ext

_THIS_FILE = Path(__file__).resolve()


def _package_directory() -> Path:
    # Cookiecutter and cruft put the template that they are rendering last on sys.path.
    folders = [Path(entry).resolve() for entry in reversed(sys.path)]
    root = next((f for f in folders if (f / _THIS_FILE.name).is_file()), _THIS_FILE.parent)
    beside = root / "cookiecutter_triton_backend"
    # In a wheel the template lies inside the package.
    return beside if beside.is_dir() else root.parent


def _load_filters() -> types.ModuleType:
    directory = _package_directory()
    sources = b"".join(path.read_bytes() for path in sorted(directory.rglob("*.py")))
    name = f"_triton_backend_{hashlib.sha256(sources).hexdigest()[:16]}"
    package = sys.modules.setdefault(name, types.ModuleType(name))
    package.__path__ = [str(directory)]
    # Bytecode is matched to its source by size and second, which two commits can share.
    previous, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return importlib.import_module(f"{name}.filters")
    finally:
        sys.dont_write_bytecode = previous


class Extension(jinja2.ext.Extension):
    def __init__(self, environment: jinja2.Environment) -> None:
        super().__init__(environment)
        self._preprocess: Callable[[str], str] = _load_filters().install(environment)

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return self._preprocess(source)
