"""Cookiecutter cannot ask again, so a refused answer comes with the command that resumes."""

from __future__ import annotations

import contextlib
import json
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from .scaffold_loader import load_scaffold


def advice_to_resume(answers: Mapping[str, object]) -> str:
    """Empty where no good answer would be lost."""
    program, *words = sys.argv
    if program.endswith("__main__.py"):
        program = f"{shlex.quote(sys.executable)} -m {Path(program).parent.name}"
    good = _good(answers)
    if not good or "--no-input" in words:
        return ""
    if program.endswith("cookiecutter"):
        words = [word for word in words if word.partition("=")[0] not in answers]
        words += [f"{key}={value}" for key, value in good.items()]
    elif program.endswith("cruft") and "create" in words:
        words += ["--extra-context", json.dumps(good, ensure_ascii=False)]
    else:
        return ""
    return f"\nTo go on, with your other answers as the defaults:\n  {program} {shlex.join(words)}"


def _good(answers: Mapping[str, object]) -> dict[str, str]:
    scaffold, good = load_scaffold(), {}
    for key, answer in answers.items():
        with contextlib.suppress(scaffold.RefusalError):
            good.update(scaffold.canonical_answers({key: answer}))
    return good
