"""The heavy libraries that only some files and options need."""

import importlib
from typing import Any

from .errors import DevError

# By library: its extra in devtools/pyproject.toml, what needs it, and that extra's packages.
_EXTRAS = {
    "pyarrow": ("parquet", "Parquet", "pyarrow"),
    "uproot": ("root", "ROOT", "uproot awkward"),
    "awkward": ("root", "ROOT", "uproot awkward"),
    "matplotlib": ("plot", "--plot", "matplotlib"),
}


def load(module: str) -> Any:
    library = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ImportError as error:
        extra, need, packages = _EXTRAS[library]
        raise DevError(
            f"{need} needs {library} ({error}); use `uv run --extra {extra} dev ...`, or "
            f"`pip install {packages}`"
        ) from None
