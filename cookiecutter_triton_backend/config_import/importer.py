"""The two steps of an import, between which the user may change any answer."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from google.protobuf import text_format

from ..scaffold import Project, RefusalError, backend_name_like, format_tensors, quote, shown
from . import pruning, ragged, scheduling, signature, supplied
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
    path: Path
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
    facts: dict[str, object]
    """What the stub needs of it, for `read_project`."""
    files: dict[str, Path]
    """What to copy into the new model's folder, by its path there."""
    notices: tuple[str, ...]
    compare_command: str | None


def import_config(path: Path) -> Imported:
    """Read a config and derive the answers that it implies."""
    config, source = read_config(path)
    if config.max_batch_size < 0:
        raise source.refusal("max_batch_size is negative; write 0 or more", r"\bmax_batch_size\b")
    old = old_model(config, path)
    supplied.check(config, source)
    notices = [
        *supplied.take_from_inputs(config),
        *signature.complete_tensors(config, source),
        *pruning.prune(config, old.data),
    ]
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
    return Imported(path, config, old, answers, tuple(notices))


def adapt_config(imported: Imported, project: Project) -> Adapted:
    """Return the config for `project`, whose answers win wherever the two differ."""
    config = copy.deepcopy(imported.config)
    notices = list(imported.notices)
    for side, tensors, is_any in (
        ("input", project.inputs, project.any_inputs),
        ("output", project.outputs, project.any_outputs),
    ):
        if not (entries := getattr(config, side)):
            notices.append(f"the config has no {side}s; using {format_tensors(tensors)}")
        if not (entries and is_any):
            signature.replace_tensors(entries, tensors)
    notices += scheduling.schedule(config, project)
    notices += ragged.prune(config, project)
    if clash := sorted(supplied.input_names(config) & {entry.name for entry in config.input}):
        raise RefusalError(f"inputs: the server supplies {shown(clash[0])}; leave it out")
    files = dict(imported.old.data)
    folder = imported.path.absolute().parent
    model = folder.parent if folder.name == "configs" else folder
    notices += supplied.keep_initial_states(config, model, files)
    notices += scheduling.note_joining(config, imported.old)
    notices += pruning.prune_warm_ups(config, files)
    return Adapted(
        text=_as_text(config, project),
        wire_inputs=format_tensors(signature.on_the_wire(config.input)),
        facts={
            "inputs": format_tensors(signature.declared(config.input)),
            "outputs": format_tensors(signature.declared(config.output)),
            "iterative": config.sequence_batching.iterative_sequence,
            **supplied.declared(config),
            **ragged.declared(config),
        },
        files=files,
        notices=tuple(dict.fromkeys([*_what_is_replaced(imported.old, project, files), *notices])),
        compare_command=imported.old.compare_command(),
    )


def _what_is_replaced(old: OldModel, project: Project, copied: Collection[str]) -> Iterator[str]:
    if old.name not in ("", project.name):
        yield f"the model is now named {project.name}: clients must ask for that"
    if old.backend != project.name:
        was = f", not {shown(old.backend)}" if old.backend else ""
        yield f"the backend is now {project.name}{was}: the model's work goes in src/pipeline.cc"
    if old.data:
        yield f"copied {_listed(list(old.data))}: open them with context().modelFile(name)"
    others = set(copied) - set(old.data)
    if left := [name for name in old.files if not any(c.startswith(name) for c in others)]:
        yield (
            f"left behind {_listed(left)}: copy any that the pipeline needs into "
            f"model_repository/{project.name}/"
        )


def _listed(names: list[str]) -> str:
    more = f" and {rest} more" if (rest := len(names[_FILES_LISTED:])) else ""
    return ", ".join(shown(name) for name in names[:_FILES_LISTED]) + more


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
