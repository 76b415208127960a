"""What the INPUTS of a command line name.

An argument's form says what it is. `NAME=...`, and an .npy or CSV file that is named after an
input, give that input to every event. Any other file or folder holds events.
"""

import functools
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import DevError
from ..tensors import Array, Signature, random_inputs
from ..tensors.random_values import DEFAULT_EXTENT
from . import columns, event_sources, json_files, npy_files, output_folder, tables
from .columns import Choice
from .csv_files import Dialect
from .event_files import EventReader, file_as_tensor
from .event_sources import Entry, Keys, Source
from .kinds import ONE_EVENT, TABLES, in_order, kind_of, labelled, stem
from .request_dump import is_dump

RANDOM_STEPS = 4
"""How many of a sequence model's random events make one sequence."""


@dataclass(frozen=True)
class Selection:
    """What the user asked for."""

    sources: Sequence[str] = ()
    columns: Choice = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """By input name, a file to send as it is, or a folder of them."""
    fill: bool = False
    """Whether inputs that are not given get random values."""
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """Of inputs that get random values in any case."""
    seed: int = 0
    limit: int | None = None
    """With no sources, also the number of random events."""
    names: Sequence[str] = ()
    """Only these events."""
    keys: Keys = field(default_factory=Keys)
    one_sequence: bool = False
    format: str | None = None
    dialect: Dialect = field(default_factory=Dialect)
    extents: Sequence[int] = (DEFAULT_EXTENT,)
    """Random events take these in turn, for their open dims."""

    @property
    def is_random(self) -> bool:
        return not (self.sources or self.files)


