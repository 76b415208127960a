"""A server's addresses, free loopback ports, and who listens on a port."""

import contextlib
import http.client
import json
import socket
from dataclasses import dataclass

LOOPBACK = "127.0.0.1"
_NO_CONNECTION = OSError, ValueError, OverflowError


@dataclass(frozen=True)
class Address:
    """Where a server listens, as host:port. Those that are not known are empty."""

    grpc_url: str = ""
    http_url: str = ""
    metrics_url: str = ""

    def url(self, protocol: str) -> str:
        return self.http_url if protocol == "http" else self.grpc_url


def reserve(reservations: contextlib.ExitStack) -> str:
    """Bound but not listening: the kernel offers the port to nobody else, yet Triton can bind."""
    holder = reservations.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((LOOPBACK, 0))
    return str(holder.getsockname()[1])


def accepts(url: str) -> bool:
    try:
        _connect(url).close()
    except _NO_CONNECTION:
        return False
    return True


def stays_open(grpc_url: str) -> bool:
    """A dying process closes its ports one by one, and until then they accept connections."""
    try:
        with _connect(grpc_url) as connection:
            return bool(connection.recv(1))  # gRPC speaks first
    except TimeoutError:  # a debugger has stopped it, or it closed in the handshake
        return accepts(grpc_url)
    except _NO_CONNECTION:
        return False


def get(url: str, path: str, timeout: float) -> bytes:
    """Empty where nobody answers. Unlike urllib, this goes through no proxy."""
    with (
        contextlib.suppress(OSError, ValueError, http.client.HTTPException),
        contextlib.closing(http.client.HTTPConnection(url, timeout=timeout)) as connection,
    ):
        connection.request("GET", path)
        return connection.getresponse().read()
    return b""


def server_name(http_url: str) -> str | None:
    """The `--id` of the Triton that answers there, which tells one server from another."""
    try:
        return str(json.loads(get(http_url, "/v2", timeout=2))["name"])
    except (ValueError, LookupError, TypeError):
        return None


def _connect(url: str) -> socket.socket:
    host, _, port = url.rpartition(":")
    return socket.create_connection((host, int(port)), timeout=2)
