"""A request that the runtime saved under `dump_failed_requests`."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..client import Parameter
from ..errors import DevError

_MANIFEST = "request.json"
_FORMAT = 1
_KINDS: dict[str, Callable[[str], Parameter]] = {
    "string": lambda text: text.encode().decode(),  # refuses half a character
    "integer": int,
    "bool": {"true": True, "false": False}.__getitem__,
    "double": float,
}


@dataclass(frozen=True)
class Dump:
    model: str
    files: dict[str, Path]
    """By input name."""
    parameters: dict[str, Parameter]
    """The request's own, not the config's."""


def parameters_from(entries: Iterable[Mapping[str, str]]) -> dict[str, Parameter]:
    """As the runtime lists them in JSON."""
    return {entry["key"]: _KINDS[entry["kind"]](entry["value"]) for entry in entries}


def is_dump(folder: Path) -> bool:
    return (folder / _MANIFEST).is_file()


def read_dump(folder: Path) -> Dump | None:
    """None for any other folder."""
    if not is_dump(folder):
        return None
    path = folder / _MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] != _FORMAT:
            raise DevError(f"{path} has format {manifest['format']}, not {_FORMAT}; `cruft update`")
        files = {name: folder / file for name, file in manifest["inputs"].items()}
        parameters = parameters_from(manifest.get("request_parameters", ()))
        return Dump(str(manifest["model"]), files, parameters)
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise DevError(
            f"{path} is not a request saved by dump_failed_requests ({error!a:.100}); restore it, "
            "or delete it to send the folder's <tensor name>.npy files"
        ) from error