class Contents:
    """Opens what a selection names, and reads only the constants."""

    def __init__(self, selection: Selection, signature: Signature) -> None:
        self.constants: dict[str, Array] = {}
        self.sources: list[Source] = []
        self.paths: list[str] = []
        """The files and folders that are read."""
        self.unread: list[str] = []
        """Other files in those folders."""
        self.tables: list[tables.TableFile] = []
        self.is_set = False
        """Whether it names a set of events, which may happen to hold only one."""
        self._selection, self._signature = selection, signature
        for name in [*selection.columns, *selection.files, *selection.shapes]:
            signature.input(name)
        reader = EventReader(signature, selection.columns, selection.dialect, selection.format)
        others = [each for each in selection.sources if not self._add_constant(each, reader)]
        for name, path in selection.files.items():
            self._add_bytes(name, path)
        left = {k: c for k, c in selection.columns.items() if k not in self.constants}
        self._reader = replace(reader, choice=left)
        self._files: list[str] = []
        for source in others:
            self._add_events(source)
        if self._files:
            self.sources.append(event_sources.of_files(self._files, self._reader.event))
        if left and not others:
            raise DevError(f"--column {min(left)} needs a file of events to read; name one")
        if any(selection.keys) and len(self.tables) < max(len(self.sources), 1):
            raise DevError("--event-column and --sequence-column are for Parquet and ROOT files")
        self.is_set |= sum(source.count for source in self.sources) > 1
        if selection.is_random:
            self._add_random()
        elif not (self.sources or self.is_set):
            name = stem(self.paths[0]) if self.paths else "0"
            self.sources.append(Source(1, lambda _: iter([Entry(name, lambda: ({}, {}))])))

    def _add_constant(self, source: str, reader: EventReader) -> bool:
        inputs = self._signature.inputs
        # The longest, because a tensor's name may itself hold "=".
        name = max((n for n in inputs if source.startswith(f"{n}=")), key=len, default=None)
        if name is not None:
            text = source.removeprefix(f"{name}=")
            with labelled(source if os.path.lexists(text) else source[:60]):
                self._keep(name, reader.from_text(text, inputs[name]))
            self.paths += filter(os.path.isfile, [os.path.expanduser(text)])  # noqa: PTH111
        elif kind_of(source) in {"npy", "csv"} and npy_files.tensor_name(Path(source)) in inputs:
            name = npy_files.tensor_name(Path(source))
            with labelled(source):
                self._keep(name, reader.from_file(source, inputs[name]))
            self.paths.append(source)
        return name is not None

    def _keep(self, name: str, array: Array) -> None:
        if name in self.constants or name in self._selection.shapes:
            raise DevError(f'"{name}" is given twice')
        self.constants[name] = array

    def _add_bytes(self, name: str, path: str) -> None:
        read = functools.partial(file_as_tensor, tensor=self._signature.inputs[name])
        self.paths.append(path)
        if not Path(path).is_dir():
            self._keep(name, read(path))
            return
        self.is_set = True
        source = event_sources.of_files(in_order(path), lambda f: ({name: read(f)}, {}))
        self.sources.append(source)

    def _add_events(self, source: str) -> None:
        if source.lstrip().startswith(("{", "[")) and not os.path.lexists(source):
            with labelled(source[:60]):
                self._add_json("0", os.fsencode(source))
            return
        path, tree = tables.split_tree(source)
        if not os.path.exists(path):  # noqa: PTH110 (a long text)
            if "=" in source and "/" not in source:
                self._signature.input(source.partition("=")[0])
            raise DevError(
                f"{source[:200]}: no such file; expected a file, a folder, or NAME=VALUE"
            )
        self.paths.append(path)
        if Path(path).is_dir():
            self._add_folder(path, tree)
            return
        with labelled(source):
            kind = self._reader.kind(path)
            if kind == "json":
                self._add_json(stem(path), Path(path).read_bytes(), path)
            elif kind in ONE_EVENT:
                self._files.append(path)
        if kind in TABLES:
            self._add_tables(tables.open_tables(path, tree, kind))

    def _add_json(self, label: str, data: bytes, path: str | None = None) -> None:
        document = json_files.parse(data)
        requests = json_files.requests_in(document)
        if requests and (requests.sequences or len(requests.lists[0]) > 1):
            self.is_set = True
            self.sources.append(event_sources.of_requests(label, requests, self._reader))
        elif path:
            self._files.append(path)  # to be read again, so that many are not all in memory
        else:
            request = self._reader.from_json(document)
            entry = Entry(label, lambda: request)
            self.sources.append(Source(1, lambda _: iter([entry])))

    def _add_folder(self, folder: str, tree: str | None) -> None:
        paths = [path for path in in_order(folder) if not path.endswith(npy_files.LENGTHS)]
        names = [*self._signature.inputs, *itertools.chain(*self._reader.choice.values())]
        if event_sources.is_one_event(Path(folder), names):
            self._files.append(folder)
            if not is_dump(Path(folder)):
                self.unread += [path for path in paths if kind_of(path) != "npy"]
            return
        self.is_set = True
        self._add_tables(tables.open_tables(folder, tree))
        paths = [p for p in paths if kind_of(p) not in TABLES and not tables.is_partition(p)]
        self.unread += [path for path in paths if not (kind_of(path) or Path(path).is_dir())]
        saved = output_folder.saved_events(folder, self._signature.keeps_state)
        events = [p for p in paths if p not in saved and (kind_of(p) or Path(p).is_dir())]
        if saved:
            self.sources.append(event_sources.of_files([*saved], self._reader.event, saved))
        self._files += events

    def _add_tables(self, files: Sequence[tables.TableFile]) -> None:
        selection, signature = self._selection, self._signature
        given = {*self.constants, *selection.shapes}
        wanted = [tensor for name, tensor in signature.inputs.items() if name not in given]
        for file in files:
            with labelled(file.path):
                choice = columns.match(file.table.names, wanted, selection.columns, selection.fill)
            self.sources.append(event_sources.of_table(file, signature, choice, selection.keys))
            self.tables.append(file)
            self.paths.append(file.path)
            self.is_set = True

    def _add_random(self) -> None:
        """Each is named by its seed."""
        selection, first = self._selection, self._selection.seed
        self.is_set = bool(selection.limit or selection.names)
        steps = RANDOM_STEPS if self.is_set and self._signature.keeps_state else 1
        named = [int(name) for name in selection.names if name.isdecimal()]
        seeds: Sequence[int] = range(first, first + (selection.limit or 1))
        if named and not selection.one_sequence:
            with_earlier_steps = [range(max(n - (n - first) % steps, 0), n + 1) for n in named]
            seeds = sorted(set(itertools.chain(*with_earlier_steps)))
        elif named and not selection.limit:
            seeds = range(first, max(named) + 1)

        def read(seed: int) -> tuple[dict[str, Array], dict[str, str]]:
            extent = selection.extents[seed % len(selection.extents)]
            return random_inputs(self._signature, selection.shapes, seed, extent=extent), {}

        def entries(_: str) -> Iterator[Entry]:
            for seed in seeds:
                sequence = str((seed - first) // steps) if steps > 1 else None
                yield Entry(str(seed), functools.partial(read, seed), sequence)

        self.sources.append(Source(len(seeds), entries, has_names=False))
