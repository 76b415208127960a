"""A model's tensors as a client sees them, and arrays that fit them."""

import math
import re
import reprlib
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from tritonclient.grpc import model_config_pb2
from tritonclient.utils import np_to_triton_dtype, triton_to_np_dtype

from .errors import DevError

Array = NDArray[Any]
DEFAULT_EXTENT = 4
"""The length given to an open dim when nothing says otherwise."""
MAX_RANDOM_BYTES = 2**31
"""What a gRPC message holds."""
_DRAWN_AT_ONCE = 2**20
_WORDS = np.array([f"text{n}".encode() for n in range(100)], dtype=object)


@dataclass(frozen=True)
class Tensor:
    name: str
    datatype: str
    shape: tuple[int, ...]
    """As sent, so with the batch dim; -1 is open."""
    optional: bool = False
    batched: bool = False
    reshape: tuple[int, ...] | None = None
    """What the server turns `shape` into for the backend, if anything."""

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = np.dtype(triton_to_np_dtype(self.datatype))
        return dtype

    def __str__(self) -> str:
        return f'"{self.name}" {self.datatype} {format_shape(self.shape)}'

    def accepts(self, shape: tuple[int, ...]) -> bool:
        return _fits(shape, self.shape)

    def before_reshape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """What to send for the backend to get `shape`. Open dims keep their order."""
        if self.reshape is None or not _fits(shape, self.reshape):
            return shape
        extents = (extent for extent, dim in zip(shape, self.reshape, strict=True) if dim < 0)
        return tuple(next(extents) if dim < 0 else dim for dim in self.shape)

    def full_shape(self, given: tuple[int, ...]) -> tuple[int, ...]:
        """Accepts `5` for a scalar, `[]` for no rows, and one example without its batch dim."""
        if self.accepts(given):
            return given
        inner, shape = self.shape[self.batched :], given
        if shape == ():
            shape = (1,) * len(inner)
        elif shape == (0,):
            shape = tuple(max(extent, 0) for extent in inner)
        if self.batched:
            shape = (1, *shape)
        if self.accepts(shape) and math.prod(shape) == math.prod(given):
            return shape
        raise DevError(f"input {self}: got the shape {format_shape(given)}")

    def example_shape(self, batch_size: int) -> tuple[int, ...]:
        shape = [DEFAULT_EXTENT if extent < 0 else extent for extent in self.shape]
        return (batch_size, *shape[1:]) if self.batched else tuple(shape)


@dataclass(frozen=True)
class Signature:
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    max_batch_size: int
    streams: bool
    sequences: bool
    string_ids: bool

    @classmethod
    def of(cls, config: Any) -> "Signature":
        """From a `ModelConfig` message."""
        batched = config.max_batch_size > 0
        batch = (-1,) if batched else ()

        def tensor(entry: Any) -> Tensor:
            name = model_config_pb2.DataType.Name(entry.data_type).removeprefix("TYPE_")
            # Our files give a scalar a dim of 1, where its reshape has none.
            reshape = (*batch, *(entry.reshape.shape or [1]))
            return Tensor(
                entry.name,
                name.replace("STRING", "BYTES"),
                (*batch, *entry.dims),
                getattr(entry, "optional", False),
                batched,
                reshape if entry.HasField("reshape") else None,
            )

        return cls(
            {entry.name: tensor(entry) for entry in config.input},
            {entry.name: tensor(entry) for entry in config.output},
            config.max_batch_size,
            config.model_transaction_policy.decoupled,
            config.HasField("sequence_batching"),
            any(
                control.data_type == model_config_pb2.TYPE_STRING
                for entry in config.sequence_batching.control_input
                for control in entry.control
            ),
        )

    def input(self, name: str) -> Tensor:
        if name not in self.inputs:
            known = ", ".join(map(str, self.inputs.values()))
            raise DevError(f'the model has no input "{name}"; it takes {known}')
        return self.inputs[name]

    def whole_sequence(self) -> dict[str, Any]:
        """The options that make one request a sequence of its own, if the model wants any."""
        if not self.sequences:
            return {}
        number = secrets.randbelow(2**31 - 1) + 1  # fits every type of id
        return {
            "sequence_id": str(number) if self.string_ids else number,
            "start": True,
            "end": True,
        }

    def only_input(self) -> Tensor:
        """The input that a value with no name is for."""
        tensors = list(self.inputs.values())
        candidates = [tensor for tensor in tensors if not tensor.optional] or tensors
        if len(candidates) != 1:
            raise DevError(f"say which input this is for, as NAME=...: {', '.join(self.inputs)}")
        return candidates[0]


def _fits(shape: tuple[int, ...], dims: tuple[int, ...]) -> bool:
    return len(shape) == len(dims) and all(
        dim in {-1, extent} for dim, extent in zip(dims, shape, strict=True)
    )


