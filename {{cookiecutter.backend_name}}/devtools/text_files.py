"""Text as editors and shells save it."""

import json
import os
from pathlib import Path

from .errors import DevError


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DevError(f"cannot read {path}: {error.strerror}") from error


def read_if_there(path: Path) -> str:
    """Empty where there is no file. `os.fsencode` gives its bytes back."""
    return os.fsdecode(path.read_bytes()) if path.is_file() else ""


def decode(data: bytes) -> str:
    """Bytes that are not UTF-8 become lone surrogates, so that they can be written back."""
    encoding = json.detect_encoding(data)
    return data.decode(encoding, "surrogateescape" if "utf-8" in encoding else "replace")
