"""The files and folders that hold many events."""

import functools
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import DevError, say
from ..tensors import Array, Signature
from . import columns, json_inputs, npy_files, parquet_files, request_dump, root_files
from .input_files import InputReader, labelled

_EVENT_SUFFIXES = (".npz", ".npy", ".json", ".csv", ".tsv")
_TABLE_SUFFIXES = (".parquet", ".pq", ".root")


@dataclass(frozen=True)
class Entry:
    """An event that is not yet read, so that passing over it costs little."""

    name: str
    read: Callable[[], Mapping[str, Array]]
    dump: Path | None = None
    """The folder that may hold its request's parameters."""
    step: tuple[bool, bool] | None = None


@dataclass(frozen=True)
class Source:
    count: int
    entries: Callable[[], Iterator[Entry]]
    row_label: str | None = None
    """Where events are named by row: what goes before that, if there are other sources."""


def open_table(source: str) -> columns.Table | None:
    """By the file's first bytes. None for any other kind of source."""
    name, tree = source, None
    if not os.path.lexists(source) and ":" in source:
        name, _, tree = source.rpartition(":")
    if not (os.path.isfile(name) and os.access(name, os.R_OK)):  # noqa: PTH113 (a long text)
        return None
    with Path(name).open("rb") as file:
        head = file.read(len(root_files.START))
    with labelled(source):
        if head == root_files.START:
            return root_files.RootTable(Path(name), tree)
        if head.startswith(parquet_files.START) and tree is None:
            return parquet_files.ParquetTable(Path(name))
    return None


def of_table(
    source: str, table: columns.Table, signature: Signature, choice: columns.Choice
) -> Source:
    names = list(dict.fromkeys(name for each in choice.values() for name in each))

    def read(chunk: Mapping[str, columns.Column], row: int) -> dict[str, Array]:
        values = {}
        for name, column in chunk.items():
            try:
                values[name] = column.row(row)
            except DevError as error:
                raise DevError(f'the column "{name}" {error}') from None
        inputs = {}
        for name, chosen in choice.items():
            tensor, nulls = signature.inputs[name], [c for c in chosen if values[c] is None]
            if not nulls:
                inputs[name] = columns.joined(values, chosen, tensor)
            elif not tensor.optional or len(nulls) < len(chosen):
                raise DevError(f'the column "{nulls[0]}" has no value (null) in this row')
        return inputs

    def entries() -> Iterator[Entry]:
        first = 0
        with labelled(source):
            for rows, chunk in table.chunks(names):
                for row in range(rows):
                    yield Entry(str(first + row), functools.partial(read, chunk, row))
                first += rows

    file, _, tree = (source, "", "") if os.path.lexists(source) else source.rpartition(":")
    return Source(table.rows, entries, ":".join(filter(None, [stem(file), tree.replace("/", ":")])))


def of_requests(source: str, requests: json_inputs.Requests, reader: InputReader) -> Source:
    def read(request: dict[str, object]) -> dict[str, Array]:
        return reader.converted(json_inputs.from_perf_analyzer(request, reader.signature))

    def entries() -> Iterator[Entry]:
        steps = ((each, index) for each in requests.lists for index in range(len(each)))
        for row, (each, index) in enumerate(steps):
            is_step = requests.sequences and reader.signature.sequences
            step = (index == 0, index == len(each) - 1) if is_step else None
            yield Entry(str(row), functools.partial(read, each[index]), step=step)

    label = stem(source) if os.path.lexists(source) else "json"
    return Source(sum(map(len, requests.lists)), entries, label)


def of_files(paths: Sequence[str], read: Callable[[str], Mapping[str, Array]]) -> Source:
    """Each file or folder is an event."""
    seen: dict[str, str] = {}
    for path in paths:
        if (other := seen.setdefault(stem(path), path)) is not path:
            raise DevError(f'{other} and {path} would both be the event "{stem(path)}"; rename one')

    def entries() -> Iterator[Entry]:
        for path in paths:
            yield Entry(stem(path), functools.partial(read, path), Path(path))

    return Source(len(paths), entries)


def stem(path: str) -> str:
    whole = Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would follow a link)
    name = whole.name if whole.is_dir() else whole.stem
    return name.encode(errors="backslashreplace").decode()


def in_order(folder: Path) -> list[str]:
    """What is not hidden there, with event9 before event10."""

    def key(name: str) -> str:
        return re.sub("[0-9]+", lambda number: number[0].zfill(20), name)

    names = sorted((name for name in os.listdir(folder) if name[0] != "."), key=key)  # noqa: PTH208
    return [os.path.join(folder, name) for name in names]  # noqa: PTH118 (a Path is five times as large)


def holds_events(source: str, names: Collection[str]) -> bool:
    """Whether it is a folder of events, and not one event's. `names` are those of its arrays."""
    folder = Path(source)
    if not os.path.isdir(source) or request_dump.is_dump(folder):  # noqa: PTH112 (a long text)
        return False
    arrays = npy_files.in_folder(folder)
    return not (arrays.keys() & set(names)) and any(map(_is_readable, in_order(folder)))


def in_folder(source: str) -> tuple[list[str], list[str]]:
    """The tables there, and the events."""
    paths = in_order(Path(source))
    if others := [p for p in paths if not (_is_readable(p) or p.endswith(npy_files.LENGTHS))]:
        say(f"Not read in {source}: {columns.listed([Path(path).name for path in others])}")
    tables = [path for path in paths if path.lower().endswith(_TABLE_SUFFIXES)]
    return tables, [p for p in paths if _is_readable(p) and not p.lower().endswith(_TABLE_SUFFIXES)]


def _is_readable(path: str) -> bool:
    return path.lower().endswith(_EVENT_SUFFIXES + _TABLE_SUFFIXES) or Path(path).is_dir()
