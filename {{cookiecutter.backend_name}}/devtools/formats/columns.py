"""Makes tensors of named columns, whose rows may be lists of any length and depth."""

import difflib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..errors import DevError
from ..tensors import Array, Tensor, convert_values, format_shape

Choice = Mapping[str, Sequence[str]]
"""By tensor name, the columns that make it."""
CHUNK_BYTES = 2 << 20
CHUNK_ROWS = 2048
_LISTED = 30


@dataclass(frozen=True)
class Column:
    """Some rows of one column, laid out as in Arrow."""

    values: Array
    offsets: Sequence[Array]
    """For each depth of lists, outermost first."""
    nulls: Sequence[Array | None]
    """Where anything is missing: for each depth, and then for `values`."""

    def row(self, index: int) -> Array | None:
        """None where the row is missing. The dims inside an empty list come out as 0."""
        low, high, shape = index, index + 1, []
        for depth, nulls in enumerate(self.nulls):
            if nulls is not None and nulls[low:high].any():
                if depth == 0:
                    return None
                raise DevError("has a missing value (null) in its list; fill it or drop it")
            if depth < len(self.offsets):
                edges = self.offsets[depth][low : high + 1]
                shape.append(int(edges[1] - edges[0]) if high > low else 0)
                if high - low > 1 and (np.diff(edges) != shape[-1]).any():
                    raise DevError(
                        "has inner lists of different lengths, which no tensor can hold; pad "
                        "them, or store the values and their offsets as two columns"
                    )
                low, high = int(edges[0]), int(edges[-1])
        return self.values[low:high].reshape(shape)


class Table(Protocol):
    """A file in which each row is an event. A record's fields are named as in `hits.x`."""

    rows: int
    names: Sequence[str]
    about: str | None
    """What `dev` noted there, if it saved the file."""

    def chunks(self, names: Sequence[str]) -> Iterator[tuple[int, Mapping[str, Column]]]:
        """A few rows at a time: how many, and those columns of them."""


def chunk_rows(rows: int, size: int) -> int:
    """How many to read at once, of `rows` that take `size` bytes."""
    return max(1, min(CHUNK_ROWS, rows * CHUNK_BYTES // max(size, 1)))


def offsets_of(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def stacked(arrays: Sequence[Array | None], dtype: np.dtype[Any], rank: int) -> Column:
    """A row of nested lists for each array."""
    flat = [array.ravel() for array in arrays if array is not None]
    values = np.concatenate([np.empty(0, dtype), *flat])
    if dtype.name == "bfloat16":  # which no table has, and FP32 holds exactly
        values = values.astype(np.float32)
    shapes = np.array([(0,) * rank if a is None else a.shape for a in arrays], np.int64)
    shapes = shapes.reshape(len(arrays), rank)
    lengths = [np.repeat(shapes[:, axis], shapes[:, :axis].prod(axis=1)) for axis in range(rank)]
    absent = np.array([array is None for array in arrays], bool)
    return Column(values, [*map(offsets_of, lengths)], [absent, *[None] * rank])


def match(names: Sequence[str], wanted: Sequence[Tensor], choice: Choice, fill: bool) -> Choice:
    """The columns for each of `wanted` that has any. With `fill`, an input may go without."""
    found = {t.name: choice.get(t.name, [t.name]) for t in wanted}
    for tensor in wanted:
        fields = [name for name in names if name.startswith(f"{tensor.name}.")]
        if tensor.name in choice or tensor.name in names:
            require(found[tensor.name], names)
        elif fields:
            raise DevError(
                f'the column "{tensor.name}" holds records; give their fields in the order that '
                f"the model wants, as in --column {tensor.name}={','.join(fields)}"
            )
        elif (tensor.optional or fill) and tensor.name.lower() not in map(str.lower, names):
            del found[tensor.name]
        else:
            raise DevError(
                f"no column for input {tensor}; choose with --column {tensor.name}=A,B,... "
                f"from {listed(names, tensor.name)}"
            )
    if not found:
        raise DevError(f"no column would be read; choose with --column from {listed(names)}")
    return found


def require(wanted: Sequence[str], names: Sequence[str]) -> None:
    for name in wanted:
        if name not in names:
            raise DevError(f'there is no column "{name}", only {listed(names, name)}')
        if names.count(name) > 1:
            raise DevError(f'two columns are named "{name}"; rename one')


def listed(names: Collection[str], like: str = "") -> str:
    """Of very many, those most `like` that name."""
    if len(names) <= _LISTED:
        return ", ".join(names) or "none"
    closest = difflib.get_close_matches(like, list(names), _LISTED, cutoff=0)
    return f"{', '.join(closest)} and {len(names) - _LISTED} more"


def as_input(values: Mapping[str, Any], columns: Sequence[str], tensor: Tensor) -> Array:
    return joined([convert_values(values[name], tensor) for name in columns], columns, tensor)


def joined(arrays: Sequence[Array], columns: Sequence[str], tensor: Tensor) -> Array:
    """Side by side: along the tensor's last dim, or its first if only that has their number."""
    dims, array = tensor.dims, arrays[0]
    if len(arrays) > 1:
        if any(each.shape != array.shape for each in arrays):
            pairs = zip(columns, arrays, strict=True)
            shapes = ", ".join(f"{name} {format_shape(each.shape)}" for name, each in pairs)
            raise DevError(f"the columns of {tensor} differ in length: {shapes}")
        first = dims[-1] != len(arrays) == dims[0]
        array = np.stack(arrays, axis=0 if first else -1)
    elif array.size == 0 and 1 < array.ndim <= len(tensor.shape):
        known = array.shape.index(0) + 1
        inner = [max(dim, 0) for dim in tensor.shape[-array.ndim :][known:]]
        array = array if any(array.shape[known:]) else array.reshape(*array.shape[:known], *inner)
    elif dims[-1] == 1 and array.ndim and not tensor.accepts(array.shape):
        has_its_dim = array.ndim >= len(dims) and array.shape[-1] == 1
        array = array if has_its_dim else array[..., None]
    return array.reshape(tensor.full_shape(array.shape))
