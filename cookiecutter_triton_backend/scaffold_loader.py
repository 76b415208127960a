"""Loads the parts of the generated project's `devtools` that this package shares, by their path.

Never by name: the environment may hold some project's `devtools`, of another version.
"""

from __future__ import annotations

import hashlib
import importlib
import sys
import types
from pathlib import Path
from typing import Any


def template_folder() -> Path:
    # Not __file__: cruft keeps this module between commits, and the shim moves the path.
    package = Path(sys.modules[__name__.rpartition(".")[0]].__path__[0]).resolve()
    # A wheel holds the template; in a checkout it lies around the package.
    return package / "template" if (package / "template").is_dir() else package.parent


def load_scaffold() -> Any:
    return load_devtools("scaffold")


def load_devtools(module: str) -> Any:
    """Return it as its package's files are now, since cruft renders two commits in one process."""
    folder = template_folder() / "{{cookiecutter.backend_name}}/devtools"
    files = sorted((folder / module.partition(".")[0]).glob("*.py"))
    sources = b"".join(path.read_bytes() for path in files)
    name = f"_triton_devtools_{hashlib.sha256(bytes(folder) + sources).hexdigest()[:16]}"
    sys.modules.setdefault(name, types.ModuleType(name)).__path__ = [str(folder)]
    # Bytecode is matched to its source by size and second, which two commits can share.
    previous, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return importlib.import_module(f"{name}.{module}")
    finally:
        sys.dont_write_bytecode = previous
