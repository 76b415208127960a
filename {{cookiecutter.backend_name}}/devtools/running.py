"""How `dev serve` tells the project's other commands where it listens."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from .ports import server_name
from .project import Project
from .server import Server

_FORMAT = 1


@dataclass(frozen=True)
class Address:
    """Where a server listens, as host:port. Those that are not known are empty."""

    grpc_url: str = ""
    http_url: str = ""
    metrics_url: str = ""

    @classmethod
    def of(cls, server: Server) -> "Address":
        return cls(server.grpc_url, server.http_url, server.metrics_url)

    def url(self, protocol: str) -> str:
        return self.http_url if protocol == "http" else self.grpc_url


@contextlib.contextmanager
def announced(project: Project, server: Server) -> Iterator[None]:
    path = _record(project)
    path.parent.mkdir(exist_ok=True)
    text = json.dumps({"format": _FORMAT, "name": server.name, **asdict(Address.of(server))})
    fresh = path.with_suffix(f".{os.getpid()}")
    fresh.write_text(text)
    fresh.replace(path)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            if path.read_text() == text:  # not a later `dev serve`'s
                path.unlink()


def find_running(project: Project) -> Address | None:
    try:
        record = json.loads(_record(project).read_bytes())
        # A killed `dev serve` leaves its record, and its port may have gone to another server.
        if record["format"] == _FORMAT and server_name(record["http_url"]) == record["name"]:
            return Address(record["grpc_url"], record["http_url"], record["metrics_url"])
    except (OSError, ValueError, LookupError, TypeError):
        pass
    return None


def _record(project: Project) -> Path:
    return project.root / "build" / "dev-serve.json"
