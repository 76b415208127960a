"""Keeps a command from writing where it reads."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..errors import DevError

# As deep as a folder of events, or of saved streams, goes.
_DEPTH = 3


def refuse_overlap(output: Path | None, inputs: Iterable[str | Path]) -> None:
    """Raises if `output` is, holds or lies inside one of `inputs`, through links too."""
    if output is None:
        return
    target = Path(os.path.realpath(output))
    for source in dict.fromkeys(inputs):
        for path in [source, *_links_in(source, _DEPTH)]:
            if relation := _relation(target, Path(path)):
                raise DevError(
                    f"{output} {relation} {path}, which this command reads; save elsewhere"
                )


def _relation(target: Path, path: Path) -> str | None:
    """By the files themselves and not their names, which hard links and mounts multiply."""
    if not (real := Path(os.path.realpath(path))).exists():
        return None
    if any(folder.exists() and folder.samefile(real) for folder in target.parents):
        return "lies inside"
    if not target.exists():
        return None
    if target.samefile(real):
        return "is"
    named_in = path.absolute().parent.resolve()  # where the link is, if it is one
    return (
        "holds" if any(map(target.samefile, [*real.parents, named_in, *named_in.parents])) else None
    )


def _links_in(folder: str | Path, depth: int) -> Iterator[str]:
    if depth and Path(folder).is_dir() and os.access(folder, os.R_OK):
        with os.scandir(folder) as entries:
            for entry in entries:
                yield from [entry.path] * entry.is_symlink()
                yield from _links_in(entry.path, depth - 1) if entry.is_dir() else ()
