"""Loads the generated project's `devtools.scaffold`, which this package shares, by its path.

Never by name: the environment may hold some project's `devtools`, of another version.
"""

from __future__ import annotations

import hashlib
import importlib.util
import sys
from pathlib import Path
from typing import Any


def template_folder() -> Path:
    # Not __file__: cruft keeps this module between commits, and the shim moves the path.
    package = Path(sys.modules[__name__.rpartition(".")[0]].__path__[0]).resolve()
    # A wheel holds the template; in a checkout it lies around the package.
    return package / "template" if (package / "template").is_dir() else package.parent


def load_scaffold() -> Any:
    """Return the package as its files are now, since cruft renders two commits in one process."""
    folder = template_folder() / "{{cookiecutter.backend_name}}/devtools/scaffold"
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    name = f"_triton_scaffold_{hashlib.sha256(bytes(folder) + sources).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
        assert spec is not None
        assert spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        # Bytecode is matched to its source by size and second, which two commits can share.
        previous, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            spec.loader.exec_module(sys.modules[name])
        finally:
            sys.dont_write_bytecode = previous
    return sys.modules[name]
