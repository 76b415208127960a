"""The tensors that the sequence batcher supplies: controls, and both sides of implicit state."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from tritonclient.grpc import model_config_pb2

from ..scaffold import RefusalError, Tensor, check_tensor, format_tensors, shown
from .reading import Message, Source
from .signature import TYPES

_FOLDER = "initial_state"
_FLAG_TYPES = {
    "int32_false_true": model_config_pb2.TYPE_INT32,
    "fp32_false_true": model_config_pb2.TYPE_FP32,
    "bool_false_true": model_config_pb2.TYPE_BOOL,
}


def check(config: Message, source: Source) -> None:
    seen: set[tuple[str, str]] = set()
    for field, side, name, data_type, dims in _entries(config):
        try:
            if data_type not in TYPES:
                advice = "data_type" if field == "state" else "int32_false_true or a data_type"
                raise RefusalError(f"{shown(name)} has no type; give it {advice}")
            if (side, name) in seen:
                raise RefusalError(f"duplicate tensor {shown(name)}; remove or rename one")
            check_tensor(Tensor(name, TYPES[data_type], dims))
        except RefusalError as error:
            where = rf"\b{field}\b", f"""["']{re.escape(name)}["']"""
            raise source.refusal(f"{field}: {error}", *where) from None
        seen.add((side, name))


def input_names(config: Message) -> set[str]:
    return {name for _, side, name, _, _ in _entries(config) if side == "input"}


def take_from_inputs(config: Message) -> Iterator[str]:
    names = input_names(config)
    for index in reversed(range(len(config.input))):
        if (name := config.input[index].name) in names:
            del config.input[index]
            yield f"removed the input {shown(name)}: the server supplies it, and no client"


def declared(config: Message) -> dict[str, str]:
    """In the form of the answers, under the keys that `read_project` looks for."""
    found: dict[str, list[Tensor]] = {"controls": [], "state_inputs": [], "state_outputs": []}
    for field, side, name, data_type, dims in _entries(config):
        key = f"state_{side}s" if field == "state" else "controls"
        found[key].append(Tensor(name, TYPES[data_type], dims))
    return {key: format_tensors(tensors) for key, tensors in found.items()}


def keep_initial_states(config: Message, model: Path, files: dict[str, Path]) -> Iterator[str]:
    """Add their files to `files`, each by its path in a model's folder."""
    for state in config.sequence_batching.state:
        for initial in (each for each in state.initial_state if each.HasField("data_file")):
            path = Path(_FOLDER, initial.data_file)
            if path.parts[0] == _FOLDER and ".." not in path.parts and (model / path).is_file():
                files[str(path)] = model / path
                continue
            initial.zero_data = True
            yield (
                f"the state {shown(state.input_name)} now starts as zeros: {shown(str(path))} is "
                f"not in the model's folder; put it in {_FOLDER}/, and data_file back"
            )


def _entries(config: Message) -> Iterator[tuple[str, str, str, int, tuple[int, ...]]]:
    """The config's field, the side, and the tensor's name, type and dims."""
    for entry in config.sequence_batching.control_input:
        for control in entry.control[:1]:  # Triton allows a tensor one
            flags = (value for field, value in _FLAG_TYPES.items() if getattr(control, field))
            yield "control_input", "input", entry.name, next(flags, control.data_type), ()
    for state in config.sequence_batching.state:
        yield "state", "input", state.input_name, state.data_type, tuple(state.dims)
        yield "state", "output", state.output_name, state.data_type, tuple(state.dims)
