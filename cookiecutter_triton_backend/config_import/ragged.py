"""`batch_input` and `batch_output`, which make ragged tensors flat in the pipeline."""

from __future__ import annotations

from collections.abc import Iterator

from ..scaffold import Project, Tensor, format_tensors, shown
from .reading import Message
from .signature import TYPES


def prune(config: Message, project: Project) -> Iterator[str]:
    """Run this once the tensors and the batch size are final."""
    for name in "batch_input", "batch_output":
        fields = getattr(config, name)
        for index in reversed(range(len(fields))):
            if reason := _why_unusable(fields[index], name, config, project):
                yield f"removed {name} {', '.join(map(shown, fields[index].target_name))}: {reason}"
                del fields[index]


def declared(config: Message) -> dict[str, object]:
    """Under the keys that `read_project` looks for."""
    made = [
        Tensor(name, TYPES[field.data_type], _dims_made(field, config))
        for field in config.batch_input
        for name in field.target_name
    ]
    flattens = bool(config.batch_input or config.batch_output)
    return {
        "batch_inputs": format_tensors(made),
        "flat_inputs": [e.name for e in config.input if e.allow_ragged_batch and flattens],
        "flat_outputs": [name for field in config.batch_output for name in field.target_name],
    }


def _why_unusable(field: Message, name: str, config: Message, project: Project) -> str | None:
    sources = [e for e in config.input if [e.name] == list(field.source_input) and not e.optional]
    if not project.batched:
        return "it needs a max_batch_size above 0"
    if project.any_inputs or project.any_outputs:
        return "the stub for `any` tensors cannot fill it; put it back once the engine can"
    if not sources or not _served(sources[0]):
        return "its source_input is not one required input with dims"
    if name == "batch_input":
        if field.data_type not in TYPES or TYPES[field.data_type].wire not in ("INT32", "FP32"):
            return "it must be TYPE_INT32 or TYPE_FP32"
        return (
            "an input has its name"
            if {e.name for e in config.input} & {*field.target_name}
            else None
        )
    outputs = {entry.name: _served(entry) for entry in config.output}
    rank = len(_served(sources[0]))
    fits = all(each in outputs and -1 not in outputs[each][rank:] for each in field.target_name)
    return None if fits else "its target is no output whose open dims its source has"


def _dims_made(field: Message, config: Message) -> tuple[int, ...]:
    """Fixed only for BATCH_ITEM_SHAPE, which also has the batch dim."""
    if field.kind != field.BATCH_ITEM_SHAPE:
        return (-1,)
    return tuple(len(_served(e)) for e in config.input if e.name in field.source_input)


def _served(entry: Message) -> list[int]:
    return list(entry.reshape.shape if entry.HasField("reshape") else entry.dims)
