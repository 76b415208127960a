"""Brings a config in line with the C++ declaration, by the fewest edits."""

import json
import math
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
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


_Step = tuple[list[Difference], str]


class _Unlisted:
    """The declared tensors that a config lacks, indexed so that finding a rename is no search."""

    def __init__(self, tensors: Sequence[DeclaredTensor]) -> None:
        self.left = dict(enumerate(tensors))
        self._open_dims = {tuple(dim == -1 for dim in tensor.dims) for tensor in tensors}
        self._by_form: dict[tuple[str, tuple[int, ...]], deque[int]] = defaultdict(deque)
        for index, tensor in self.left.items():
            self._by_form[tensor.data_type, tensor.dims].append(index)

    def take_like(self, entry: Any, batched: bool) -> DeclaredTensor | None:
        """The first that `entry` would agree with but for its name."""
        queues = []
        for is_open in self._open_dims:
            pairs = zip(is_open, _effective_dims(entry), strict=False)
            queue = self._by_form[_type_name(entry), tuple(-1 if o else dim for o, dim in pairs)]
            if queue and _same_form(entry, self.left[queue[0]], batched):
                queues.append(queue)
        return self.left.pop(min(queues).popleft()) if queues else None


def plan(config: ConfigFile, declaration: Declaration) -> Plan:
    differences = []
    if config.unreadable_form:
        saved = f"the file is saved with {config.unreadable_form}; Triton reads only plain UTF-8"
        differences.append(Difference(saved))
    message, batched = config.message, declaration.batched
    batching, text = _batching(config.text, message, declaration)
    inputs, text = _tensors(text, "input", message.input, declaration.inputs, batched)
    outputs, text = _tensors(text, "output", message.output, declaration.outputs, batched)
    differences += [*batching, *inputs, *outputs]
    return Plan(text, differences, _obstacles(parse(text, config.path)))


def _batching(text: str, message: Any, declaration: Declaration) -> _Step:
    if declaration.batched == (message.max_batch_size > 0):
        return [], text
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
    return [Difference(said)], text


def _tensors(
    text: str, kind: str, entries: Sequence[Any], declared: Sequence[DeclaredTensor], batched: bool
) -> _Step:
    by_name, listed = {tensor.name: tensor for tensor in declared}, {e.name for e in entries}
    unlisted = _Unlisted([tensor for tensor in declared if tensor.name not in listed])
    said, seen, edits, removed = [], set(), {}, set()
    for index, entry in enumerate(entries):
        subject = f'{kind} "{entry.name}"'
        # Taken as a rename where it can be, which keeps the entry's place and settings.
        tensor = by_name.get(entry.name) or unlisted.take_like(entry, batched)
        if tensor is None or tensor.name in seen:
            fault = "is listed twice" if tensor else "is in the config but not in C++"
            said.append(f"{subject} {fault}")
            removed.add(index)
            continue
        seen.add(tensor.name)
        if faults := _faults(kind, entry, tensor, batched):
            said += faults
            edits[index] = partial(_corrected, entry=entry, tensor=tensor, batched=batched)
    differences, new = [Difference(message) for message in said], unlisted.left.values()
    for tensor in new:
        message = f'{kind} "{tensor.name}" {_declared(tensor)} is in C++ but not in the config'
        differences.append(Difference(message, stops_load=False))
    text = edit.edit_entries(text, kind, edits)
    # Before the removals, so that a list which they would empty keeps its place in the file.
    text = edit.add_entries(text, kind, [_new_entry(tensor, batched) for tensor in new])
    return differences, edit.remove_entries(text, kind, removed)


def _faults(kind: str, entry: Any, tensor: DeclaredTensor, batched: bool) -> list[str]:
    faults = []
    if entry.name != tensor.name:
        faults.append(f'{kind} "{entry.name}" is named "{tensor.name}" in C++')
    if not (_same_form(entry, tensor, batched) and _optional(entry) == tensor.optional):
        forms = f"C++ declares {_declared(tensor)}, the config says {_given(entry)}"
        faults.append(f'{kind} "{tensor.name}": {forms}')
    return faults


def _same_form(entry: Any, tensor: DeclaredTensor, batched: bool) -> bool:
    return _type_name(entry) == tensor.data_type and _dims_agree(entry, tensor, batched)


def _dims_agree(entry: Any, tensor: DeclaredTensor, batched: bool) -> bool:
    dims = _effective_dims(entry)
    if not tensor.dims:
        return dims == (1,) or (batched and dims == () and list(entry.dims) == [1])
    return len(dims) == len(tensor.dims) and all(
        wanted in {-1, given} for wanted, given in zip(tensor.dims, dims, strict=True)
    )


def _corrected(text: str, entry: Any, tensor: DeclaredTensor, batched: bool) -> str:
    """`text` is the entry's alone."""
    if entry.name != tensor.name:
        text = edit.set_field(text, (), "name", _quoted(tensor.name))
    if _type_name(entry) != tensor.data_type:
        text = edit.set_field(text, (), "data_type", tensor.data_type)
    if not _dims_agree(entry, tensor, batched):
        text = _with_dims(text, entry, tensor, batched)
    if tensor.optional and not _optional(entry):
        text = edit.set_field(text, (), "optional", "true")
    elif _optional(entry) and not tensor.optional:
        text = edit.remove_field(text, (), "optional")
    return text


def _with_dims(text: str, entry: Any, tensor: DeclaredTensor, batched: bool) -> str:
    dims, sent = tensor.dims, tuple(entry.dims)
    all_fixed = bool(dims) and min(dims + sent) > 0
    if (
        entry.HasField("reshape")
        and all_fixed
        and dims != sent
        and math.prod(dims) == math.prod(sent)
    ):
        # What clients send can stay as it is.
        return edit.set_field(text, (), "reshape", f"{{ shape: {list(dims)} }}")
    if len(dims) == len(given := _effective_dims(entry)):  # keep what the config had fixed
        dims = tuple(old if new == -1 else new for new, old in zip(dims, given, strict=True))
    text = edit.set_field(text, (), "dims", str(list(dims or [1])))
    if len(dims) != 3:  # an image format needs three dims
        text = edit.remove_field(text, (), "format")
    if batched and not dims:
        return edit.set_field(text, (), "reshape", "{ shape: [] }")
    return edit.remove_field(text, (), "reshape")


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
