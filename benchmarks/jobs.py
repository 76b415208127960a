"""What the contenders are asked to do, and how their answers are checked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from devtools.tensors import Array
from examples.boxes.scenes import draw
from examples.jets.events import DIJETS, PILEUP, read_events

from .echo_call import WrongAnswerError, check_echo
from .models import GPU_JOBS, echo_peers

Tensors = Mapping[str, Array]
PICTURES = {"640 by 480 pictures": (640, 480), "1280 by 720 pictures": (1280, 720)}
SENTENCES = {"8 to 32 tokens": (8, 32)}
EVENTS = {DIJETS: "dijet events", PILEUP: "an event with pile-up"}


def _check_echo(model: str, request: Tensors, _: Tensors, answer: Tensors) -> None:
    check_echo(model, request["INPUT0"], answer["OUTPUT0"])


@dataclass(frozen=True)
class Job:
    """By default, an echo."""

    peers: tuple[str, ...]
    requests: Callable[[str], list[Tensors]] | None = None
    """Those of a payload that has a name, without the batch dim."""
    check: Callable[[str, Tensors, Tensors, Tensors], None] = _check_echo
    """Takes the model, the request, the first peer's answer and this model's."""
    batched: bool = False
    note: str = ""
    """For the tables."""


def _events(name: str) -> list[Tensors]:
    return [{"PARTICLES": event} for event in read_events(name)]


def _pictures(name: str) -> list[Tensors]:
    return [{"JPEG": np.array([draw(n, 1 + n, *PICTURES[name])[0]], object)} for n in range(8)]


def _sentences(name: str) -> list[Tensors]:
    random = np.random.default_rng(0)
    tokens = [random.integers(1000, 30_000, n) for n in np.linspace(*SENTENCES[name], 9, dtype=int)]
    return [
        {"input_ids": t, "attention_mask": np.ones_like(t), "token_type_ids": np.zeros_like(t)}
        for t in tokens
    ]


def _within(rtol: float, atol: float) -> Callable[[str, Tensors, Tensors, Tensors], None]:
    def check(model: str, _: Tensors, ours: Tensors, theirs: Tensors) -> None:
        for name, array in ours.items():
            if array.shape != theirs[name].shape or not np.allclose(
                array, theirs[name], rtol, atol
            ):
                raise WrongAnswerError(f'"{model}": expected {name} {array}, got {theirs[name]}')

    return check


def _check_boxes(model: str, _: Tensors, ours: Tensors, theirs: Tensors) -> None:
    """Pillow rounds to bytes, which reorders scores and may move an edge by a pixel of 320."""
    near = np.abs(ours["BOXES"][:, None] - theirs["BOXES"]).max(axis=2) <= 4
    same = near & (ours["CLASSES"][:, None] == theirs["CLASSES"])
    if not same.size or any((same.sum(axis) != 1).any() for axis in (0, 1)):
        raise WrongAnswerError(f'"{model}": expected the boxes {ours}, got {theirs}')


def jobs() -> dict[str, Job]:
    """A peer's model is named by `model_name(job, peer)`."""
    return {
        "echo": Job(echo_peers()),
        "batched": Job((*echo_peers(), "unjoined"), batched=True, note="batched"),
        "isolation": Job(("ours", "worker", "python")),
        "queued": Job(("ours", "worker", "python"), batched=True, note="batched, not joined"),
        "relay": Job(("worker", "python"), note="passed to another model"),
        "recording": Job(("ours", "recording")),
        "calls": Job(("infer", "stream", "infer4", "ensemble")),
        "jets": Job(("ours", "python"), _events, _within(1e-12, 1e-8)),
        "boxes": Job(("ours", "python"), _pictures, _check_boxes),
        "onnx": Job(("ours", "python"), _sentences, _within(0, 1e-4), batched=True),
        **{job: Job(("ours", "floor"), note=f"{n} on the GPU") for job, n in GPU_JOBS.items()},
    }
