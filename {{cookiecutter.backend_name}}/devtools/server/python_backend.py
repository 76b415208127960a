"""Makes the Python backend of an nvidia-pytriton wheel usable.

Each Python model runs in a "stub" process that embeds one Python version and needs NumPy 1.x.
A launcher stands in for the stub, so that the settings for it never reach the server itself.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import json
import os
import shutil
import site
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from ..errors import DevError
from .cache import WHEEL_RECORD, cached, unpack_wheel

_STUB = "triton_python_backend_stub"
_STUBS = "python_backend_stubs"
# The last NumPy 1.x for each Python that has one.
_NUMPY = {"3.12": "1.26.4", "3.11": "1.26.4", "3.10": "1.26.4", "3.9": "1.26.4", "3.8": "1.24.4"}
# Of the packages that our extras install, the first release that fails beside NumPy 1.x.
_NEEDS_NUMPY_2 = {"awkward": "2.16", "pyarrow": "26"}
_LAUNCHER = """#!/bin/sh
: "${TRITON_PIPELINE_STUB:?start this server with dev serve to use Python models}"
unset LD_PRELOAD PYTHONHOME PYTHONPATH
export LD_LIBRARY_PATH="$TRITON_PIPELINE_STUB_LIBRARIES${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export PATH="$TRITON_PIPELINE_STUB_VENV/bin:$PATH"
exec "$TRITON_PIPELINE_STUB" "$@"
"""
# The stub ignores PYTHONPATH, and adopts the virtual environment of the first python3 on PATH.
_PTH = "import os, sys; sys.path[:0] = os.environ['TRITON_PIPELINE_STUB_PATH'].split(':')\n"
_PROBE = (
    "import json, sys, sysconfig;"
    "print(json.dumps(['%d.%d' % sys.version_info[:2], sys.base_prefix,"
    " sysconfig.get_config_var('LIBDIR')]))"
)


@dataclass(frozen=True)
class _Interpreter:
    version: str
    home: str
    libraries: Path


def add_launcher(home: Path) -> None:
    """Put the launcher into a freshly unpacked server folder."""
    launcher = home / "backends/python" / _STUB
    if launcher.exists():  # the oldest wheel has this one stub only
        (home / _STUBS / "3.8").mkdir(parents=True)
        launcher.rename(home / _STUBS / "3.8" / _STUB)
    launcher.write_text(_LAUNCHER)
    for program in [launcher, *home.glob(f"{_STUBS}/*/{_STUB}")]:
        program.chmod(0o755)


def has_launcher(home: Path) -> bool:
    launcher = home / "backends/python" / _STUB
    return launcher.is_file() and launcher.stat().st_size == len(_LAUNCHER)


def environment(home: Path, python_path: str = "") -> dict[str, str]:
    """The variables that the launcher reads."""
    versions = tuple(version for version in _NUMPY if (home / _STUBS / version).is_dir())
    python = _find_interpreter(versions)
    requirement = f"numpy=={_NUMPY[python.version]}"
    numpy = cached(
        f"numpy-1-python-{python.version}",
        lambda folder: unpack_wheel(requirement, folder, python.version),
        [WHEEL_RECORD],
    )
    # Models may import what the project's environment holds, if it is for the same Python.
    packages = (
        [*_older_packages(), *site.getsitepackages()] if python.version == _own_version() else []
    )
    return {
        "TRITON_PIPELINE_STUB": str(home / _STUBS / python.version / _STUB),
        "TRITON_PIPELINE_STUB_VENV": str(_bare_venv(python)),
        "TRITON_PIPELINE_STUB_LIBRARIES": str(python.libraries),
        "TRITON_PIPELINE_STUB_PATH": os.pathsep.join(
            filter(None, [str(numpy), python_path, *packages])
        ),
    }


def _older_packages() -> list[str]:
    """To stand before those of the project that are too new. Most models can do without."""
    folders = []
    for package, too_new in _NEEDS_NUMPY_2.items():
        with contextlib.suppress(importlib.metadata.PackageNotFoundError, DevError):
            if Version(importlib.metadata.version(package)) >= Version(too_new):
                fill = functools.partial(unpack_wheel, f"{package}<{too_new}", alone=False)
                name = f"{package}-before-{too_new}-python-{_own_version()}"
                folders.append(str(cached(name, fill, [WHEEL_RECORD])))
    return folders


def _bare_venv(python: _Interpreter) -> Path:
    def fill(folder: Path) -> None:
        # Not the project's own interpreter, which may be deleted while the cache lives on.
        base = Path(python.home, "bin", f"python{python.version}")
        subprocess.run([base, "-Im", "venv", "--without-pip", folder], check=True)
        (folder / f"lib/python{python.version}/site-packages/paths.pth").write_text(_PTH)

    digest = hashlib.sha256(os.fsencode(python.home)).hexdigest()[:12]
    needs = ["pyvenv.cfg", "bin/python3", "lib/*/site-packages/paths.pth"]
    return cached(f"venv-{python.version}-{digest}", fill, needs)


def _own_version() -> str:
    return f"{sys.version_info.major}.{sys.version_info.minor}"


@functools.cache
def _find_interpreter(versions: tuple[str, ...]) -> _Interpreter:
    folders = os.get_exec_path()
    others = [shutil.which(f"python{v}", path=folder) for v in versions for folder in folders]
    for candidate in filter(None, [sys.executable, *others]):
        python = _probe(candidate)
        if python and python.version in versions:
            return python
    raise DevError(
        f"this server's Python backend needs Python {' or '.join(versions)} with its shared "
        "library (libpython), and none is on PATH; install one, for example with "
        f"`uv python install {versions[0]}`"
    )


def _probe(executable: str) -> _Interpreter | None:
    done = subprocess.run([executable, "-Ic", _PROBE], capture_output=True, check=False)
    if done.returncode != 0:  # a version manager's shim for a Python that is switched off
        return None
    version, home, configured = json.loads(done.stdout)
    library = f"libpython{version}.so.1.0"
    for folder in Path(home, "lib"), Path(configured), *Path(configured).glob("*-linux-gnu"):
        if (folder / library).exists():
            return _Interpreter(version, home, folder)
    return None
