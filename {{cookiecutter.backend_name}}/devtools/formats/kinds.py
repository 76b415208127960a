"""What kind of file a path names. Its extension says so, and its content is never searched."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..errors import DevError

ONE_EVENT = ("npz", "npy", "json", "csv")
TABLES = ("parquet", "root")
MAX_EVENT_BYTES = 2**31
"""What a gRPC message holds."""
_KINDS = {f".{kind}": kind for kind in ONE_EVENT + TABLES} | {".tsv": "csv", ".pq": "parquet"}


def kind_of(path: str | Path) -> str | None:
    return _KINDS.get(os.path.splitext(path)[1].lower())  # noqa: PTH122 (a Path takes far longer)


def stem(path: str | Path) -> str:
    whole = Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would follow a link)
    name = whole.name if whole.is_dir() else whole.stem
    return name.encode(errors="backslashreplace").decode()


def in_order(folder: str | Path) -> list[str]:
    """What is not hidden there, with event9 before event10."""

    def key(name: str) -> str:
        return re.sub("[0-9]+", lambda number: number[0].zfill(20), name)

    names = sorted((name for name in os.listdir(folder) if name[0] != "."), key=key)  # noqa: PTH208
    return [os.path.join(folder, name) for name in names]  # noqa: PTH118 (a Path is five times as large)


def unreadable(path: Path, kind: str, error: Exception) -> DevError:
    """For a library's failure. The first bytes often show what the file really is."""
    cause = " ".join(str(error).split())[:200] or type(error).__name__
    with path.open("rb") as file:
        head = file.read(24)
    return DevError(
        f"cannot be read as {kind} ({cause}). It starts with {head!r}; copy or save it again, or "
        "give it the extension of its real format"
    )


@contextlib.contextmanager
def labelled(source: str | Path) -> Iterator[None]:
    """Puts the name of `source` before a failure's cause."""
    try:
        yield
    except (DevError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise DevError(f"{source}: {cause}".encode(errors="backslashreplace").decode()) from None
