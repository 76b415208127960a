"""Events, which are requests with names, and the answers that they get."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..tensors import Array
from .client import Parameter

Reply = Mapping[str, Array] | str
"""One response's outputs, or an error's message."""
Answer = Sequence[Reply]
"""All that one request got, in order. Only a stream has several replies, or none."""

NO_ANSWER = "no answer"
"""Starts the error of a request that timed out, or whose server was unavailable."""
# Saved results keep only an error's text, so the text has to tell a crash from a refusal. These
# are the words of our runtime, of `dev run`, and of Triton and its Python backend.
_BREAKDOWN = re.compile(
    rf"^{NO_ANSWER}|the pipeline (died of|called exit|ran past)|\b(the|its|a) worker\b"
    "|is out of service|it ended the pipeline|Deadline Exceeded|timeout expired|Stub process"
    "|must specify the START flag"
)


@dataclass(frozen=True)
class Step:
    """An event's place in a sequence."""

    sequence: str
    start: bool
    end: bool


@dataclass(frozen=True)
class Event:
    name: str
    inputs: Mapping[str, Array]
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    """Those that its file gives to the request."""
    step: Step | None = None
    """With none, a sequence model gets the event as a whole sequence."""
    problem: str | None = None
    """Why it could not be read. That is then its answer."""
    wanted: bool = True
    """False for a step that is sent only to build up the state of a later one."""
    outputs: Sequence[str] = ()
    """Those that a recorded request asked for. A command's own choice wins."""

    @property
    def sequence(self) -> str | None:
        return self.step.sequence if self.step else None


Answered = tuple[Event, Answer]
"""A `Sender`, a `Standalone` and `SavedResults` each yield one for each wanted event, in order."""


def errors_in(answer: Answer) -> list[str]:
    return [reply for reply in answer if isinstance(reply, str)]


def responses_in(answer: Answer) -> list[Mapping[str, Array]]:
    return [reply for reply in answer if not isinstance(reply, str)]


def is_breakdown(error: str) -> bool:
    """Whether it tells of a crash, a time-out or a lost connection, and so is no refusal."""
    return bool(_BREAKDOWN.search(error))
