"""What the template's Jinja can call."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Callable, Mapping, MutableMapping
from pathlib import Path

import jinja2

from . import later_answer, quoting
from .answers import SEQUENCE_IDLE_MICROSECONDS, canonical_answers, read_project, refuse_jinja
from .cpp_layout import fit_cpp
from .errors import RefusalError
from .names import dns_name
from .stub import examples, plan_stub

_CHECK = "{{ cookiecutter | check_answers }}"
allow_no_answer = later_answer.allow_no_answer  # cookiecutter.json calls it through this module


def install(environment: jinja2.Environment) -> Callable[[str], str]:
    """Add the filters, and return what each template's source must pass through."""
    environment.globals.update(sequence_idle_microseconds=SEQUENCE_IDLE_MICROSECONDS)
    environment.filters.update(
        check_answers=check_answers,
        check_before_writing=check_before_writing,
        cpp_string=quoting.cpp_string,
        dns_name=dns_name,
        examples=examples,
        first_build_mode=first_build_mode,
        fit_cpp=fit_cpp,
        markdown_text=quoting.markdown_text,
        project=read_project,
        python_string=quoting.python_string,
        quote=quoting.quote,
        shell_quote=shlex.quote,
        stub=plan_stub,
    )
    return _AnswerGuard()


def check_answers(answers: MutableMapping[str, object]) -> str:
    """Respell the answers so far in place, so that no template has to, or refuse them."""
    later_answer.restore_input()
    try:
        answers.update(canonical_answers(answers))
    except RefusalError as error:
        raise _exit(error) from None
    return ""


def check_before_writing(answers: MutableMapping[str, object]) -> str:
    answers.setdefault("isolation", "none")  # an old Cookiecutter adds nothing to a replay
    try:
        answers.update(canonical_answers(answers))
    except RefusalError as error:
        # Cookiecutter has made the project's folder by now, and nothing in it.
        with contextlib.suppress(OSError, KeyError):
            Path(str(answers["_output_dir"]), str(answers["backend_name"])).rmdir()
        raise _exit(error) from None
    return ""


def first_build_mode(answers: Mapping[str, object]) -> str:
    # cruft sets _commit. It runs the hooks for every comparison, which a build would pollute.
    if "_commit" in answers or answers.get("_caller_builds"):
        return "none"
    return "build" if answers["build"] == "true" else "check"


def _exit(error: RefusalError) -> SystemExit:
    # Any other exception from a filter ends in a traceback.
    return SystemExit(f"error: {error}")


class _AnswerGuard:
    """Refuses Jinja in a `key=value` answer, which Cookiecutter renders before any check sees it.

    Cookiecutter keeps one environment for the prompts. It renders the checks in cookiecutter.json,
    of which one comes first, and otherwise only answers.
    """

    prompting = False

    def __call__(self, source: str) -> str:
        if source in (_CHECK, later_answer.CALL):
            self.prompting = True
        elif self.prompting:
            try:
                refuse_jinja(source)
            except RefusalError as error:
                raise _exit(RefusalError(f"the answer {error}")) from None
        return source
