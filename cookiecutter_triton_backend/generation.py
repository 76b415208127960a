"""Drive Cookiecutter for the installed command, in two steps: ask, then write."""

from __future__ import annotations

import contextlib
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from cookiecutter.config import get_user_config
from cookiecutter.generate import generate_context, generate_files
from cookiecutter.prompt import prompt_for_config, read_user_variable

from .scaffold import ANSWER_KEYS, RefusalError, canonical_answers
from .scaffold_loader import template_folder

TEMPLATE = template_folder()


def ask(given: Mapping[str, str], prompt: bool) -> dict[str, Any]:
    """Return Cookiecutter's context, with `given` as the answers or the prompts' defaults."""
    context = generate_context(
        context_file=str(TEMPLATE / "cookiecutter.json"),
        default_context=get_user_config()["default_context"],
        extra_context=dict(given),
    )
    questions = context["cookiecutter"]["__prompts__"]
    with _template_importable():
        settled = dict(prompt_for_config(context, no_input=True))
    return {**settled, **_prompt(questions, settled)} if prompt else settled


def _prompt(questions: Mapping[str, str], defaults: Mapping[str, str]) -> dict[str, str]:
    """Cookiecutter's prompts, except that each is asked until its answer is good."""
    answers: dict[str, str] = {}
    for number, key in enumerate(ANSWER_KEYS, start=1):
        place = f"  [dim][{number}/{len(ANSWER_KEYS)}][/] "
        while key not in answers:
            typed = read_user_variable(key, defaults[key], questions, place)
            try:
                answers = canonical_answers({**answers, key: typed})
            except RefusalError as error:
                print(f"error: {error}", file=sys.stderr)
    return answers


def write(
    context: Mapping[str, Any], output_dir: Path, model_files: Mapping[str, Path] | None = None
) -> Path:
    """Generate the project without building it, and return its folder."""
    project = output_dir / str(context["backend_name"])
    if project.exists() or project.is_symlink():
        raise RefusalError(f"{project} already exists; give another backend_name, or -o DIR")
    private = {"_caller_builds": True, "_output_dir": str(output_dir.absolute())}
    try:
        output_dir.mkdir(parents=True, exist_ok=True)
        with _template_importable():
            generate_files(
                TEMPLATE, {"cookiecutter": {**context, **private}}, str(output_dir.absolute())
            )
        for name, source in (model_files or {}).items():
            copy = project / "model_repository" / project.name / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
    except OSError as error:
        raise RefusalError(f"cannot write {project}: {error.strerror or error}") from None
    return project


@contextlib.contextmanager
def _template_importable() -> Iterator[None]:
    sys.path.append(str(TEMPLATE))
    try:
        yield
    finally:
        sys.path.pop()
