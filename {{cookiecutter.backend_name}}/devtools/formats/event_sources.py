"""The files and folders that hold many events."""

import functools
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..errors import DevError
from ..tensors import Signature
from . import columns, json_files, npy_files, tables
from .event_files import EventReader, Request
from .kinds import labelled, stem
from .request_dump import Recorded, is_dump, recorded_among
from .tables import Rows, TableFile


@dataclass(frozen=True)
class Entry:
    """An event that is not yet read, so that passing over it costs little."""

    name: str
    read: Callable[[], Request]
    sequence: str | None = None
    recorded: Recorded | None = None


@dataclass(frozen=True)
class Source:
    count: int
    entries: Callable[[str], Iterator[Entry]]
    """Takes what is to go before the names that count only within this source."""
    label: str = ""
    """That prefix, where there are other sources."""
    has_sequences: bool = False
    has_names: bool = True
    """Otherwise its events are numbered, and no two can have the same name."""


class Keys(NamedTuple):
    """The columns that name each row's event and sequence. None: those of saved results."""

    event: Sequence[str] | None = None
    sequence: Sequence[str] | None = None


def of_table(file: TableFile, signature: Signature, choice: columns.Choice, keys: Keys) -> Source:
    there = file.table.names
    # A saved stream has several rows for one event.
    saved_events = [tables.EVENT] if tables.EVENT in there and tables.REPLY not in there else []
    saved_sequences = [tables.SEQUENCE] * (tables.SEQUENCE in there and signature.keeps_state)
    events = saved_events if keys.event is None else keys.event
    sequences = saved_sequences if keys.sequence is None else keys.sequence
    names = [*itertools.chain(*choice.values()), *[tables.ERROR] * (tables.ERROR in there)]

    def read(rows: Rows, row: int) -> Request:
        values, inputs = rows.read(row), {}
        if (error := values.get(tables.ERROR)) is not None:
            raise DevError(f"this row holds the error: {tables.text_of(error)}")
        for name, chosen in choice.items():
            tensor, nulls = signature.inputs[name], [c for c in chosen if values[c] is None]
            if not nulls:
                inputs[name] = columns.as_input(values, chosen, tensor)
            elif not tensor.optional or len(nulls) < len(chosen):
                raise DevError(f'the column "{nulls[0]}" has no value (null) in this row')
        return inputs, {}

    def entries(prefix: str) -> Iterator[Entry]:
        rows, sequence_keys = Rows(file, names), file.keys(sequences)
        for row, key in enumerate(file.keys(events)):
            name = key if keys.event else prefix + key
            sequence = (
                ("" if keys.sequence else prefix) + next(sequence_keys) if sequences else None
            )
            yield Entry(name, functools.partial(read, rows, row), sequence)

    return Source(file.table.rows, entries, file.label, bool(sequences), bool(events))


def of_requests(label: str, requests: json_files.Requests, reader: EventReader) -> Source:
    has_sequences = requests.sequences and reader.signature.keeps_state

    def read(request: dict[str, object]) -> Request:
        with labelled(label):
            return reader.converted(json_files.from_perf_analyzer(request, reader.signature)), {}

    def entries(prefix: str) -> Iterator[Entry]:
        steps = ((n, request) for n, each in enumerate(requests.lists) for request in each)
        for row, (number, request) in enumerate(steps):
            sequence = f"{prefix}{number}" if has_sequences else None
            yield Entry(f"{prefix}{row}", functools.partial(read, request), sequence)

    return Source(sum(map(len, requests.lists)), entries, label, has_sequences, has_names=False)


def of_files(
    paths: Sequence[str],
    read: Callable[[str], Request],
    saved: Mapping[str, tuple[str, str | None]] | None = None,
) -> Source:
    """Each file or folder is an event. `saved` has, by path, a saved one's name and sequence."""
    recorded = {} if saved else recorded_among(paths)
    saved = saved or {path: (stem(path), each.sequence) for path, each in recorded.items()}

    def entries(_: str) -> Iterator[Entry]:
        for path in paths:
            name, sequence = saved.get(path) or (stem(path), None)
            yield Entry(name, functools.partial(read, path), sequence, recorded.get(path))

    return Source(len(paths), entries, has_sequences=any(each for _, each in saved.values()))


def is_one_event(folder: Path, names: Collection[str]) -> bool:
    """Whether it is a dump, or has the .npy file of one of these inputs or columns."""
    return is_dump(folder) or not npy_files.in_folder(folder).keys().isdisjoint(names)
