"""Saves the events of a finding, as a data set that any command reads."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..formats.npy_files import loses_nuls
from ..formats.results import Writer
from ..tensors import Signature, to_wire
from .cases import Case


def save(cases: Sequence[Case], signature: Signature, folder: Path, check: str) -> Path:
    """The name comes from the content, so a replay never replaces the events that it reads."""
    events = [
        replace(event, step=event.step and replace(event.step, sequence=str(number)))
        for number, case in enumerate(cases)
        for event in case.events
    ]
    digest = hashlib.sha256()
    for event in events:
        for name, array in event.inputs.items():
            digest.update(f"{event.sequence} {name} {array.shape}".encode() + to_wire(array))
    is_one = len(events) == 1 and not any(map(loses_nuls, events[0].inputs.values()))
    path = folder / f"{check}-{digest.hexdigest()[:8]}{'.npz' * is_one}"
    if not path.exists():
        with Writer(path, replace(signature, streams=False), is_one) as writer:
            for number, event in enumerate(events):
                writer.add(replace(event, name=str(number)), [event.inputs])
    return path
