"""Saves the answers to many events, and reads them back."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from .. import text_files
from ..client.comparison import Answer, Reply
from ..client.events import Answered, Event
from ..errors import DevError
from ..tensors import Array, Signature, convert, for_wire
from . import event_sources, json_inputs, npy_files, parquet_results
from .input_files import labelled
from .output_folder import OutputFolder
from .parquet_files import ParquetTable

Save = Callable[[str, Answer], None]
_ERROR = "error.txt"
# So that an event with no outputs has a folder all the same, and the record can list it.
_NOTHING = ".nothing"
_ONE_EVENT = (".npz", ".json", ".npy")


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in {".parquet", ".pq"}


def is_file_name(path: Path) -> bool:
    """Whether answers are saved there as one file, and not as a folder."""
    return is_parquet(path) or path.suffix in _ONE_EVENT


@contextlib.contextmanager
def writer(path: Path, signature: Signature) -> Iterator[Save]:
    """To Parquet, or to a folder for each event. What was added stays, however the run ends."""
    if is_parquet(path):
        file = parquet_results.ParquetWriter(path, signature.outputs, signature.streams)
        with contextlib.closing(file):
            yield file.add
        return
    if path.suffix in {*_ONE_EVENT, ".root", ".csv"}:
        raise DevError(f"{path}: many events are saved to a .parquet file or a folder; name one")
    with OutputFolder(path) as folder:

        def save(event: str, answer: Answer) -> None:
            for index, reply in enumerate(answer or [{}]):
                place = f"{event}/{index}" if signature.streams and answer else event
                if isinstance(reply, str):
                    folder.save({f"{place}/{_ERROR}": f"{reply}\n"})
                elif not reply:
                    folder.save({f"{place}/{_NOTHING}": ""})
                else:
                    folder.save({f"{place}/{npy_files.file_name(n)}": a for n, a in reply.items()})

        yield save


class SavedResults:
    """An `Answering`. Events are found by name; with `single`, the path may be one answer."""

    def __init__(self, path: Path, signature: Signature, single: bool) -> None:
        self._path, self._signature = path, signature
        table = event_sources.open_table(str(path))
        self._table = table if isinstance(table, ParquetTable) else None
        if not (self._table or path.is_dir() or (single and path.suffix in _ONE_EVENT)):
            raise DevError(f"{path}: expected saved results, as a .parquet file or a folder")
        self._single = single

    def __call__(self, events: Iterable[Event]) -> Iterator[Answered]:
        """An event that is not there gets `MISSING`."""
        find = _InOrder(self._from_table).find if self._table else self._from_files
        for event in events:
            with labelled(str(self._path)):
                answer = find(event.name)
            yield event, MISSING if answer is None else [_as_served(reply) for reply in answer]

    def _from_table(self) -> Iterator[tuple[str, Answer]]:
        assert self._table
        return parquet_results.read_answers(self._table, self._signature.outputs)

    def _from_files(self, event: str) -> Answer | None:
        paths = [self._path / f"{event}{suffix}" for suffix in ("", *_ONE_EVENT)]
        if self._single:
            # A stream's own folders are numbered, as rows are.
            nested = self._signature.streams and any(paths[0].glob("*.npy"))
            paths = [self._path] if nested else [*paths, self._path]
        path = next(filter(Path.exists, paths), None)
        if path is None or not path.is_dir():
            return self._from_file(path) if path else None
        folders = [path]
        if self._signature.streams:
            folders = [Path(p) for p in event_sources.in_order(path) if Path(p).name.isdecimal()]
        return list(map(_reply_in, folders))

    def _from_file(self, path: Path) -> Answer:
        outputs, streams = self._signature.outputs, self._signature.streams
        if path.suffix == ".json":
            return self._from_json(json_inputs.parse(text_files.read_bytes(path)))
        loaded = _load(path)
        if not isinstance(loaded, dict):
            if len(outputs) != 1:
                raise DevError(f"{path.name} is one array, and does not say of which output")
            return [dict.fromkeys(outputs, loaded)]
        replies: dict[str, dict[str, Array]] = {}
        for key, array in loaded.items():
            index, _, name = key.partition("/") if streams else ("", "", key)
            replies.setdefault(index, {})[name] = array
        return list(replies.values()) or ([] if streams else [{}])

    def _from_json(self, document: Any) -> Answer:
        """JSON has no types, so its values take the model's."""
        outputs = self._signature.outputs
        replies = document if isinstance(document, list) else [document]
        if not all(isinstance(reply, dict) and reply.keys() <= outputs.keys() for reply in replies):
            raise DevError(f"expected an object with the outputs {', '.join(outputs)}")
        return [
            {name: convert(json_inputs.shaped(v), outputs[name]) for name, v in reply.items()}
            for reply in replies
        ]


MISSING: Answer = ["the saved results have no such event"]


class _InOrder:
    """Finds answers in one pass, as long as they are asked for in the order that they have."""

    def __init__(self, read: Callable[[], Iterator[tuple[str, Answer]]]) -> None:
        self._read, self._rest = read, read()
        self._names: set[str] | None = None

    def find(self, event: str) -> Answer | None:
        while self._names is None or event in self._names:
            for name, answer in self._rest:
                if name == event:
                    return answer
            self._names = self._names or {name for name, _ in self._read()}
            self._rest = self._read()
        return None


def _reply_in(folder: Path) -> Reply:
    if (folder / _ERROR).exists():
        return text_files.decode(text_files.read_bytes(folder / _ERROR)).removesuffix("\n")
    return {name: _load(file) for name, file in npy_files.in_folder(folder).items()}


def _load(path: Path) -> Any:
    with labelled(path.name):
        return npy_files.load(text_files.read_bytes(path), path)


def _as_served(reply: Reply) -> Reply:
    return reply if isinstance(reply, str) else {name: _typed(a) for name, a in reply.items()}


def _typed(array: Array) -> Array:
    """Undoes what NumPy's files make of strings and BF16."""
    if array.dtype == np.dtype("V2"):
        return np.asarray(array.view(ml_dtypes.bfloat16))
    if array.dtype.kind not in "OSUT":
        return for_wire(array)
    strings = [item.encode() if isinstance(item, str) else item for item in array.ravel().tolist()]
    return np.array(strings, object).reshape(array.shape)
