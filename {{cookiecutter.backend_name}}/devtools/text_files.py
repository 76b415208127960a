"""Text as editors and shells save it."""

import codecs
from pathlib import Path

from .errors import DevError

# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DevError(f"cannot read {path}: {error.strerror}") from error


def encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    if data[:2].count(0) == 1:  # an ASCII character in unmarked UTF-16
        return "utf-16-le" if data[0] else "utf-16-be"
    return "utf-8"


def decode(data: bytes) -> str:
    """Bytes that are not UTF-8 become lone surrogates, so that they can be written back."""
    encoding = encoding_of(data)
    return data.decode(encoding, "surrogateescape" if "utf-8" in encoding else "replace")
