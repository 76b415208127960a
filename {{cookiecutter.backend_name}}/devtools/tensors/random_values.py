"""Random inputs that a model accepts."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ..errors import DevError
from .arrays import Array
from .signature import Signature, Tensor, format_shape

DEFAULT_EXTENT = 4
"""The length given to an open dim when nothing says otherwise."""
MAX_RANDOM_BYTES = 2**31
"""What a gRPC message holds."""
_DRAWN_AT_ONCE = 2**20
_WORDS = np.array([f"text{n}".encode() for n in range(100)], dtype=object)


def random_inputs(
    signature: Signature,
    shapes: Mapping[str, Sequence[int]],
    seed: int,
    like: Mapping[str, Array] | None = None,
    extent: int = DEFAULT_EXTENT,
) -> dict[str, Array]:
    """A value for every input, with the batch size and named dims of `shapes` and of `like`."""
    chosen = {name: signature.input(name).full_shape(tuple(shapes[name])) for name in shapes}
    known = [*chosen.values(), *(array.shape for array in (like or {}).values())]
    batch_size = known[0][0] if known else 1
    given = {name: array.shape for name, array in (like or {}).items()} | chosen
    fitting = _shapes(signature, given, batch_size, extent)
    wanted = {tensor: chosen.get(tensor.name, shape) for tensor, shape in fitting.items()}
    _refuse_too_large(wanted)
    random = np.random.default_rng(seed)
    return {tensor.name: _random_array(tensor, shape, random) for tensor, shape in wanted.items()}


def _shapes(
    signature: Signature, given: Mapping[str, tuple[int, ...]], batch_size: int, otherwise: int
) -> dict[Tensor, tuple[int, ...]]:
    tensors, all_names = signature.inputs.values(), signature.dim_names()
    settled: dict[str, int] = {}
    open_names = {}
    for tensor in tensors:
        named = list(zip(tensor.served_dims, all_names.get(tensor.name, ()), strict=False))
        # A reshape keeps the open dims, in their order.
        axes = (axis for axis, dim in enumerate(tensor.dims, int(tensor.batched)) if dim < 0)
        open_names[tensor] = dict(zip(axes, (n for dim, n in named if dim < 0), strict=False))
        settled |= {name: dim for dim, name in named if name and dim >= 0}
        if tensor.accepts(shape := given.get(tensor.name, ())):
            settled |= {name: shape[axis] for axis, name in open_names[tensor].items() if name}

    def extent(tensor: Tensor, axis: int) -> int:
        if tensor.batched and axis == 0:
            return batch_size
        return settled.get(open_names[tensor].get(axis, ""), otherwise)

    return {t: tuple(extent(t, a) if d < 0 else d for a, d in enumerate(t.shape)) for t in tensors}


def _refuse_too_large(shapes: Mapping[Tensor, tuple[int, ...]]) -> None:
    sizes = {t: t.dtype.itemsize * math.prod(filter(None, shape)) for t, shape in shapes.items()}
    if sum(sizes.values()) >= MAX_RANDOM_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        raise DevError(
            f"input {largest}: the shape {format_shape(shapes[largest])} is too large, as a "
            "request holds under 2 GiB; give a smaller --shape"
        )


def _random_array(tensor: Tensor, shape: tuple[int, ...], random: np.random.Generator) -> Array:
    array = np.empty(math.prod(shape), tensor.dtype)
    # In parts, because values are drawn up to eight times as wide as they are kept.
    for part in np.array_split(array, array.size // _DRAWN_AT_ONCE + 1):
        part[:] = _random_values(tensor, part.size, random)
    return array.reshape(shape)


def _random_values(tensor: Tensor, count: int, random: np.random.Generator) -> Array:
    """Small values, which every type holds and which are safe as counts or indices."""
    if tensor.datatype == "BYTES":
        return _WORDS.take(random.integers(0, _WORDS.size, count))
    if tensor.dtype.kind in "biu":
        return random.integers(0, 2 if tensor.datatype == "BOOL" else 10, count)
    return random.random(count)
