"""Turns the INPUTS of a command line into events: one, or as many as they hold."""

import functools
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..client.events import Event
from ..errors import DevError
from ..tensors import Array, Signature, random_inputs
from . import columns, event_sources
from .columns import Choice
from .event_sources import Entry, Source
from .input_files import InputReader, file_as_tensor, labelled
from .json_inputs import Requests
from .request_dump import read_dump


@dataclass(frozen=True)
class Selection:
    """What the user asked for. What does not hold many events goes into each of them."""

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
    sequence: tuple[bool, bool] | None = None
    """The events are steps of one sequence: whether the first starts it, and the last ends it."""

    @property
    def is_random(self) -> bool:
        return not (self.sources or self.files)


class DataSet:
    """Reads as it is iterated. An event that cannot be read comes with its `problem`."""

    def __init__(self, selection: Selection, signature: Signature) -> None:
        self._selection, self._signature = selection, signature
        self._reader = InputReader(signature, selection.columns)
        self._constants: dict[str, Array] = {}
        for name in [*selection.columns, *selection.files, *selection.shapes]:
            signature.input(name)
        self._sources = self._open()
        self.single = not self._sources or len(selection.names) == 1
        """Whether one event was asked for, and not a set that may happen to hold only one."""
        self._sources = self._sources or [self._lone_event()]
        self.count = len(set(selection.names)) or sum(source.count for source in self._sources)
        self.count = min(self.count, selection.limit or self.count)

    def __iter__(self) -> Iterator[Event]:
        for index, entry in enumerate(itertools.islice(self._chosen(), self.count)):
            if steps := self._selection.sequence:
                start, end = steps[0] and index == 0, steps[1] and index == self.count - 1
                entry = replace(entry, step=(start, end))
            try:
                dump = read_dump(entry.dump) if entry.dump else None
                inputs = self._completed(entry.read())
                yield Event(entry.name, inputs, dump.parameters if dump else {}, entry.step)
            except DevError as error:
                yield Event(entry.name, {}, step=entry.step, problem=str(error))

    def first(self) -> Event:
        """Raises if it cannot be read."""
        for event in self:
            if event.problem:
                raise DevError(event.problem)
            return event
        raise DevError("the data set holds no events")

    def _chosen(self) -> Iterator[Entry]:
        wanted, first = set(self._selection.names), None
        for source in self._sources:
            label = source.row_label if len(self._sources) > 1 else None
            for entry in source.entries():
                entry = replace(entry, name=f"{label}:{entry.name}") if label else entry
                first = first or entry.name
                if not self._selection.names or entry.name in wanted:
                    wanted.discard(entry.name)
                    yield entry
        if wanted:
            raise DevError(f'there is no event "{min(wanted)}"; the first is named "{first}"')

    def _open(self) -> list[Source]:
        selection, signature = self._selection, self._signature
        sources: list[Source] = []
        tables: list[tuple[str, columns.Table]] = []
        singles: list[tuple[str, Mapping[str, Array]]] = []
        files: list[str] = []
        arrays = [*signature.inputs, *itertools.chain(*selection.columns.values())]
        for source in selection.sources:
            if event_sources.holds_events(source, arrays):
                inside, events = event_sources.in_folder(source)
                tables += [(path, self._table(path)) for path in inside]
                files += events
            elif table := event_sources.open_table(source):
                tables.append((source, table))
            elif files and os.path.lexists(source) and self._is_like(source, files[-1]):
                files.append(source)
            elif isinstance(found := self._reader.read(source), Requests):
                sources.append(event_sources.of_requests(source, found, self._reader))
            elif twin := next((s for s in singles if _are_two_events(s, (source, found))), None):
                singles.remove(twin)  # as from events/*.npz
                files += [twin[0], source]
            else:
                singles.append((source, found))
        for single in singles:
            self._keep(*single)
        for name, path in selection.files.items():
            sources += self._of_bytes(name, path)
        sources += [self._of_table(source, table) for source, table in tables]
        sources += [event_sources.of_files(files, self._event_file)] if files else []
        if selection.is_random and (selection.limit or selection.names):
            return [self._random_events()]
        labels = [source.row_label for source in sources if source.row_label]
        if twice := [label for label in labels if labels.count(label) > 1]:
            raise DevError(f'two files would name their events "{twice[0]}:ROW"; rename one')
        return sources

    @staticmethod
    def _is_like(path: str, event: str) -> bool:
        return (Path(path).parent, Path(path).suffix) == (Path(event).parent, Path(event).suffix)

    def _keep(self, source: str, arrays: Mapping[str, Array]) -> None:
        with labelled(source):
            self._constants = self._with_constants(arrays)

    def _with_constants(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        for name in arrays:
            if name in self._constants or name in self._selection.shapes:
                raise DevError(f'"{name}" is given twice')
        return {**self._constants, **arrays}

    def _completed(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        selection, tensors = self._selection, self._signature.inputs.values()
        inputs = dict(arrays) if selection.is_random else self._with_constants(arrays)
        if selection.fill or selection.shapes:
            drawn = random_inputs(self._signature, selection.shapes, selection.seed, like=inputs)
            wanted = drawn if selection.fill else selection.shapes
            inputs |= {name: drawn[name] for name in wanted if name not in inputs}
        if missing := [str(t) for t in tensors if t.name not in inputs and not t.optional]:
            raise DevError(f"no value for {', '.join(missing)}; give one, or add --random")
        return inputs

    def _lone_event(self) -> Source:
        selection = self._selection
        if selection.is_random:
            return self._random_events()
        if unused := selection.columns.keys() - self._constants.keys():
            raise DevError(f"--column {min(unused)}: none of the inputs has those columns")
        self._completed({})
        paths = [*filter(os.path.lexists, selection.sources), *selection.files.values()]
        dump = next((Path(path) for path in paths if read_dump(Path(path))), None)
        entry = Entry(event_sources.stem(paths[0]) if paths else "0", dict, dump)
        return Source(1, lambda: iter([entry]))

    def _random_events(self) -> Source:
        """Each is named by its seed."""
        selection = self._selection
        if selection.columns:
            raise DevError("--column needs a file to read; name one")
        first = selection.seed
        seeds = [int(name) for name in dict.fromkeys(selection.names) if name.isdecimal()]
        chosen = seeds or range(first, first + (selection.limit or 1))
        draw = functools.partial(random_inputs, self._signature, selection.shapes)
        return Source(
            len(chosen), lambda: (Entry(str(n), functools.partial(draw, n)) for n in chosen)
        )

    def _table(self, path: str) -> columns.Table:
        if table := event_sources.open_table(path):
            return table
        raise DevError(f"{path} is not a Parquet or ROOT file; copy or save it again")

    def _of_table(self, source: str, table: columns.Table) -> Source:
        selection = self._selection
        given = {*self._constants, *selection.shapes}
        wanted = [tensor for name, tensor in self._signature.inputs.items() if name not in given]
        with labelled(source):
            choice = columns.match(table.names, wanted, selection.columns, selection.fill)
        return event_sources.of_table(source, table, self._signature, choice)

    def _event_file(self, path: str) -> Mapping[str, Array]:
        if isinstance(found := self._reader.read(path), Requests):
            raise DevError(f"{path} holds several requests; name it by itself")
        return found

    def _of_bytes(self, name: str, path: str) -> list[Source]:
        tensor = self._signature.inputs[name]
        if tensor.datatype not in {"BYTES", "UINT8", "INT8"}:
            raise DevError(f"--bytes is for a BYTES or UINT8 input, not {tensor}")

        def read(file: str) -> dict[str, Array]:
            with labelled(file):
                return {name: file_as_tensor(Path(file), tensor)}

        if Path(path).is_dir():
            return [event_sources.of_files(event_sources.in_order(Path(path)), read)]
        self._keep(path, read(path))
        return []


def _are_two_events(*sources: tuple[str, Mapping[str, Array]]) -> bool:
    (one, first), (other, second) = sources
    return bool(first.keys() & second.keys()) and all(map(os.path.lexists, (one, other)))
