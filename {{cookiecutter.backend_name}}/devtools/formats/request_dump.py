"""A request that the runtime saved under `dump_failed_requests` or `record_requests`."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..client import Parameter
from ..errors import DevError
from .kinds import stem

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
    replies: Sequence[Mapping[str, Path] | str]
    """Each response's files by output name, or an error."""
    recorded: "Recorded | None"


@dataclass(frozen=True)
class Recorded:
    """What it takes to send a recorded request exactly as it came."""

    outputs: Sequence[str]
    sequence: str | None
    """The name of its first step."""
    step: int
    end: bool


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
        replies = [
            str(reply["error"])
            if "error" in reply
            else {name: folder / file for name, file in reply["outputs"].items()}
            for reply in manifest.get("replies", [{"error": manifest.get("error", "")}])
        ]
        recorded = _recorded(folder, manifest) if "replies" in manifest else None
        return Dump(str(manifest["model"]), files, parameters, replies, recorded)
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise DevError(
            f"{path} is not a request that the runtime saved ({error!a:.100}); restore it, "
            "or delete it to send the folder's <tensor name>.npy files"
        ) from error


def _recorded(folder: Path, manifest: Mapping[str, Any]) -> Recorded:
    sequence = manifest.get("sequence")
    first = str(manifest.get("first_step", stem(folder))) if sequence else None
    step, end = int(manifest.get("step", 0)), bool(sequence and sequence["end"])
    return Recorded(list(map(str, manifest["outputs"])), first, step, end)


def recorded_among(paths: Iterable[str]) -> dict[str, Recorded]:
    """Refuses a sequence whose steps are not all there, in order."""
    found: dict[str, Recorded] = {}
    steps: dict[str, int] = {}
    for path in paths:
        if not (recorded := _recorded_in(Path(path))):
            continue
        if recorded.sequence and recorded.step != (expected := steps.get(recorded.sequence, 0)):
            raise DevError(
                f"{path} is step {recorded.step} of the sequence {recorded.sequence}, and step "
                f"{expected} must come before it; name all of its folders, or the one that has them"
            )
        found[path], steps[recorded.sequence or ""] = recorded, recorded.step + 1
    return found


def earlier_steps(folder: Path) -> list[str]:
    """Those that built up the state for the recorded step in `folder`."""
    if not ((recorded := _recorded_in(folder)) and recorded.sequence):
        return []
    first = folder.resolve().with_name(recorded.sequence)
    return [f"{first}-{step:06}" if step else str(first) for step in range(recorded.step)]


def _recorded_in(folder: Path) -> Recorded | None:
    try:
        dump = read_dump(folder)
    except (DevError, OSError):  # reading it as an event says why
        return None
    return dump.recorded if dump else None
