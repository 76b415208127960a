"""How `dev serve` tells the project's other commands where it listens, and what it serves."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ..cmake.build_tree import same_folder
from ..config.model_folder import models_in
from ..server import Server
from ..server.ports import Address, server_name
from ..server.witness import Witness
from .project import Project

_FORMAT = 1
_LARGEST_READ = 1 << 20


@dataclass(frozen=True)
class ServeRecord:
    """A `dev serve`, and what it loaded."""

    address: Address
    build_dir: Path
    stamps: Mapping[str, str]
    """Of each model's folder and each library and worker, as the server started."""
    repositories: Sequence[Path]
    name: str
    log_path: str

    def witness(self) -> Witness:
        return Witness(self.address, self.name, self.log_path)

    def outdated(self, project: Project) -> list[str]:
        """The names of the models and libraries that have changed since."""
        now = stamps_of(project, self.repositories)
        return sorted({Path(path).name for path, _ in now.items() ^ self.stamps.items()})


def stamps_of(project: Project, repositories: Sequence[Path]) -> dict[str, str]:
    """Take these before the server starts, so that an edit made as it loads counts as later."""
    binaries = [path for each in project.backends() for path in each.binaries if path.exists()]
    return {
        # By time: a library is linked again, to the same bytes, when one that it needs changes.
        **{str(path): str(path.stat().st_mtime_ns) for path in binaries},
        **{str(model): _digest(model) for model in models_in(repositories)},
    }


@contextlib.contextmanager
def written(project: Project, server: Server, stamps: Mapping[str, str]) -> Iterator[None]:
    path = _path(project)
    path.parent.mkdir(exist_ok=True)
    record = {
        "format": _FORMAT,
        "name": server.name,
        **asdict(server.address),
        "log": server.log_path,
        "root": str(project.root),
        "build_dir": str(project.build_dir),
        "stamps": stamps,
        "repositories": list(map(str, server.repositories)),
    }
    text = json.dumps(record)
    fresh = path.with_suffix(f".{os.getpid()}")
    fresh.write_text(text)
    fresh.replace(path)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            if path.read_text() == text:  # not a later `dev serve`'s
                path.unlink()


def read(project: Project) -> ServeRecord | None:
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        record = json.loads(_path(project).read_bytes())
        # A copy of the project has the original's record. A killed `dev serve` leaves its own,
        # and its port may have gone to another server.
        if (
            record["format"] == _FORMAT
            and same_folder(Path(record["root"]), project.root)
            and server_name(record["http_url"]) == record["name"]
        ):
            address = Address(record["grpc_url"], record["http_url"], record["metrics_url"])
            repositories = list(map(Path, record["repositories"]))
            built = Path(record["build_dir"]), record["stamps"], repositories
            return ServeRecord(address, *built, record["name"], record["log"])
    return None


def _path(project: Project) -> Path:
    return project.root / "build" / "dev-serve.json"


def _digest(model: Path) -> str:
    """Small files count by their contents, and weights by their size and time."""
    digest = hashlib.sha256()
    for folder, subfolders, files in os.walk(model, followlinks=True):
        subfolders[:] = sorted(name for name in subfolders if name != "__pycache__")
        digest.update(os.fsencode(folder))
        for path in (Path(folder, name) for name in sorted(files) if not name.startswith(".")):
            with contextlib.suppress(OSError):
                status = path.stat()
                is_small = path.is_file() and status.st_size <= _LARGEST_READ
                state = path.read_bytes() if is_small else b"%d" % status.st_mtime_ns
                digest.update(b"%b\0%d\0%b" % (os.fsencode(path.name), status.st_size, state))
    return digest.hexdigest()
