"""Reads a ROOT file's TTree or RNTuple, a few entries at a time."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import extras
from ..errors import DevError
from .columns import Column, chunk_rows, listed

START = b"root\0"
_TREES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
_FIRST_ROWS = 16


class RootTable:
    def __init__(self, path: Path, tree: str | None = None) -> None:
        self._path, self._tree = path, tree
        self._awkward = extras.load("awkward")
        with self._opened() as opened:
            self.rows: int = opened.num_entries
            keys = opened.keys()
        # A split object's member is "hits/hits.x", and is known by the second half.
        short = {key.rpartition("/")[2]: key for key in keys}
        self._keys = short if len(short) == len(keys) else {key: key for key in keys}
        parents = {key.rpartition(mark)[0] for key in keys for mark in "./"}
        self.names: Sequence[str] = [name for name, key in self._keys.items() if key not in parents]

    def chunks(self, names: Sequence[str]) -> Iterator[tuple[int, Mapping[str, Column]]]:
        with self._opened() as tree:
            start, step = 0, _FIRST_ROWS
            while start < self.rows:
                stop = min(start + step, self.rows)
                columns = {name: self._column(tree, name, start, stop) for name in names}
                yield stop - start, columns
                size = sum(column.values.nbytes for column in columns.values())
                # Growing slowly, in case the entries so far were unusually small.
                start, step = stop, min(chunk_rows(stop - start, size), 4 * step)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        uproot = extras.load("uproot")
        try:
            # As an open file, so that nothing in its name is taken for a URL or a pattern.
            with self._path.open("rb") as raw, uproot.open(raw, array_cache=None) as file:
                yield file[self._chosen(file)]
        except DevError:
            raise
        except Exception as error:  # uproot and each decompressor have their own
            cause = " ".join(str(error).split())[:200] or type(error).__name__
            raise DevError(f"uproot cannot read it ({cause}); is the file whole?") from None

    def _chosen(self, file: Any) -> str:
        kinds = file.classnames(cycle=False)
        trees = [name for name, kind in kinds.items() if kind in _TREES]
        if self._tree is None and len(trees) == 1:
            return str(trees[0])
        if self._tree is not None and self._tree.partition(";")[0] in trees:
            return self._tree
        if not trees:
            raise DevError(f"holds no TTree or RNTuple, only {listed(kinds)}")
        raise DevError(f"has the trees {listed(trees)}; name one, as in {self._path}:{trees[0]}")

    def _column(self, tree: Any, name: str, start: int, stop: int) -> Column:
        ak, offsets, nulls = self._awkward, [], []
        array = tree[self._keys[name]].array(entry_start=start, entry_stop=stop)
        while len(array.fields) == 1:
            array = array[array.fields[0]]
        if array.fields:
            raise DevError(
                f'the branch "{name}" holds whole objects ({", ".join(array.fields)}); write '
                "those members as branches of their own"
            )
        while True:
            missing = ak.to_numpy(ak.is_none(array)) if array.layout.is_option else None
            nulls.append(missing)
            if array.ndim == 1:
                break
            lengths = ak.to_numpy(ak.fill_none(ak.num(array), 0))
            offsets.append(np.concatenate([[0], np.cumsum(lengths)]))
            array = ak.flatten(array)
        if array.layout.purelist_parameter("__array__") in {"string", "bytestring"}:
            return Column(np.array(ak.to_list(array), object), offsets, nulls)
        return Column(np.ma.getdata(ak.to_numpy(array)), offsets, nulls)
