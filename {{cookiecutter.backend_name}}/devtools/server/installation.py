"""Which Triton to run, and the command line that runs it."""

import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..errors import DevError
from . import wheels

CONTAINER_SERVER = Path("/opt/tritonserver/bin/tritonserver")
_SIF_MAGIC = b"SIF_MAGIC"
_GPU_DRIVER = Path("/dev/nvidiactl")
# `apptainer exec` skips NVIDIA's entry point, which lets an older driver run the image's CUDA.
_THROUGH_ENTRY_POINT = 'if [ -x "$0" ]; then exec "$0" "$@"; fi; exec "$@"'
_ENTRY_POINT = "/opt/nvidia/nvidia_entrypoint.sh"


@dataclass(frozen=True)
class Installation:
    """A `tritonserver` on this machine, or inside an Apptainer image."""

    executable: Path
    image: Path | None = None

    @property
    def home(self) -> Path:
        return self.executable.resolve().parent.parent

    def __str__(self) -> str:
        return str(self.image or self.executable)

    def prefix(self, folders: Iterable[Path] = ()) -> list[str]:
        """What to put before a command so that it runs where the server does, seeing `folders`."""
        return self._in_image(folders)

    def server_prefix(self, folders: Iterable[Path]) -> list[str]:
        """The same for the server itself. Other commands do without the entry point's banner."""
        if self.image is None or not _GPU_DRIVER.exists():
            return self.prefix(folders)
        container = self._in_image(folders, "--writable-tmpfs")  # the entry point writes a link
        return [*container, "/bin/sh", "-c", _THROUGH_ENTRY_POINT, _ENTRY_POINT]

    def _in_image(self, folders: Iterable[Path], *options: str) -> list[str]:
        if self.image is None:
            return []
        apptainer = shutil.which("apptainer") or shutil.which("singularity")
        if apptainer is None:
            raise DevError(f"{self.image} is an image, but apptainer is not on PATH; install it")
        gpu = ["--nv"] if _GPU_DRIVER.exists() else []
        # As root, Apptainer otherwise wants every capability, and fails inside a CI container.
        privileges = ["--no-privs"] if os.geteuid() == 0 else []
        binds = [f"--bind={folder}" for folder in _with_link_targets(folders)]
        return [apptainer, "exec", *gpu, *options, *privileges, *binds, str(self.image)]

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """`env`, spelled so that it reaches the server and not Apptainer itself."""
        if self.image is None:
            return dict(env)
        tool = "APPTAINER" if shutil.which("apptainer") else "SINGULARITY"
        return {f"{tool}ENV_{name}": value for name, value in env.items()}

    def setting(self, name: str, value: str) -> str:
        """What a user writes before a command, to give the server that variable."""
        (spelled,) = self.variables({name: value})
        return f"{spelled}={value}"

    def default_arguments(self) -> list[str]:
        """Triton looks for these under /opt/tritonserver wherever it is itself installed."""
        if self.image:
            return []
        folders = {"backend": "backends", "cache": "caches", "repoagent": "repoagents"}
        return [
            f"--{option}-directory={self.home / name}"
            for option, name in folders.items()
            if (self.home / name).is_dir()
        ]


def find_server(chosen: str | Path | None = None) -> Installation:
    """`chosen`, TRITON_PIPELINE_SERVER, PATH, /opt/tritonserver, and only then the wheel."""
    if chosen := chosen or os.environ.get("TRITON_PIPELINE_SERVER"):
        return _named_server(str(chosen))
    found = shutil.which("tritonserver") or shutil.which(CONTAINER_SERVER)
    return Installation(Path(found) if found else wheels.install())


def _named_server(name: str) -> Installation:
    path = Path(name).expanduser().absolute()
    if _is_image(path):
        return Installation(CONTAINER_SERVER, image=path)
    for candidate in path, path / "bin/tritonserver", path / "tritonserver", name:
        if found := shutil.which(candidate):
            return Installation(Path(found).absolute())
    for wheel, triton in wheels.TRITON_VERSIONS.items():
        if name == triton:
            return Installation(wheels.install(wheel))
    problem = "is not a program" if path.exists() else "does not exist"
    raise DevError(
        f"the server {name} {problem}; expected a tritonserver, its folder, an Apptainer image, "
        f"or one of the releases {', '.join(wheels.TRITON_VERSIONS.values())}"
    )


def _is_image(path: Path) -> bool:
    if path.is_dir():
        return (path / ".singularity.d").is_dir()  # unpacked, as on CVMFS
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _SIF_MAGIC in file.read(64)


def _with_link_targets(folders: Iterable[Path]) -> list[Path]:
    """What a model repository links to outside itself must be mounted too."""
    wanted: set[Path] = set()
    for folder in folders:
        wanted.add(folder.absolute())
        for link in filter(Path.is_symlink, folder.rglob("*")):
            target = link.readlink() if link.readlink().is_absolute() else link.resolve()
            wanted.add(target if target.is_dir() else target.parent)
    return sorted(path for path in wanted if path.exists() and wanted.isdisjoint(path.parents))
