"""Brings a config in line with the C++ declaration, by the fewest edits."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tritonclient.grpc import model_config_pb2

from . import pbtxt_edit as edit
from .config_file import ConfigFile, parse
from .declaration import Declaration, DeclaredTensor
from .tensors import format_shape

DEFAULT_MAX_BATCH_SIZE = 8


@dataclass(frozen=True)
class Difference:
    message: str
    stops_load: bool = True


@dataclass(frozen=True)
class Plan:
    text: str
    """The config with every one of `differences` put right."""
    differences: Sequence[Difference]
    obstacles: Sequence[str]
    """What would still stop the load, and is the author's to decide."""


_Step = tuple[Difference, str]


def plan(config: ConfigFile, declaration: Declaration) -> Plan:
    differences = []
    if config.unreadable_form:
        saved = f"the file is saved with {config.unreadable_form}; Triton reads only plain UTF-8"
        differences.append(Difference(saved))
    text, message = config.text, config.message
    # An edit moves all that follows it, so each is made on freshly parsed text.
    while step := (
        _batching(text, message, declaration)
        or _tensors(text, message, "input", declaration.inputs)
        or _tensors(text, message, "output", declaration.outputs)
    ):
        difference, text = step
        before, message = message, parse(text, config.path)
        assert message != before, f"no edit settles this: {difference.message}"
        differences.append(difference)
    return Plan(text, differences, _obstacles(message))


def _batching(text: str, message: Any, declaration: Declaration) -> _Step | None:
    if declaration.batched == (message.max_batch_size > 0):
        return None
    size = DEFAULT_MAX_BATCH_SIZE if declaration.batched else 0
    text = edit.set_field(text, (), "max_batch_size", str(size))
    if not declaration.batched:  # Triton refuses a preferred size above the maximum
        if message.dynamic_batching.preferred_batch_size:
            text = edit.remove_field(text, [("dynamic_batching", 0)], "preferred_batch_size")
        if message.sequence_batching.oldest.preferred_batch_size:
            oldest = [("sequence_batching", 0), ("oldest", 0)]
            text = edit.remove_field(text, oldest, "preferred_batch_size")
    uses = "uses" if declaration.batched else "does not use"
    said = f"C++ {uses} tp::Batch, the config says max_batch_size {message.max_batch_size}"
    return Difference(said), text


def _tensors(
    text: str, message: Any, kind: str, declared: Sequence[DeclaredTensor]
) -> _Step | None:
    entries, batched = getattr(message, kind), message.max_batch_size > 0
    names = [entry.name for entry in entries]
    by_name = {tensor.name: tensor for tensor in declared}
    missing = [tensor for tensor in declared if tensor.name not in names]
    for index, entry in enumerate(entries):
        subject = f'{kind} "{entry.name}"'
        if entry.name in names[:index]:
            return Difference(f"{subject} is listed twice"), edit.remove_entry(text, kind, index)
        if (tensor := by_name.get(entry.name)) is None:
            # Taken as a rename where it can be, which keeps the entry's place and settings.
            if renamed := next((t for t in missing if _same_form(entry, t, batched)), None):
                text = edit.set_field(text, [(kind, index)], "name", _quoted(renamed.name))
                return Difference(f'{subject} is named "{renamed.name}" in C++'), text
            said = f"{subject} is in the config but not in C++"
            if len(entries) == 1 and missing:  # so that the list keeps its place in the file
                continue
            return Difference(said), edit.remove_entry(text, kind, index)
        if not (_same_form(entry, tensor, batched) and _optional(entry) == tensor.optional):
            said = f"{subject}: C++ declares {_declared(tensor)}, the config says {_given(entry)}"
            return Difference(said), _corrected(text, [(kind, index)], entry, tensor, batched)
    if missing:
        said = f'{kind} "{missing[0].name}" {_declared(missing[0])} is in C++ but not in the config'
        text = edit.add_entry(text, kind, _new_entry(missing[0], batched))
        return Difference(said, stops_load=False), text
    return None


def _same_form(entry: Any, tensor: DeclaredTensor, batched: bool) -> bool:
    return _type_name(entry) == tensor.data_type and _dims_agree(entry, tensor, batched)


