"""Read the answers, in whichever spelling they were typed."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .errors import RefusalError, shown
from .names import check_backend_name
from .tensors import MAX_RANK, Tensor, format_tensors, parse_tensors

MAX_DESCRIPTION = 500
MAX_BATCH_SIZE = 2**31 - 1
# Triton's default of one second ends a sequence between two commands typed by hand.
SEQUENCE_IDLE_MICROSECONDS = 60_000_000
_ANY = "any"
# What the config starts with, where it is the config that declares the tensors.
_SAMPLES = {"inputs": "INPUT0:int32[-1]", "outputs": "OUTPUT0:int32[-1]"}


@dataclass(frozen=True)
class Project:
    """The answers that shape the code, parsed."""

    name: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    max_batch_size: int
    cuda: bool
    streams: bool
    sequences: bool
    any_inputs: bool = False
    """Whether C++ leaves them to the config. `inputs` are then the config's."""
    any_outputs: bool = False
    controls: tuple[Tensor, ...] = ()
    states: tuple[tuple[Tensor, Tensor], ...] = ()
    """The input and the output of each implicit state."""
    iterative: bool = False
    batch_inputs: tuple[Tensor, ...] = ()
    """One with fixed dims has the batch dim too."""
    flat_inputs: tuple[str, ...] = ()
    """Ragged ones, where the config has a batch_input or a batch_output."""
    flat_outputs: tuple[str, ...] = ()

    @property
    def batched(self) -> bool:
        return self.max_batch_size > 0

    @property
    def has_steps(self) -> bool:
        return self.sequences or self.iterative


def read_project(answers: Mapping[str, Any]) -> Project:
    """`_imported` holds what an imported config says beyond the answers."""
    checked = canonical_answers(answers)
    imported = answers.get("_imported", {})

    def answered(key: str) -> tuple[Tensor, ...]:
        configured = imported.get(key) or _SAMPLES[key]
        return parse_tensors(configured if checked[key] == _ANY else checked[key])

    def supplied(key: str) -> tuple[Tensor, ...]:
        return parse_tensors(imported[key]) if imported.get(key) else ()

    return Project(
        name=checked["backend_name"],
        inputs=answered("inputs"),
        outputs=answered("outputs"),
        max_batch_size=int(checked["max_batch_size"]),
        cuda=checked["device"] == "cuda",
        streams="stream" in checked["serving"],
        sequences="sequence" in checked["serving"],
        any_inputs=checked["inputs"] == _ANY,
        any_outputs=checked["outputs"] == _ANY,
        controls=supplied("controls"),
        states=tuple(zip(supplied("state_inputs"), supplied("state_outputs"), strict=True)),
        iterative=imported.get("iterative", False),
        batch_inputs=supplied("batch_inputs"),
        flat_inputs=tuple(imported.get("flat_inputs", ())),
        flat_outputs=tuple(imported.get("flat_outputs", ())),
    )


def read_assignments(arguments: Sequence[str], keys: Collection[str]) -> dict[str, str]:
    """Check and respell a command's KEY=VALUE arguments."""
    answers = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not equals:
            raise RefusalError(
                f"{shown(argument)} is not KEY=VALUE; quote an answer with spaces, "
                "such as inputs='A:fp32[-1], B:bool'"
            )
        if key not in keys:
            raise RefusalError(f"{shown(key)} is not an answer; use {', '.join(keys)}")
        answers[key] = value
    return canonical_answers(answers)


def canonical_answers(answers: Mapping[str, object]) -> dict[str, str]:
    """Check the answers that are there, and return them as the templates expect them spelled."""
    checked = {}
    for key, read in _READERS.items():
        if key in answers:
            try:
                checked[key] = read(str(answers[key]).strip())
            except RefusalError as error:
                raise RefusalError(f"{key}: {error}") from None
    if checked.get("max_batch_size", "0") != "0":
        _check_room_for_batch_dim(checked)
    return checked


