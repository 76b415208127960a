"""What `batch_input` and `batch_output` ask of the declaration."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tritonclient.grpc import model_config_pb2

from ..tensors import Tensor, fits, format_shape
from .declaration import Declaration


def flattens(config: Any) -> bool:
    """Whether it has either. Such a config has asked for joining."""
    return bool(config.batch_input or config.batch_output)


def as_listed(config: Any, declaration: Declaration) -> Declaration:
    """With no batch inputs, and with the config's dims for each flat tensor."""
    if not flattens(config):
        return declaration
    made = _batch_inputs(config)

    def side(kind: str, tensors: Any) -> list[Tensor]:
        flat = _flat(config, kind)
        kept = [t for t in tensors if kind == "output" or t.name not in made]
        return [replace(t, dims=flat[t.name].served_dims) if t.name in flat else t for t in kept]

    inputs, outputs = side("input", declaration.inputs), side("output", declaration.outputs)
    return replace(declaration, batched=True, inputs=inputs, outputs=outputs)


def faults(config: Any, declaration: Declaration) -> Iterator[str]:
    """Only the author can tell which tensors are to be ragged."""
    made = _batch_inputs(config)
    is_mixed = any(tensor.batched for tensor in (*declaration.inputs, *declaration.outputs))
    for kind, declared in declaration.declared_sides().items():
        flat = _flat(config, kind)
        for tensor in declared:
            subject = f'{kind} "{tensor.name}"'
            if tensor.name in flat:
                if tensor.batched or tensor.dims != (-1,):
                    yield f"{subject} is ragged, and so flat: declare it with the dims -1 alone"
            elif kind == "input" and (wanted := made.get(tensor.name)):
                same_kind = (wanted.config_type, wanted.batched) == (
                    tensor.config_type,
                    tensor.batched,
                )
                if not (same_kind and fits(wanted.dims, tensor.dims)):
                    dims = "tp::Batch and " * wanted.batched + format_shape(wanted.dims)
                    yield f"{subject} is a batch_input: declare it as {wanted.datatype} with {dims}"
            elif not tensor.batched and (flattens(config) or is_mixed):
                yield (
                    f"{subject} has no tp::Batch: add that, or make it a batch_input, a "
                    "batch_output, or an input with allow_ragged_batch beside one of those"
                )
    for field in *config.batch_input, *config.batch_output:
        for name in set(field.source_input) - {e.name for e in config.input if not e.optional}:
            yield f'the source_input "{name}" must be an input that is not optional'
    for field in config.batch_output:
        for name in set(field.target_name) - {entry.name for entry in config.output}:
            yield f'the batch_output "{name}" must be an output'


def _flat(config: Any, kind: str) -> dict[str, Tensor]:
    if kind == "input":
        names = {
            entry.name for entry in config.input if entry.allow_ragged_batch and flattens(config)
        }
    else:
        names = {name for field in config.batch_output for name in field.target_name}
    return {e.name: Tensor.of(e, True) for e in getattr(config, kind) if e.name in names}


def _batch_inputs(config: Any) -> dict[str, Tensor]:
    ranks = {entry.name: len(Tensor.of(entry, True).served_dims) for entry in config.input}
    made = {}
    for field in config.batch_input:
        by_row = field.kind == field.BATCH_ITEM_SHAPE
        dims = tuple(ranks.get(name, 0) for name in field.source_input) if by_row else (-1,)
        for name in field.target_name:
            entry = model_config_pb2.ModelInput(name=name, data_type=field.data_type, dims=dims)
            made[name] = Tensor.of(entry, by_row)
    return made