def format_shape(shape: tuple[int, ...]) -> str:
    return f"[{','.join(map(str, shape))}]"


def datatype_of(array: Array) -> str:
    datatype: str | None = np_to_triton_dtype(array.dtype)
    if datatype is None:
        raise DevError(f"Triton has no data type for NumPy's {array.dtype}; convert the array")
    return datatype


def for_wire(array: Array) -> Array:
    """The same values in native byte order, with text as UTF-8."""
    if array.dtype.kind in "UT":
        return array.astype(object)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def random_inputs(
    signature: Signature,
    shapes: Mapping[str, Sequence[int]],
    seed: int,
    like: Mapping[str, Array] | None = None,
) -> dict[str, Array]:
    """A value for every input, with the batch size of `shapes` or of the arrays in `like`."""
    chosen = {name: signature.input(name).full_shape(tuple(shapes[name])) for name in shapes}
    known = [*chosen.values(), *(array.shape for array in (like or {}).values())]
    batch_size = known[0][0] if known else 1
    wanted = {t: chosen.get(t.name, t.example_shape(batch_size)) for t in signature.inputs.values()}
    _refuse_too_large(wanted)
    random = np.random.default_rng(seed)
    return {tensor.name: _random_array(tensor, shape, random) for tensor, shape in wanted.items()}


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


def convert(values: Any, tensor: Tensor) -> Array:
    """Nested lists or an array in the tensor's type. Floats may round; nothing else may change."""
    try:
        array = values if isinstance(values, np.ndarray) else _from_lists(values)
        if array.ndim > len(tensor.shape):  # NumPy cannot even walk the deepest
            raise ValueError(f"got the shape {format_shape(array.shape)}")
        array = _as_text(array) if tensor.datatype == "BYTES" else _as_numbers(array, tensor)
    except (ValueError, MemoryError) as error:
        raise DevError(f"input {tensor}: {error}") from None
    return array.reshape(tensor.full_shape(array.shape))


def _from_lists(values: Any) -> Array:
    # As objects, integers beyond 2**53 stay exact beside floats and negative numbers.
    array = np.array(values, dtype=object)
    if any(isinstance(item, list | tuple | np.ndarray) for item in array.ravel()):
        raise ValueError("its rows differ in length; every row needs the same")
    return array


def _as_text(array: Array) -> Array:
    array = array.astype(object)
    for item in array.flat:
        if not isinstance(item, str | bytes):
            raise ValueError(f"expected strings, got {reprlib.repr(item)}")
        if isinstance(item, str) and (half := re.search(r"[\ud800-\udfff]", item)):
            raise ValueError(
                f"{reprlib.repr(item)} holds {half[0]!a}, which is half of a character; write "
                'both halves, or give raw bytes as {"b64": "..."}'
            )
    return array


def _as_numbers(array: Array, tensor: Tensor) -> Array:
    if array.dtype == tensor.dtype:
        return array
    if array.dtype == np.dtype("V2") and tensor.datatype == "BF16":
        return array.view(tensor.dtype)  # what np.save makes of ml_dtypes.bfloat16
    if array.dtype.names:
        raise ValueError(f"expected plain numbers, got the fields {', '.join(array.dtype.names)}")
    if array.dtype.kind in "OSUTVcMm":
        array = array.astype(object)
        for item in array.flat:
            if not isinstance(item, int | float | np.integer | np.floating | np.bool_):
                raise ValueError(f"expected numbers, got {reprlib.repr(item)}")
    with np.errstate(all="ignore"):
        if tensor.dtype.kind in "biu":
            return _as_integers(array, tensor)
        try:
            wide = array.astype(np.float64)
        except OverflowError:
            raise ValueError(f"a value is too large for {tensor.datatype}") from None
        result = wide.astype(tensor.dtype)
        overflowed = np.isfinite(wide) & ~np.isfinite(result)
    if overflowed.any():
        largest = float(ml_dtypes.finfo(tensor.dtype).max)  # type: ignore[no-untyped-call]
        raise ValueError(f"{wide[overflowed].flat[0]:g} is beyond the type's limit of {largest:g}")
    return result


def _as_integers(array: Array, tensor: Tensor) -> Array:
    limits = None if tensor.datatype == "BOOL" else np.iinfo(tensor.dtype)
    low, high = (limits.min, limits.max) if limits else (0, 1)
    if (
        array.dtype.kind in "biu"
        and array.size
        and low <= int(array.min()) <= int(array.max()) <= high
    ):
        return array.astype(tensor.dtype)
    exact = array.astype(object)  # Python compares integers with floats without rounding
    for item in exact.flat:
        if not (low <= item <= high and item == int(item)):
            raise ValueError(f"expected whole numbers from {low} to {high}, got {item!r}")
    return exact.astype(tensor.dtype)
