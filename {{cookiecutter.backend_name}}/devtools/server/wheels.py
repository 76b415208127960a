"""NVIDIA's own `tritonserver`, taken from the nvidia-pytriton wheel."""

from pathlib import Path

from ..errors import DevError
from . import python_backend
from .cache import WHEEL_RECORD, cached, unpack_wheel

DEFAULT_VERSION = "0.7.0"
TRITON_VERSIONS = {"0.7.0": "2.51", "0.5.6": "2.44", "0.4.2": "2.39", "0.2.5": "2.33"}
"""The Triton release inside each wheel that is tested."""

_HOME = Path("pytriton/tritonserver")
_LIBRARIES = "nvidia_pytriton.libs"


def install(version: str = DEFAULT_VERSION) -> Path:
    """The cached `tritonserver` of that wheel, downloaded on first use."""

    def fill(folder: Path) -> None:
        try:
            unpack_wheel(f"nvidia-pytriton=={version}", folder)
        except DevError as error:
            raise DevError(
                f"{error}\nThe wheel needs a package index and Linux with glibc 2.35 or newer. "
                "Otherwise name a tritonserver or an Apptainer image with --server."
            ) from error
        (folder / _HOME / "bin/tritonserver").chmod(0o755)
        python_backend.add_launcher(folder / _HOME)

    needs = [WHEEL_RECORD, f"{_HOME}/python_backend_stubs/*/*_stub"]
    return cached(f"nvidia-pytriton-{version}", fill, needs) / _HOME / "bin/tritonserver"


def bundled_libraries(executable: Path) -> Path | None:
    """The folder of libraries that came with a wheel's server; None for any other server."""
    parents = executable.resolve().parents
    if len(parents) > 3 and (parents[3] / _LIBRARIES).is_dir():
        return parents[3] / _LIBRARIES
    return None
