"""A request that the runtime saved under `dump_failed_requests`."""

import json
from dataclasses import dataclass
from pathlib import Path

from . import text_files
from .errors import DevError

_MANIFEST = "request.json"
_FORMAT = 1


@dataclass(frozen=True)
class Dump:
    model: str
    files: dict[str, Path]
    """By input name."""


def read_dump(folder: Path) -> Dump | None:
    """None for any other folder."""
    path = folder / _MANIFEST
    if not path.is_file():
        return None
    try:
        manifest = json.loads(text_files.read_bytes(path))
        if manifest["format"] != _FORMAT:
            raise DevError(f"{path} has format {manifest['format']}, not {_FORMAT}; `cruft update`")
        files = {name: folder / file for name, file in manifest["inputs"].items()}
        return Dump(str(manifest["model"]), files)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise DevError(f"{path} is not a request saved by dump_failed_requests") from error
