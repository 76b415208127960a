"""The events that a command line selects, with their names and their places in sequences."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from ..client.events import Event, Step
from ..errors import DevError, say
from ..tensors import Array, Signature, random_inputs
from . import columns
from .event_sources import Entry
from .kinds import stem
from .request_dump import earlier_steps
from .selection import RANDOM_STEPS, Contents, Selection


def _with_earlier_steps(selection: Selection) -> Selection:
    """One recorded step needs the state that those before it built up."""
    sources = selection.sources
    if len(sources) == 1 and (steps := earlier_steps(Path(sources[0]))):
        return replace(selection, sources=[*steps, *sources], names=[stem(sources[0])])
    return selection


class DataSet:
    """Reads as it is iterated. An event that cannot be read comes with its `problem`."""

    def __init__(self, selection: Selection, signature: Signature) -> None:
        if (selection.one_sequence or selection.keys.sequence) and not signature.keeps_state:
            raise DevError("sequences are for a model whose config has sequence_batching")
        selection = _with_earlier_steps(selection)
        self.selection, self._signature = selection, signature
        self.contents = Contents(selection, signature)
        if self.contents.unread:
            say(f"Not read: {columns.listed(self.contents.unread)}")
        self.single = len(set(selection.names)) == 1 or not self.contents.is_set
        """Whether one event was asked for, and not a set that may happen to hold only one."""
        self._sources = self.contents.sources
        self._total = sum(source.count for source in self._sources)
        if selection.one_sequence and selection.limit:  # which then says where the sequence ends
            self._total = min(self._total, selection.limit)
        self._last_steps: dict[str, int] = {}
        self._last_wanted: dict[str, int] = {}
        self._survey()
        self.count = min(len(set(selection.names)) or self._total, selection.limit or self._total)

    def __iter__(self) -> Iterator[Event]:
        started: dict[str, str | None] = {}  # for each sequence, any step that could not be read
        for index, entry, wanted in self._chosen():
            step, sequence = None, entry.sequence
            if sequence is not None:
                step = Step(sequence, sequence not in started, self._is_last(index, entry))
            try:
                if step and (earlier := started.setdefault(step.sequence, None)):
                    raise DevError(f"an earlier step of its sequence cannot be read: {earlier}")
                inputs, parameters = entry.read()
                outputs = entry.recorded.outputs if entry.recorded else ()
                event = Event(
                    entry.name, self._completed(inputs), parameters, step, None, wanted, outputs
                )
            except DevError as error:
                event = Event(entry.name, {}, {}, step, str(error), wanted)
                if step and not started[step.sequence]:
                    started[step.sequence] = f"event {entry.name}: {error}"
            if step and step.end:
                del started[step.sequence]
            yield event

    def names(self) -> Iterator[str]:
        return (entry.name for _, entry, wanted in self._chosen() if wanted)

    def _chosen(self) -> Iterator[tuple[int, Entry, bool]]:
        """The wanted events, and the steps that come before them in their sequences."""
        left = self.count
        for index, entry in enumerate(self._entries()):
            if not left:
                return
            wanted = self._is_wanted(entry)
            left -= wanted
            if wanted or index < self._last_wanted.get(entry.sequence or "", 0):
                yield index, entry, wanted

    def _is_wanted(self, entry: Entry) -> bool:
        return not self.selection.names or entry.name in self.selection.names

    def _is_last(self, index: int, entry: Entry) -> bool:
        if self.selection.one_sequence:
            return index == self._total - 1
        if entry.recorded:
            return entry.recorded.end
        if self.selection.is_random:
            return (int(entry.name) - self.selection.seed) % RANDOM_STEPS == RANDOM_STEPS - 1
        return index == self._last_steps[entry.sequence or ""]

    def _entries(self) -> Iterator[Entry]:
        several = len(self._sources) > 1
        found = (e for s in self._sources for e in s.entries(f"{s.label}:" if several else ""))
        for entry in itertools.islice(found, self._total):
            yield replace(entry, sequence="0") if self.selection.one_sequence else entry

    def _survey(self) -> None:
        """One pass over the names and sequences, where there are any, before anything is sent."""
        selection, seen = self.selection, set()
        shares_labels = len({source.label for source in self._sources}) < len(self._sources)
        has_names = shares_labels or any(source.has_names for source in self._sources)
        if not (selection.names or has_names or any(s.has_sequences for s in self._sources)):
            return
        for index, entry in enumerate(self._entries()):
            if entry.name in seen:
                raise DevError(
                    f'two events are named "{entry.name}"; rename one of the files, or give '
                    "--event-column the columns that tell a table's events apart, as in run,event"
                )
            if has_names or entry.name in selection.names:
                seen.add(entry.name)
            if entry.sequence is not None:
                self._last_steps[entry.sequence] = index
                if entry.name in selection.names:
                    self._last_wanted[entry.sequence] = index
        if missing := set(selection.names) - seen:
            first = next((f'the first is named "{e.name}"' for e in self._entries()), "nor any")
            raise DevError(f'there is no event "{min(missing)}"; {first}')

    def _completed(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        selection, constants = self.selection, self.contents.constants
        inputs = {**constants, **arrays}
        if not selection.is_random:
            if twice := arrays.keys() & {*constants, *selection.shapes}:
                raise DevError(f'"{min(twice)}" is given twice')
            if selection.fill or selection.shapes:
                drawn = random_inputs(self._signature, selection.shapes, selection.seed, inputs)
                wanted = drawn if selection.fill else selection.shapes
                inputs |= {name: drawn[name] for name in wanted if name not in inputs}
        tensors = self._signature.inputs.values()
        if missing := [str(t) for t in tensors if t.name not in inputs and not t.optional]:
            raise DevError(f"no value for {', '.join(missing)}; give one, or add --random")
        return inputs
