"""Reads saved answers, ours or another program's, and finds them by their events' names."""

import functools
import pickle
import tempfile
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from ..client.events import Answer, Answered, Event, Reply
from ..errors import DevError
from ..tensors import Array, Signature, convert, for_wire
from . import columns, json_files, npy_files, output_folder, result_tables, tables
from .kinds import TABLES, in_order, kind_of, labelled, stem
from .request_dump import is_dump, read_dump
from .result_tables import Stored

MISSING: Answer = ["the saved results have no such event"]
_ONE_ANSWER = ("npz", "npy", "json")


class SavedResults:
    """Looks up the answers to events. An event that is not there gets `MISSING`."""

    def __init__(
        self,
        source: str,
        signature: Signature,
        keys: Sequence[str] = (),
        choice: columns.Choice | None = None,
    ) -> None:
        """`keys` are the columns that name the events, and `choice` those that make outputs."""
        path, tree = tables.split_tree(source)
        self._path, self._signature, self._keys = Path(path), signature, keys
        self._choice = choice or {}
        kind, is_folder = kind_of(path), self._path.is_dir()
        if not (is_folder or kind in _ONE_ANSWER + TABLES):
            raise DevError(f"{path}: expected saved results, as a folder, Parquet or ROOT")
        self.tables = tables.open_tables(path, tree) if is_folder or kind in TABLES else []
        self._saved = output_folder.saved_events(path, False) if is_folder else {}
        self._is_one_answer = not (self.tables or self._saved) and self._holds_one_answer()
        self.wanted: set[str] | None = None
        """Set it to spare the reading of other events' answers."""
        self.unasked: list[str] = []
        """Once all events have had their answers: the names of those that only it has."""

    def __call__(self, events: Iterable[Event]) -> Generator[Answered, None, None]:
        """It is read once. Answers that come before their events wait in a temporary file."""
        stored = self._named_once()
        waiting: dict[str, int | None] = {}
        with tempfile.TemporaryFile() as file:

            def find(event: str) -> Answer:
                if (place := waiting.pop(event, None)) is not None:
                    file.seek(place)
                    return pickle.load(file)  # type: ignore[no-any-return]
                for name, read in stored:
                    if name == event or self._is_one_answer:
                        return read()
                    waiting[name] = None
                    if self.wanted is None or name in self.wanted:
                        waiting[name] = file.seek(0, 2)
                        pickle.dump(read(), file)
                return MISSING

            for event in filter(lambda each: each.wanted, events):
                answer = find(event.name)
                yield event, answer if answer is MISSING else list(map(_as_served, answer))
        self.unasked = [*waiting, *(name for name, _ in stored)]

    def _holds_one_answer(self) -> bool:
        if not self._path.is_dir() or is_dump(self._path):
            return True
        at_top = not npy_files.in_folder(self._path).keys().isdisjoint(self._signature.outputs)
        # A stream's responses are numbered, as rows are, but hold no further folders.
        numbered = self._signature.streams and any(self._path.glob("[0-9]*/*.npy"))
        return at_top or numbered or (self._path / output_folder.NOTHING_FILE).exists()

    def _named_once(self) -> Iterator[Stored]:
        seen = set()
        for name, read in self._stored():
            if name in seen:
                raise DevError(f'{self._path} has two answers for the event "{name}"; remove one')
            seen.add(name)
            yield name, read

    def _stored(self) -> Iterator[Stored]:
        if self._is_one_answer:
            yield stem(self._path), functools.partial(self._answer_in, self._path)
            return
        for file in self.tables:
            keys = self._keys_of(file)
            prefix = f"{file.label}:" if len(self.tables) > 1 and not keys else ""
            found = result_tables.read_answers(file, keys, self._signature.outputs, self._choice)
            yield from ((prefix + name, read) for name, read in found)
        paths = in_order(self._path) if self._path.is_dir() else []
        named = {str(Path(path)): name for path, (name, _) in self._saved.items()}
        for path in dict.fromkeys([*named, *(str(Path(each)) for each in paths)]):
            is_folder = Path(path).is_dir() and kind_of(path) not in TABLES
            if (is_folder and not tables.is_partition(path)) or kind_of(path) in _ONE_ANSWER:
                yield named.get(path, stem(path)), functools.partial(self._answer_in, Path(path))

    def _keys_of(self, file: tables.TableFile) -> Sequence[str]:
        has_ours = tables.EVENT in file.table.names
        has_keys = self._keys and set(self._keys) <= set(file.table.names)
        return [tables.EVENT] if has_ours and not has_keys else self._keys

    def _answer_in(self, path: Path) -> Answer:
        outputs, streams = self._signature.outputs, self._signature.streams
        with labelled(path):
            if dump := read_dump(path):
                return [r if isinstance(r, str) else self._recorded(r) for r in dump.replies]
            if path.is_dir():
                numbered = [Path(each) for each in in_order(path) if Path(each).name.isdecimal()]
                return list(map(_reply_in, numbered if streams else [path]))
            if kind_of(path) == "json":
                return self._from_json(json_files.parse(path.read_bytes()))
            if kind_of(path) == "npy":
                if len(outputs) != 1:
                    raise DevError("is one array, and does not say of which output; add --output")
                return [dict.fromkeys(outputs, npy_files.load(path))]
            replies: dict[str, dict[str, Array]] = {}
            for key, array in npy_files.load_archive(path).items():
                index, _, name = key.partition("/") if streams else ("", "", key)
                replies.setdefault(index, {})[name] = array
            return list(replies.values()) or ([] if streams else [{}])

    def _recorded(self, files: Mapping[str, Path]) -> Reply:
        """A recording has what the pipeline wrote, before a config's reshape is undone."""
        arrays = {name: np.atleast_1d(npy_files.load(file)) for name, file in files.items()}
        for name, tensor in self._signature.outputs.items():
            if name in arrays and tensor.reshape is not None:
                shape = arrays[name].shape + (1,) * (tensor.batched and not tensor.reshape)
                arrays[name] = arrays[name].reshape(tensor.before_reshape(shape))
        return arrays

    def _from_json(self, document: Any) -> Answer:
        """JSON has no types, so its values take the model's."""
        outputs = self._signature.outputs
        replies = document if isinstance(document, list) else [document]
        if not all(isinstance(reply, dict) for reply in replies):
            raise DevError(f"expected an object with the outputs {', '.join(outputs)}")
        return [
            {n: convert(v, outputs[n]) if n in outputs else np.empty(0) for n, v in named.items()}
            for named in map(json_files.tensors_of, replies)
        ]


def _reply_in(folder: Path) -> Reply:
    if (error := folder / output_folder.ERROR_FILE).exists():
        return error.read_bytes().decode(errors="replace").removesuffix("\n")
    return {name: npy_files.load(file) for name, file in npy_files.in_folder(folder).items()}


def _as_served(reply: Reply) -> Reply:
    return reply if isinstance(reply, str) else {name: _typed(a) for name, a in reply.items()}


def _typed(array: Array) -> Array:
    """Undoes what files make of strings and BF16."""
    if array.dtype == np.dtype("V2"):
        return np.asarray(array.view(ml_dtypes.bfloat16))
    if array.dtype.kind not in "OSUT":
        return for_wire(array)
    strings = [item.encode() if isinstance(item, str) else item for item in array.ravel().tolist()]
    return np.array(strings, object).reshape(array.shape)
