"""What a client sends with every call: its headers, and its bearer token."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import DevError

TOKEN_VARIABLE = "TRITON_TOKEN"
Token = str | Path | Callable[[], str]
"""The token itself, or a file or a function that gives it anew for each call."""


@dataclass(frozen=True, repr=False)
class Headers:
    """No message shows a value, which may be a secret. It is also a plugin for tritonclient."""

    token: Token | None = None
    others: Mapping[str, str] = field(default_factory=dict)

    def now(self) -> dict[str, str]:
        headers = {name.lower(): value for name, value in self.others.items()}
        if self.token is not None:
            token = self.token() if callable(self.token) else self.token
            token = _read(token) if isinstance(token, Path) else token.strip()
            if not token:
                raise DevError("the token is empty")
            headers["authorization"] = f"Bearer {token}"
        for name, value in headers.items():
            if not re.fullmatch("[a-z0-9_.-]+", name):
                raise DevError("a header's name holds only letters, digits, -, _ and .")
            if not re.fullmatch("[ -~]*", value):
                raise DevError(f'the header "{name}" must be one line of printable ASCII')
        return headers

    def keywords(self) -> dict[str, Any]:
        """For a `Client` that sends the same."""
        return {"token": self.token, "headers": self.others}

    def __call__(self, request: Any) -> None:
        request.headers = {**self.now(), **(request.headers or {})}


def token_from(file: Path | None) -> Token | None:
    """Of a command. It takes none on its line, which replay commands and `ps` show."""
    return file or os.environ.get(TOKEN_VARIABLE) or None


def parse_headers(words: Iterable[str]) -> dict[str, str]:
    """Of a command: NAME=VALUE, or for a secret NAME=@FILE."""
    headers = {}
    for name, equals, value in (word.partition("=") for word in words):
        if not equals:
            raise DevError("a header is written NAME=VALUE")
        if name.lower() == "authorization" and not value.startswith("@"):
            raise DevError("give a token in a file: --token-file FILE, or authorization=@FILE")
        headers[name] = _read(Path(value[1:])) if value.startswith("@") else value
    return headers


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace").strip()
