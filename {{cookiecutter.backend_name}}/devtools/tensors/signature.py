"""The names, types and shapes of a model's tensors."""

import functools
import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from tritonclient.grpc import model_config_pb2
from tritonclient.utils import triton_to_np_dtype

from ..errors import DevError

DimNames = Mapping[str, Sequence[str]]
"""By input, a name or "" for each dim that C++ declares. A config has no place for them."""


@dataclass(frozen=True)
class Tensor:
    """An input or output, as a config lists it or as C++ declares it."""

    name: str
    config_type: str
    """Such as TYPE_FP32."""
    dims: tuple[int, ...]
    """Without the batch dim; -1 is open. Only C++ gives a scalar none."""
    optional: bool = False
    batched: bool = False
    reshape: tuple[int, ...] | None = None

    @classmethod
    def of(cls, entry: Any, batched: bool) -> "Tensor":
        """From an `input` or `output` of a `ModelConfig` message."""
        known = model_config_pb2.DataType.DESCRIPTOR.values_by_number.get(entry.data_type)
        return cls(
            entry.name,
            str(known.name if known else entry.data_type),
            tuple(entry.dims),
            getattr(entry, "optional", False),
            batched,
            tuple(entry.reshape.shape) if entry.HasField("reshape") else None,
        )

    @functools.cached_property
    def datatype(self) -> str:
        """The type's name in a request."""
        return self.config_type.removeprefix("TYPE_").replace("STRING", "BYTES")

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        """As sent, so with the batch dim."""
        return self._with_batch(self.dims)

    @property
    def served_dims(self) -> tuple[int, ...]:
        """What the backend gets."""
        return self.dims if self.reshape is None else self.reshape

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = np.dtype(triton_to_np_dtype(self.datatype))
        return dtype

    def __str__(self) -> str:
        return f'"{self.name}" {self.datatype} {format_shape(self.shape)}'

    def accepts(self, shape: tuple[int, ...]) -> bool:
        return fits(shape, self.shape)

    def before_reshape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """What to send for the backend to get `shape`. Open dims keep their order."""
        # Our files give a scalar a dim of 1, where its reshape has none.
        served = self._with_batch(self.served_dims or (1,))
        if not fits(shape, served):
            return shape
        extents = (extent for extent, dim in zip(shape, served, strict=True) if dim < 0)
        return tuple(next(extents) if dim < 0 else dim for dim in self.shape)

    def full_shape(self, given: tuple[int, ...]) -> tuple[int, ...]:
        """Accepts `5` for a scalar, `[]` for no rows, and one example without its batch dim."""
        if self.accepts(given):
            return given
        shape = given
        if shape == ():
            shape = (1,) * len(self.dims)
        elif shape == (0,):
            shape = tuple(max(extent, 0) for extent in self.dims)
        if self.batched:
            shape = (1, *shape)
        if self.accepts(shape) and math.prod(shape) == math.prod(given):
            return shape
        raise DevError(f"input {self}: got the shape {format_shape(given)}")

    def _with_batch(self, dims: tuple[int, ...]) -> tuple[int, ...]:
        return (-1, *dims) if self.batched else dims


@dataclass(frozen=True)
class Signature:
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    max_batch_size: int
    streams: bool
    sequences: bool
    iterative: bool
    """Whether each of its sequences is one request, which the server hands over many times."""
    string_ids: bool
    dim_names: Callable[[], DimNames] = field(default=dict, compare=False)
    """Asked only when needed, since finding them runs a program."""

    @classmethod
    def of(cls, config: Any, dim_names: Callable[[], DimNames] = dict) -> "Signature":
        """From a `ModelConfig` message."""
        batched = config.max_batch_size > 0
        return cls(
            {entry.name: Tensor.of(entry, batched) for entry in config.input},
            {entry.name: Tensor.of(entry, batched) for entry in config.output},
            config.max_batch_size,
            config.model_transaction_policy.decoupled,
            config.HasField("sequence_batching"),
            config.sequence_batching.iterative_sequence,
            any(
                control.data_type == model_config_pb2.TYPE_STRING
                for entry in config.sequence_batching.control_input
                for control in entry.control
            ),
            functools.cache(dim_names),
        )

    @property
    def keeps_state(self) -> bool:
        return self.sequences and not self.iterative

    def input(self, name: str) -> Tensor:
        if name not in self.inputs:
            known = ", ".join(map(str, self.inputs.values()))
            raise DevError(f'the model has no input "{name}"; it takes {known}')
        return self.inputs[name]

    def with_outputs(self, names: Sequence[str]) -> "Signature":
        """As a client sees it that asks for those only, if it names any."""
        if self.outputs and (unknown := [name for name in names if name not in self.outputs]):
            known = ", ".join(self.outputs)
            raise DevError(
                f'the model has no output "{unknown[0]}"; it gives {known}. --output chooses '
                "among those, and -o says where to save them"
            )
        kept = {name: tensor for name, tensor in self.outputs.items() if name in names}
        return replace(self, outputs=kept) if names else self

    def whole_sequence(self) -> dict[str, Any]:
        """The options that make one request a sequence of its own, if the model wants any."""
        if not self.keeps_state:  # an iterative sequence that is flagged as ended gets one step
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


@functools.lru_cache(4096)
def fits(shape: tuple[int, ...], dims: tuple[int, ...]) -> bool:
    return len(shape) == len(dims) and all(
        dim in {-1, extent} for dim, extent in zip(dims, shape, strict=True)
    )


def format_shape(shape: tuple[int, ...]) -> str:
    return f"[{','.join(map(str, shape))}]"