def refuse_jinja(text: str) -> None:
    # Cookiecutter and cruft would render it, now or at the next update.
    if delimiter := re.search(r"\{[{%#]", text):
        raise RefusalError(
            f"{shown(text)} holds the Jinja delimiter {delimiter[0]}; "
            f"put a space in it: {' '.join(delimiter[0])}"
        )


def _backend_name(text: str) -> str:
    check_backend_name(text)
    return text


def _description(text: str) -> str:
    line = " ".join(text.split())
    refuse_jinja(line)
    if len(line) > MAX_DESCRIPTION:
        raise RefusalError(f"too long: {len(line)} characters, over {MAX_DESCRIPTION}")
    for character in line:
        if unicodedata.category(character) in ("Cc", "Cs") or character in "\ufeff\ufffe\uffff":
            raise RefusalError(f"{shown(character)} is not text; write one line of UTF-8")
    return line


def _inputs(text: str) -> str:
    return _ANY if text.lower() == _ANY else format_tensors(parse_tensors(text))


def _outputs(text: str) -> str:
    if text.lower() == _ANY:
        return _ANY
    tensors = parse_tensors(text)
    for tensor in tensors:
        if tensor.optional:
            raise RefusalError(
                f"{shown(tensor.name)} is marked optional, which only an input can be; drop the ?"
            )
    return format_tensors(tensors)


def _max_batch_size(text: str) -> str:
    if not re.fullmatch(r"[0-9]{1,10}", text) or int(text) > MAX_BATCH_SIZE:
        raise RefusalError(
            f"{shown(text)} is not a whole number from 0 to {MAX_BATCH_SIZE}; "
            "write 0 for no batch dim, or the largest batch, such as 8"
        )
    return str(int(text))


def _triton_release(text: str) -> str:
    match = re.fullmatch(r"r?([0-9]{2}\.(?:0[1-9]|1[0-2]))(?:-py3)?", text)
    if match is None or match[1] < "23.04":
        raise RefusalError(
            f"{shown(text)} is not a container release from 23.04 on; write YY.MM, such as 26.09"
        )
    return match[1]


def _choice(**spellings: tuple[str, ...]) -> Callable[[str], str]:
    """Return a reader for one of the keywords, each of which lists its other spellings."""

    def read(text: str) -> str:
        typed = re.sub(r"[\s+-]+", "_", text.lower())
        for choice, others in spellings.items():
            if typed == choice or typed in others:
                return choice
        raise RefusalError(f"{shown(text)} is not a choice; write one of {', '.join(spellings)}")

    return read


def _check_room_for_batch_dim(checked: Mapping[str, str]) -> None:
    for key in ("inputs", "outputs"):
        for tensor in parse_tensors(checked[key]) if checked.get(key, _ANY) != _ANY else ():
            if len(tensor.dims) == MAX_RANK:
                raise RefusalError(
                    f"{key}: {shown(tensor.name)} has {MAX_RANK + 1} dims with the batch dim, "
                    f"over the limit of {MAX_RANK}; merge two, or set max_batch_size=0"
                )


_READERS: dict[str, Callable[[str], str]] = {
    "backend_name": _backend_name,
    "description": _description,
    "inputs": _inputs,
    "outputs": _outputs,
    "max_batch_size": _max_batch_size,
    "serving": _choice(
        request=(), stream=("decoupled", "streaming"), sequence=("stateful",), stream_sequence=()
    ),
    "device": _choice(cpu=(), cuda=("gpu",)),
    "isolation": _choice(none=("off",), process=("worker",)),
    "backend_utils": _choice(builtin=("built_in", "off"), nvidia=("on",)),
    "triton_release": _triton_release,
    "build": _choice(true=("yes", "y", "t", "on", "1"), false=("no", "n", "f", "off", "0")),
}
ANSWER_KEYS = tuple(_READERS)
