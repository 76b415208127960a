"""Saves answers. They take the place of earlier results only once they are all written."""

import contextlib
import shutil
import tempfile
from pathlib import Path

from ..client.events import Answer, Event, errors_in, responses_in
from ..errors import DevError, say
from ..tensors import Array, Signature
from . import npy_files, output_files
from .kinds import TABLES, kind_of
from .output_folder import ERROR_FILE, NOTHING_FILE, OutputFolder
from .result_tables import TableWriter


class Writer:
    """What was added stays however the run ends, unless it is only errors over earlier results."""

    def __init__(self, path: Path, signature: Signature, single: bool) -> None:
        kind = kind_of(path)
        if kind == "csv" or (kind and kind not in TABLES and not single):
            also = ", or to .npz, .npy or .json" if single else ""
            raise DevError(f"{path}: save to a folder, or to a .parquet or .root file{also}")
        if kind and path.is_dir():
            raise DevError(f"{path} is a folder; move it, or name a folder with no extension")
        self.path, self.saved = path, False
        self._signature, self._single, self._kind = signature, single, kind
        self._added = self._answered = self._broken = False
        self._table: TableWriter | None = None

    def __enter__(self) -> "Writer":
        with contextlib.ExitStack() as exits:
            if not self._kind:
                self._folder = exits.enter_context(contextlib.closing(OutputFolder(self.path)))
            else:
                self._target = self.path.resolve()  # a link stays a link
                self._target.parent.mkdir(parents=True, exist_ok=True)
                scratch = tempfile.TemporaryDirectory(prefix=".saving-", dir=self._target.parent)
                self._staged = Path(exits.enter_context(scratch), f"results.{self._kind}")
            if self._kind in TABLES:
                self._table = TableWriter(self._staged, self._signature)
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._exits:
            if self._table:
                with contextlib.closing(self._table):
                    self._table.flush()
            has_earlier = self._target.exists() if self._kind else self._folder.has_results()
            if self._added and not self._broken and (self._answered or not has_earlier):
                self._commit()
                self.saved = True

    def add(self, event: Event, answer: Answer) -> None:
        try:
            if self._table:
                self._table.add(event, answer)
            elif self._kind:
                self._add_as_file(answer)
            else:
                self._add_to_folder(event, answer)
        except OSError:
            self._broken = True
            raise
        self._added = True
        self._answered |= bool(responses_in(answer)) or not errors_in(answer)

    def _add_to_folder(self, event: Event, answer: Answer) -> None:
        files: dict[str, Array | str] = {}
        top = "" if self._single else f"{npy_files.escaped(event.name)}/"
        for index, reply in enumerate(answer or [{}]):
            place = f"{top}{index}/" if self._signature.streams and answer else top
            if isinstance(reply, str):
                files[place + ERROR_FILE] = f"{reply}\n"
            elif reply:
                files |= {f"{place}{npy_files.escaped(n)}.npy": a for n, a in reply.items()}
            else:
                files[place + NOTHING_FILE] = ""
        self._folder.save(files)
        if not self._single:
            self._folder.events[event.name] = event.sequence

    def _add_as_file(self, answer: Answer) -> None:
        responses, streams = responses_in(answer), self._signature.streams
        arrays = {
            f"{index}/{name}" if streams else name: array
            for index, response in enumerate(responses)
            for name, array in response.items()
        }
        if self._kind == "json":
            self._staged.write_text(output_files.to_json(responses, streams) + "\n", "utf-8")
        elif self._kind == "npz":
            npy_files.save_archive(self._staged, arrays)
        elif len(arrays) == 1:
            npy_files.save(self._staged, *arrays.values())
        else:
            raise DevError(f"{self.path} holds one array, but {len(arrays)} came; use .npz")

    def _commit(self) -> None:
        if not self._kind:
            self._folder.commit()
            if self._single and (others := self._folder.look_alikes()):
                say(f"Not from this run, and left in {self.path}: {', '.join(others)}")
            return
        if self._target.exists():
            shutil.copymode(self._target, self._staged)
        self._staged.replace(self._target)
        if npy_files.lengths_file(self._staged).exists():
            npy_files.lengths_file(self._staged).replace(npy_files.lengths_file(self.path))
        elif self._kind == "npy":
            npy_files.lengths_file(self.path).unlink(missing_ok=True)  # an earlier answer's
