"""A config's tensors, as the answers and the C++ declaration see them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tritonclient.grpc import model_config_pb2

from ..scaffold import DATA_TYPES, RefusalError, Tensor, check_tensor, shown
from .reading import Message, Source

TYPES = {model_config_pb2.DataType.Value(known.config): known for known in DATA_TYPES}


def complete_tensors(config: Message, source: Source) -> Iterator[str]:
    """Fill in what the old backend took from its model file, and yield a notice for each."""
    for side in ("input", "output"):
        seen: set[str] = set()
        for entry in getattr(config, side):
            yield from _complete(entry, side, batched=config.max_batch_size > 0)
            name = f"""["']{re.escape(entry.name)}["']"""
            where = [rf"\b{side}\s*[:\[{{<]", *[name] * (2 if entry.name in seen else 1)]
            try:
                _check(entry, seen)
            except RefusalError as error:
                raise source.refusal(f"{side}: {error}", *where) from None
            seen.add(entry.name)


def declared(entries: Sequence[Message]) -> tuple[Tensor, ...]:
    """The tensors that the pipeline sees, which is after any reshape."""
    return tuple(_tensor(e, e.reshape.shape if e.HasField("reshape") else e.dims) for e in entries)


def on_the_wire(entries: Sequence[Message]) -> tuple[Tensor, ...]:
    return tuple(_tensor(entry, entry.dims) for entry in entries)


def replace_tensors(entries: Message, tensors: Sequence[Tensor]) -> None:
    """Make `entries` declare `tensors`, keeping each entry that already declares one."""
    kept = dict(zip(declared(entries), entries, strict=True))
    del entries[:]
    for tensor in tensors:
        if entry := kept.get(replace(tensor, dim_names=())):
            entries.append(entry)
            continue
        entry = entries.add(name=tensor.name, data_type=tensor.type.config, dims=tensor.wire_dims)
        if tensor.optional:
            entry.optional = True


def _tensor(entry: Message, dims: Sequence[int]) -> Tensor:
    optional = getattr(entry, "optional", False)
    return Tensor(entry.name, TYPES[entry.data_type], tuple(dims), optional)


def _complete(entry: Message, side: str, batched: bool) -> Iterator[str]:
    label = f"{side} {shown(entry.name)}"
    typed = entry.data_type != model_config_pb2.TYPE_INVALID
    if not typed:
        entry.data_type = model_config_pb2.TYPE_FP32
        yield f"{label} has no data_type; it is now TYPE_FP32"
    if not entry.dims:
        # With a type, no dims is how exporters write a scalar.
        entry.dims.extend(entry.reshape.shape or [1 if typed else -1])
        if typed and batched:
            entry.reshape.SetInParent()
        yield f"{label} has no dims; they are now {list(entry.dims)}"


def _check(entry: Message, seen: set[str]) -> None:
    name = shown(entry.name)
    if entry.data_type not in TYPES:
        raise RefusalError(f"{name} has the unknown data_type {entry.data_type}; write TYPE_FP32")
    if entry.name in seen:
        raise RefusalError(f"duplicate tensor {name}; remove or rename one")
    check_tensor(_tensor(entry, entry.dims))
    if entry.HasField("reshape"):
        check_tensor(_tensor(entry, entry.reshape.shape))
        if _fixed_runs(entry.dims) != _fixed_runs(entry.reshape.shape):
            raise RefusalError(
                f"{name} has dims {list(entry.dims)}, which do not hold the same elements as its "
                f"reshape {list(entry.reshape.shape)}; change one of them"
            )


def _fixed_runs(dims: Sequence[int]) -> list[int]:
    """The element count between each pair of open dims, which a reshape must keep."""
    runs: list[list[int]] = [[]]
    for dim in dims:
        if dim == -1:
            runs.append([])
        else:
            runs[-1].append(dim)
    return [math.prod(run) for run in runs]
