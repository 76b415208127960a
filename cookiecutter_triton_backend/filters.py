"""What the template's Jinja can call."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, MutableMapping
from pathlib import Path

import jinja2

from .resuming import advice_to_resume
from .scaffold_loader import load_scaffold

_CHECK = "{{ cookiecutter | check_answers }}"
# A replay asks only for what its file lacks, and has no other answers then. A file that lacks
# this one is from a project that ran in the server.
_ISOLATION = "{{ 'process' if 'backend_name' in cookiecutter else 'none' }}"


def install(environment: jinja2.Environment) -> Callable[[str], str]:
    """Add the filters, and return what each template's source must pass through."""
    scaffold = load_scaffold()
    environment.filters.update(
        check_answers=check_answers,
        check_before_writing=check_before_writing,
        dns_name=scaffold.dns_name,
        examples=scaffold.examples,
        first_build_mode=first_build_mode,
        first_model_file=first_model_file,
        markdown_text=scaffold.markdown_text,
        project=scaffold.read_project,
        python_string=scaffold.python_string,
        quote=scaffold.quote,
    )
    return _AnswerGuard()


def check_answers(answers: MutableMapping[str, object]) -> str:
    """Respell the answers so far in place, so that no template has to, or refuse them."""
    scaffold = load_scaffold()
    try:
        answers.update(scaffold.canonical_answers(answers))
    except scaffold.RefusalError as error:
        raise _exit(f"{error}{advice_to_resume(answers)}") from None
    return ""


def check_before_writing(answers: MutableMapping[str, object]) -> str:
    answers.setdefault("isolation", "none")  # an old Cookiecutter adds nothing to a replay
    scaffold = load_scaffold()
    try:
        answers.update(scaffold.canonical_answers(answers))
    except scaffold.RefusalError as error:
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


def first_model_file(answers: Mapping[str, object], template: str) -> str:
    scaffold = load_scaffold()
    project = scaffold.read_project(answers)
    place = scaffold.Place(project.name, f"model_repository/{project.name}")
    return str(scaffold.render(template, project, place, answers.get("_imported_config", "")))


def _exit(error: object) -> SystemExit:
    # Any other exception from a filter ends in a traceback.
    return SystemExit(f"error: {error}")


class _AnswerGuard:
    """Refuses Jinja in a `key=value` answer, which Cookiecutter renders before any check sees it.

    Cookiecutter keeps one environment for the prompts. It renders the checks in cookiecutter.json,
    of which one comes first, and otherwise only answers.
    """

    prompting = False

    def __call__(self, source: str) -> str:
        if source in (_CHECK, _ISOLATION):
            self.prompting = True
        elif self.prompting:
            scaffold = load_scaffold()
            try:
                scaffold.refuse_jinja(source)
            except scaffold.RefusalError as error:
                raise _exit(f"the answer {error}") from None
        return source
