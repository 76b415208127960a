"""Brings a config in line with the C++ declaration, by the fewest edits."""

import json
import math
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..tensors import Tensor, fits, format_shape
from . import pbtxt_edit as edit
from . import ragged, supplied
from .declaration import Declaration
from .file import ConfigFile, parse
from .unsupported import unsupported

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

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self.left = dict(enumerate(tensors))
        self._open_dims = {tuple(dim == -1 for dim in tensor.dims) for tensor in tensors}
        self._by_form: dict[tuple[str, tuple[int, ...]], deque[int]] = defaultdict(deque)
        for index, tensor in self.left.items():
            self._by_form[tensor.config_type, tensor.dims].append(index)

    def take_like(self, entry: Tensor) -> Tensor | None:
        """The first that `entry` would agree with but for its name."""
        queues = []
        for is_open in self._open_dims:
            pairs = zip(is_open, entry.served_dims, strict=False)
            queue = self._by_form[entry.config_type, tuple(-1 if o else dim for o, dim in pairs)]
            if queue and _same_form(entry, self.left[queue[0]]):
                queues.append(queue)
        return self.left.pop(min(queues).popleft()) if queues else None


def plan(config: ConfigFile, declaration: Declaration) -> Plan:
    differences = []
    if config.unreadable_form:
        saved = f"the file is saved with {config.unreadable_form}; Triton reads only plain UTF-8"
        differences.append(Difference(saved))
    message = config.message
    listed = ragged.as_listed(message, declaration)
    batching, text = _batching(config.text, message, listed)
    differences += batching
    for kind, declared in listed.declared_sides().items():
        found, text = _tensors(text, kind, message, declared, listed.batched)
        differences += found
    edited = parse(text, config.path)
    faults = *supplied.faults(edited, declaration), *ragged.faults(edited, declaration)
    return Plan(text, differences, [*_obstacles(edited), *faults])


def _batching(text: str, message: Any, declaration: Declaration) -> _Step:
    if not declaration.declared_sides() or declaration.batched == (message.max_batch_size > 0):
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


def _tensors(text: str, kind: str, config: Any, declared: Sequence[Tensor], batched: bool) -> _Step:
    entries = [Tensor.of(message, batched) for message in getattr(config, kind)]
    left_out = supplied.unlisted_names(config, kind)
    declared = [tensor for tensor in declared if tensor.name not in left_out]
    by_name, listed = {tensor.name: tensor for tensor in declared}, {e.name for e in entries}
    unlisted = _Unlisted([tensor for tensor in declared if tensor.name not in listed])
    said, seen, edits, removed = [], set(), {}, set()
    for index, entry in enumerate(entries):
        subject = f'{kind} "{entry.name}"'
        if entry.name in left_out:
            said.append(f"{subject}, which the server supplies, is listed for clients to send")
            removed.add(index)
            continue
        # Taken as a rename where it can be, which keeps the entry's place and settings.
        tensor = by_name.get(entry.name) or unlisted.take_like(entry)
        if tensor is None or tensor.name in seen:
            fault = "is listed twice" if tensor else "is in the config but not in C++"
            said.append(f"{subject} {fault}")
            removed.add(index)
            continue
        seen.add(tensor.name)
        if faults := _faults(kind, entry, tensor):
            said += faults
            edits[index] = partial(_corrected, entry=entry, tensor=tensor)
    differences, new = [Difference(message) for message in said], unlisted.left.values()
    for tensor in new:
        message = f'{kind} "{tensor.name}" {_form(tensor)} is in C++ but not in the config'
        differences.append(Difference(message, stops_load=False))
    text = edit.edit_entries(text, kind, edits)
    # Before the removals, so that a list which they would empty keeps its place in the file.
    text = edit.add_entries(text, kind, [_new_entry(tensor, batched) for tensor in new])
    return differences, edit.remove_entries(text, kind, removed)


def _faults(kind: str, entry: Tensor, tensor: Tensor) -> list[str]:
    faults = []
    if entry.name != tensor.name:
        faults.append(f'{kind} "{entry.name}" is named "{tensor.name}" in C++')
    if not (_same_form(entry, tensor) and entry.optional == tensor.optional):
        forms = f"C++ declares {_form(tensor)}, the config says {_form(entry)}"
        faults.append(f'{kind} "{tensor.name}": {forms}')
    return faults


def _same_form(entry: Tensor, tensor: Tensor) -> bool:
    return entry.config_type == tensor.config_type and _dims_agree(entry, tensor)


def _dims_agree(entry: Tensor, tensor: Tensor) -> bool:
    if tensor.dims:
        return fits(entry.served_dims, tensor.dims)
    reshaped_to_scalar = entry.batched and entry.dims == (1,) and entry.reshape == ()
    return entry.served_dims == (1,) or reshaped_to_scalar


def _corrected(text: str, entry: Tensor, tensor: Tensor) -> str:
    """`text` is the entry's alone."""
    if entry.name != tensor.name:
        text = edit.set_field(text, (), "name", _quoted(tensor.name))
    if entry.config_type != tensor.config_type:
        text = edit.set_field(text, (), "data_type", tensor.config_type)
    if not _dims_agree(entry, tensor):
        text = _with_dims(text, entry, tensor)
    if tensor.optional and not entry.optional:
        text = edit.set_field(text, (), "optional", "true")
    elif entry.optional and not tensor.optional:
        text = edit.remove_field(text, (), "optional")
    return text


def _with_dims(text: str, entry: Tensor, tensor: Tensor) -> str:
    dims, sent = tensor.dims, entry.dims
    all_fixed = bool(dims) and min(dims + sent) > 0
    if (
        entry.reshape is not None
        and all_fixed
        and dims != sent
        and math.prod(dims) == math.prod(sent)
    ):
        # What clients send can stay as it is.
        return edit.set_field(text, (), "reshape", f"{{ shape: {list(dims)} }}")
    if len(dims) == len(given := entry.served_dims):  # keep what the config had fixed
        dims = tuple(old if new == -1 else new for new, old in zip(dims, given, strict=True))
    text = edit.set_field(text, (), "dims", str(list(dims or [1])))
    if len(dims) != 3:  # an image format needs three dims
        text = edit.remove_field(text, (), "format")
    if entry.batched and not dims:
        return edit.set_field(text, (), "reshape", "{ shape: [] }")
    return edit.remove_field(text, (), "reshape")


def _new_entry(tensor: Tensor, batched: bool) -> list[str]:
    return [
        f"name: {_quoted(tensor.name)}",
        f"data_type: {tensor.config_type}",
        f"dims: {list(tensor.dims or [1])}",
        *(["reshape { shape: [] }"] if batched and not tensor.dims else []),
        *(["optional: true"] if tensor.optional else []),
    ]


def _obstacles(message: Any) -> list[str]:
    found = [f"remove {each.subject}: {each.reason}" for each in unsupported(message)]
    types = {entry.name: entry.data_type for entry in message.input}
    from_server = supplied.unlisted_names(message, "input")
    return found + [
        f'model_warmup "{warmup.name}": "{name}" no longer matches an input'
        for warmup in message.model_warmup
        for name, sample in warmup.inputs.items()
        if name not in from_server and types.get(name) != sample.data_type
    ]


def _form(tensor: Tensor) -> str:
    name = tensor.config_type.removeprefix("TYPE_")
    return f"{'optional ' * tensor.optional}{name} {format_shape(tensor.served_dims)}"


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