def _dims_agree(entry: Any, tensor: DeclaredTensor, batched: bool) -> bool:
    dims = _effective_dims(entry)
    if not tensor.dims:
        return dims == (1,) or (batched and dims == () and list(entry.dims) == [1])
    return len(dims) == len(tensor.dims) and all(
        wanted in {-1, given} for wanted, given in zip(tensor.dims, dims, strict=True)
    )


def _corrected(
    text: str, at: edit.Location, entry: Any, tensor: DeclaredTensor, batched: bool
) -> str:
    if _type_name(entry) != tensor.data_type:
        text = edit.set_field(text, at, "data_type", tensor.data_type)
    if not _dims_agree(entry, tensor, batched):
        text = _with_dims(text, at, entry, tensor, batched)
    if tensor.optional and not _optional(entry):
        text = edit.set_field(text, at, "optional", "true")
    elif _optional(entry) and not tensor.optional:
        text = edit.remove_field(text, at, "optional")
    return text


def _with_dims(
    text: str, at: edit.Location, entry: Any, tensor: DeclaredTensor, batched: bool
) -> str:
    dims, sent = tensor.dims, tuple(entry.dims)
    all_fixed = bool(dims) and min(dims + sent) > 0
    if (
        entry.HasField("reshape")
        and all_fixed
        and dims != sent
        and math.prod(dims) == math.prod(sent)
    ):
        # What clients send can stay as it is.
        return edit.set_field(text, at, "reshape", f"{{ shape: {list(dims)} }}")
    if len(dims) == len(given := _effective_dims(entry)):  # keep what the config had fixed
        dims = tuple(old if new == -1 else new for new, old in zip(dims, given, strict=True))
    text = edit.set_field(text, at, "dims", str(list(dims or [1])))
    if len(dims) != 3:  # an image format needs three dims
        text = edit.remove_field(text, at, "format")
    if batched and not dims:
        return edit.set_field(text, at, "reshape", "{ shape: [] }")
    return edit.remove_field(text, at, "reshape")


def _new_entry(tensor: DeclaredTensor, batched: bool) -> list[str]:
    return [
        f"name: {_quoted(tensor.name)}",
        f"data_type: {tensor.data_type}",
        f"dims: {list(tensor.dims or [1])}",
        *(["reshape { shape: [] }"] if batched and not tensor.dims else []),
        *(["optional: true"] if tensor.optional else []),
    ]


def _obstacles(message: Any) -> list[str]:
    inputs = {entry.name: entry for entry in message.input}
    allowed = message.parameters.get("allow_response_cache")
    caches = allowed is not None and allowed.string_value.lower() in {"true", "1", "yes", "on"}
    found = {
        "batch_input is not supported; override runBatch to see each request": message.batch_input,
        "batch_output is not supported; write each request's outputs": message.batch_output,
        "implicit state is not supported; use request().sequence().state<T>()": (
            message.sequence_batching.state
        ),
        "is_shape_tensor and is_non_linear_format_io are TensorRT's; remove them": any(
            entry.is_shape_tensor or entry.is_non_linear_format_io
            for entry in [*message.input, *message.output]
        ),
        "response_cache can replay an error as a success; remove it, or set the parameter "
        "allow_response_cache to true": message.response_cache.enable and not caches,
    }
    for warmup in message.model_warmup:
        for name, sample in warmup.inputs.items():
            controls = [control.name for control in message.sequence_batching.control_input]
            fits = name in controls or (
                name in inputs and inputs[name].data_type == sample.data_type
            )
            found[f'model_warmup "{warmup.name}": "{name}" no longer matches an input'] = not fits
    return [text for text, present in found.items() if present]


def _effective_dims(entry: Any) -> tuple[int, ...]:
    return tuple(entry.reshape.shape if entry.HasField("reshape") else entry.dims)


def _optional(entry: Any) -> bool:
    return bool(getattr(entry, "optional", False))


def _type_name(entry: Any) -> str:
    known = model_config_pb2.DataType.DESCRIPTOR.values_by_number.get(entry.data_type)
    return str(known.name if known else entry.data_type)


def _declared(tensor: DeclaredTensor) -> str:
    return _form(tensor.data_type, tensor.dims, tensor.optional)


def _given(entry: Any) -> str:
    return _form(_type_name(entry), _effective_dims(entry), _optional(entry))


def _form(data_type: str, dims: tuple[int, ...], optional: bool) -> str:
    return f"{'optional ' * optional}{data_type.removeprefix('TYPE_')} {format_shape(dims)}"


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
