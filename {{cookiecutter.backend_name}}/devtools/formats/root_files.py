"""Reads a ROOT file's TTree or RNTuple, and writes an RNTuple, a few entries at a time."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from .. import extras
from ..errors import DevError
from .awkward_arrays import array_of, column_of
from .columns import Column, chunk_rows, listed
from .kinds import unreadable

_ABOUT = "triton_pipeline"
_RNTUPLE = "ROOT::RNTuple"
_TREES = ("TTree", "TNtuple", "TNtupleD", _RNTUPLE)
_FIRST_ROWS = 16

_Place = tuple[int, str]
"""Which of the tree's branches, and any member inside it."""


class RootTable:
    def __init__(self, path: Path, tree: str | None) -> None:
        self._path, self._tree, self._awkward = path, tree, extras.load("awkward")
        with self._opened() as (file, opened):
            self.rows = int(opened.num_entries)
            self.about = str(file[_ABOUT]) if _ABOUT in file else None
            is_rntuple = opened.classname == _RNTUPLE
            found = list((_fields if is_rntuple else _branches)(opened))
            if not (self.rows or is_rntuple):  # a tree whose branches were filled one by one
                self.rows = max((int(each.num_entries) for each in _sources(opened)), default=0)
        self._places = dict(found)
        self.names: Sequence[str] = [unquote(n) if self.about else n for n, _ in found]

    def chunks(self, names: Sequence[str]) -> Iterator[tuple[int, Mapping[str, Column]]]:
        with self._opened() as (_, tree):
            start, step, sources = 0, _FIRST_ROWS, _sources(tree)
            while start < self.rows:
                stop = min(start + step, self.rows)
                columns = {name: self._column(sources, name, start, stop) for name in names}
                yield stop - start, columns
                size = sum(column.values.nbytes for column in columns.values())
                # Growing slowly, in case the entries so far were unusually small.
                start, step = stop, min(chunk_rows(stop - start, size), 4 * step)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        uproot = extras.load("uproot")
        try:
            # As an open file, so that nothing in its name is taken for a URL or a pattern.
            with self._path.open("rb") as raw, uproot.open(raw, array_cache=None) as file:
                yield file, file[self._chosen(file)]
        except DevError:
            raise
        except Exception as error:  # uproot and each decompressor have their own
            raise unreadable(self._path, "ROOT", error) from None

    def _chosen(self, file: Any) -> str:
        kinds = file.classnames(cycle=False)
        trees = [name for name, kind in kinds.items() if kind in _TREES]
        if self._tree is None and len(trees) == 1:
            return str(trees[0])
        if self._tree is not None and self._tree.partition(";")[0] in trees:
            return self._tree
        if not trees:
            raise DevError(f"holds no TTree or RNTuple, only {listed(kinds)}")
        raise DevError(
            f"has the trees {listed(trees)}; add one to the name of the file or of its folder, as "
            f"in {self._path}:{trees[0]}"
        )

    def _column(self, sources: Sequence[Any], name: str, start: int, stop: int) -> Column:
        index, member = self._places[_field_name(name) if self.about else name]
        try:
            array = sources[index].array(entry_start=start, entry_stop=stop)
            array = array[tuple(member.split("."))] if member else array
        except Exception as error:
            raise DevError(f'uproot cannot read the branch "{name}" ({error!s:.200})') from None
        if len(array) != stop - start:
            raise DevError(f'the branch "{name}" has fewer entries than its tree')
        if array.fields:
            raise DevError(f'the branch "{name}" holds whole objects; name one of their members')
        return column_of(array)


def _sources(tree: Any) -> list[Any]:
    return list(tree.fields if tree.classname == _RNTUPLE else tree.itervalues(recursive=True))


def _branches(tree: Any) -> Iterator[tuple[str, _Place]]:
    """A branch is known by its own name, or by its path where another has that name too."""
    branches = _sources(tree)
    counts = Counter(branch.name for branch in branches)
    for index, (path, branch) in enumerate(zip(tree.keys(), branches, strict=True)):
        if not branch.branches:  # or it is a split object, whose members follow
            name = branch.name if counts[branch.name] == 1 else path
            for member in _members(branch) or [""]:
                yield name + f".{member}" * bool(member), (index, member)


def _members(branch: Any) -> Sequence[str]:
    """Of a leaf list or of an unsplit object. What uproot cannot read fails only if chosen."""
    with contextlib.suppress(Exception):
        meaning = branch.interpretation
        leaves = getattr(meaning, "to_dtype", np.dtype(bool)).names
        return list(leaves or meaning.awkward_form(branch.file).columns())
    return []


def _fields(ntuple: Any) -> Iterator[tuple[str, _Place]]:
    for index, field in enumerate(_sources(ntuple)):
        members = field.keys()
        leaves = [m for m in members if not any(other.startswith(f"{m}.") for other in members)]
        for member in leaves or [""]:
            yield field.name + f".{member}" * bool(member), (index, member)


def _field_name(name: str) -> str:
    """An RNTuple's fields cannot have these in their names."""
    return re.sub(r"[%./\\\s]", lambda found: f"%{ord(found[0]):02X}", name, flags=re.ASCII)


class RootWriter:
    def __init__(self, path: Path, about: str) -> None:
        self._awkward, self._raw = extras.load("awkward"), path.open("w+b")
        self._file = extras.load("uproot").recreate(self._raw)
        self._file[_ABOUT] = about
        self._ntuple: Any = None

    def write(self, columns: Mapping[str, Column]) -> None:
        array = self._awkward.Array({_field_name(n): _stored(c) for n, c in columns.items()})
        if self._ntuple is None:
            self._ntuple = self._file.mkrntuple("Events", array)
        else:
            self._ntuple.extend(array)

    def close(self) -> None:
        with self._raw:
            self._file.close()


def _stored(column: Column) -> Any:
    if column.values.dtype == np.float16:  # which uproot does not write
        column = replace(column, values=column.values.astype(np.float32))
    return array_of(column, "string")
