"""The two steps of an import, between which the user may change any answer."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from google.protobuf import text_format

from ..answers import Project
from ..errors import shown
from ..names import backend_name_like
from ..quoting import quote
from ..tensors import format_tensors
from . import pruning, scheduling, signature
from .old_model import OldModel, old_model
from .reading import Message, read_config

_FILES_LISTED = 12
_SERVING = {
    (False, False): "request",
    (True, False): "stream",
    (False, True): "sequence",
    (True, True): "stream_sequence",
}


@dataclass(frozen=True)
class Imported:
    config: Message
    old: OldModel
    answers: dict[str, str]
    notices: tuple[str, ...]


@dataclass(frozen=True)
class Adapted:
    text: str
    """The new project's config.pbtxt."""
    wire_inputs: str
    """The inputs as a client sends them, which a reshape makes differ from the answer."""
    notices: tuple[str, ...]


def import_config(path: Path) -> Imported:
    """Read a config and derive the answers that it implies."""
    config, source = read_config(path)
    if config.max_batch_size < 0:
        raise source.refusal("max_batch_size is negative; write 0 or more", r"\bmax_batch_size\b")
    old = old_model(config, path)
    notices = [*signature.complete_tensors(config, source), *pruning.prune(config)]
    old_name = config.name or _name_from_path(path)
    answers = {
        "backend_name": backend_name_like(old_name),
        "max_batch_size": str(config.max_batch_size),
        "device": "cuda" if scheduling.uses_gpu(config) else "cpu",
        "serving": _SERVING[
            config.model_transaction_policy.decoupled, scheduling.keeps_state(config)
        ],
    }
    for key, entries in (("inputs", config.input), ("outputs", config.output)):
        if entries:
            answers[key] = format_tensors(signature.declared(entries))
    return Imported(config, old, answers, tuple(notices))


def adapt_config(imported: Imported, project: Project) -> Adapted:
    """Return the config for `project`, whose answers win wherever the two differ."""
    config = copy.deepcopy(imported.config)
    notices = [*_what_is_replaced(imported.old, project), *imported.notices]
    for side, tensors in (("input", project.inputs), ("output", project.outputs)):
        if not getattr(config, side):
            notices.append(f"the config has no {side}s; using {format_tensors(tensors)}")
        signature.replace_tensors(getattr(config, side), tensors)
    notices += scheduling.schedule(config, project)
    notices += scheduling.keep_unjoined(config, imported.old)
    notices += pruning.prune_warm_ups(config)
    return Adapted(
        text=_as_text(config, project),
        wire_inputs=format_tensors(signature.on_the_wire(config.input)),
        notices=tuple(dict.fromkeys(notices)),
    )


def _what_is_replaced(old: OldModel, project: Project) -> Iterator[str]:
    if old.name not in ("", project.name):
        yield f"the model is now named {project.name}: clients must ask for that"
    if old.backend != project.name:
        was = f", not {shown(old.backend)}" if old.backend else ""
        yield f"the backend is now {project.name}{was}: the model's work goes in src/pipeline.cc"
    if old.files:
        names = ", ".join(shown(name) for name in old.files[:_FILES_LISTED])
        more = f" and {rest} more" if (rest := len(old.files[_FILES_LISTED:])) else ""
        yield (
            f"left behind {names}{more}: copy any that the pipeline needs into "
            f"model_repository/{project.name}/"
        )


def _as_text(config: Message, project: Project) -> str:
    # protobuf would put the backend last, and leave out a max_batch_size of 0.
    head = {
        "name": quote(project.name),
        "backend": quote(project.name),
        "max_batch_size": str(project.max_batch_size),
    }
    rest = copy.deepcopy(config)
    for field in head:
        rest.ClearField(field)
    body = text_format.MessageToString(rest, as_utf8=True, use_short_repeated_primitives=True)
    return "".join(f"{field}: {value}\n" for field, value in head.items()) + body


def _name_from_path(path: Path) -> str:
    # Triton names such a model after its folder.
    return path.absolute().parent.name if path.stem == "config" else path.stem
