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
from cookiecutter.prompt import prompt_for_config

from .scaffold import RefusalError
from .scaffold_loader import template_folder

TEMPLATE = template_folder()


def ask(given: Mapping[str, str], prompt: bool) -> dict[str, Any]:
    """Return Cookiecutter's context, with `given` as the answers or the prompts' defaults."""
    context = generate_context(
        context_file=str(TEMPLATE / "cookiecutter.json"),
        default_context=get_user_config()["default_context"],
        extra_context=dict(given),
    )
    with _template_importable():
        return dict(prompt_for_config(context, no_input=not prompt))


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
