"""NVIDIA's own `tritonserver`, taken from the nvidia-pytriton wheel."""

import platform
from pathlib import Path

from ..errors import DevError
from . import python_backend
from .cache import WHEEL_RECORD, cached, unpack_wheel

TRITON_VERSIONS = {"0.7.0": "2.51", "0.5.6": "2.44", "0.4.2": "2.39", "0.2.5": "2.33"}
"""The Triton release inside each wheel that is tested, the newest first."""
_GLIBC_NEEDED = {"0.7.0": (2, 35), "0.5.6": (2, 35), "0.4.2": (2, 35), "0.2.5": (2, 31)}

_HOME = Path("pytriton/tritonserver")
_LIBRARIES = "nvidia_pytriton.libs"
_OTHERWISE = "Otherwise name a tritonserver or an Apptainer image with --server."


def install(version: str | None = None) -> Path:
    """The cached `tritonserver` of that wheel, or else of the newest that this machine can run."""
    version = _runnable(version)

    def fill(folder: Path) -> None:
        try:
            unpack_wheel(f"nvidia-pytriton=={version}", folder)
        except DevError as error:
            raise DevError(f"{error}\nThe wheel needs a package index. {_OTHERWISE}") from error
        (folder / _HOME / "bin/tritonserver").chmod(0o755)
        python_backend.add_launcher(folder / _HOME)

    needs = [WHEEL_RECORD, f"{_HOME}/python_backend_stubs/*/*_stub"]
    return cached(f"nvidia-pytriton-{version}", fill, needs) / _HOME / "bin/tritonserver"


def _runnable(wanted: str | None) -> str:
    # Asked even of a cached wheel: a cluster's nodes share a home folder, but not a system.
    library, number = platform.libc_ver()
    glibc = tuple(map(int, number.split(".")[:2])) if library == "glibc" else ()
    offered = [wanted] if wanted else list(TRITON_VERSIONS)
    for version in offered:
        if _GLIBC_NEEDED.get(version, ()) <= glibc:
            return version
    major, minor = _GLIBC_NEEDED[offered[-1]]
    raise DevError(
        f"the wheel of Triton {TRITON_VERSIONS[offered[-1]]} needs glibc {major}.{minor} or "
        f"newer, and this machine has {number if glibc else 'none'}. {_OTHERWISE}"
    )


def bundled_libraries(executable: Path) -> Path | None:
    """The folder of libraries that came with a wheel's server; None for any other server."""
    parents = executable.resolve().parents
    if len(parents) > 3 and (parents[3] / _LIBRARIES).is_dir():
        return parents[3] / _LIBRARIES
    return None
