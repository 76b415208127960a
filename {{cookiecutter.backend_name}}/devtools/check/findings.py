"""What the checks give back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from .cases import Case


class NotRunError(Exception):
    """A check could not run, or could not decide. The message says why."""


class NoNeedError(Exception):
    """What a check looks for cannot happen in this model. The message says why."""


@dataclass(frozen=True)
class Finding:
    problem: str
    cause: str
    """The likely one."""
    cases: Sequence[Case]
    """Those that show it."""
    details: Sequence[str] = ()
    outputs: Sequence[str] = ()
    line: str | None = None
    """The user's own, as FILE:LINE."""
    is_fault: bool = True
    """Otherwise it would matter only under other settings than the project's."""
    log: Sequence[str] = ()
    """The last lines that the pipeline wrote before it crashed."""
    hint: str = ""
    """A sentence that follows the cause."""

    @property
    def explanation(self) -> str:
        return f"{self.cause}. {self.hint}" if self.hint else self.cause


@dataclass(frozen=True)
class Outcome:
    summary: str
    """What was checked."""
    findings: Sequence[Finding] = field(default_factory=list)
    advice: str = ""
