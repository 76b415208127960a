"""Lets scripts and replay files that are older than the last prompt leave it unanswered.

Cookiecutter asks for every key that a replay file lacks, and fails where the input has ended. It
has no setting for either, so for that one prompt standard input is replaced.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, TextIO

# As cookiecutter.json has it. A replay loads no extension for its prompts, and so has none of our
# filters: this goes through the function with which Jinja imports extensions.
CALL = (
    "{{ lipsum.__globals__.import_string('triton_backend_extension:_load_filters')()"
    ".allow_no_answer(cookiecutter) }}"
)


class _InputWithDefault:
    """Answers where nobody will: a replay keeps `none`, and a script takes the default."""

    def __init__(self, real: TextIO, replaying: bool) -> None:
        self.real = real
        self._replaying = replaying

    def __getattr__(self, name: str) -> Any:
        # With a descriptor, input() would go to the terminal itself.
        if name == "fileno":
            raise AttributeError(name)
        return getattr(self.real, name)

    def readline(self) -> str:
        restore_input()
        if line := "" if self._replaying else self.real.readline():
            return line
        print()
        return "none\n" if self._replaying else "\n"


def allow_no_answer(answers: Mapping[str, object]) -> str:
    replaying = "backend_name" not in answers
    if sys.stdin and (replaying or not sys.stdin.isatty()):
        sys.stdin = _InputWithDefault(sys.stdin, replaying)
    return ""


def restore_input() -> None:
    if isinstance(sys.stdin, _InputWithDefault):
        sys.stdin = sys.stdin.real
