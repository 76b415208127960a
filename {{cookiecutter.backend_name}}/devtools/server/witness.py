"""What a running server logs, and how it ends, whichever process started it."""

import contextlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from . import ports
from .guarded_process import describe_exit

_ENDING = re.compile(rb"\n(tritonserver (?:was ended by|exited with) .*)\n\Z")
_MOST_POLLS = 100
_POLL_SECONDS = 0.05


def ending(status: int) -> str:
    return f"tritonserver {describe_exit(status)}"


def leave_ending(log_path: str, status: int) -> None:
    """Only a server's parent learns its status; this tells the witnesses in other processes."""
    with contextlib.suppress(OSError), Path(log_path).open("a") as log:
        log.write(f"\n{ending(status)}\n")


class Witness:
    """Follows the server from now on. `poll` gives its exit status, where that can be asked."""

    def __init__(
        self,
        address: ports.Address,
        name: str,
        log_path: str,
        poll: Callable[[], int | None] = lambda: None,
    ) -> None:
        self.address = address
        self._name = name
        self._poll = poll
        self._unread = b""
        self._log: BinaryIO | None = None
        with contextlib.suppress(OSError):
            if Path(log_path).is_file():
                self._log = Path(log_path).open("rb")  # noqa: SIM115 (it outlasts the server)
                self._log.seek(0, os.SEEK_END)

    def close(self) -> None:
        if self._log:
            self._log.close()

    def has_news(self) -> bool:
        return bool(self._read()) or self._poll() is not None

    def news(self) -> str:
        """What the server has logged since the last call."""
        text, self._unread = _ENDING.sub(b"", self._read()), b""
        return text.decode(errors="replace")

    def whole_log(self) -> str:
        """As far as it has been followed, with what came before."""
        log = os.pread(self._log.fileno(), self._log.tell(), 0) if self._log else b""
        return log.decode(errors="replace")

    def death(self) -> str | None:
        """How the server ended, or None if it runs. Ask before `news`, which is then complete."""
        address = self.address
        if ports.server_name(address.http_url) == self._name or ports.stays_open(address.grpc_url):
            return None
        # Its ports close a moment before its status is known.
        for _ in range(_MOST_POLLS if self._log else 1):
            if (status := self._poll()) is not None:
                return ending(status)
            if found := _ENDING.search(self._read()):
                return found[1].decode()
            time.sleep(_POLL_SECONDS)
        return "tritonserver has ended; see the terminal of `dev serve`"

    def _read(self) -> bytes:
        if self._log:
            self._unread += self._log.read()
        return self._unread
