"""Write out the files in templates/ for one model."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import jinja2

from . import quoting
from .answers import SEQUENCE_IDLE_MICROSECONDS, Project
from .cpp_layout import fit_cpp
from .names import type_name
from .sample_inputs import examples
from .stub import plan_stub


@dataclass(frozen=True)
class Place:
    """What a model's files call each other. The defaults are for a project's first model."""

    backend: str
    model_directory: str
    is_added: bool = False
    source: str = "src/pipeline.cc"
    pipeline: str = "CustomPipeline"
    kernels: str = "kernels"
    launch: str = "launchKernel"

    @classmethod
    def added(cls, name: str, backend: str, model_directory: str, taken: Collection[str]) -> Place:
        """For a model that joins a library whose pipelines are `taken`."""
        stem = type_name(name)
        stems = (f"{stem}{number if number > 1 else ''}" for number in range(1, len(taken) + 2))
        stem = next(each for each in stems if f"{each}Pipeline" not in taken)
        return cls(
            backend,
            model_directory,
            is_added=True,
            source=f"src/{name}.cc",
            pipeline=f"{stem}Pipeline",
            kernels=f"{name}_kernels",
            launch=f"launch{stem}",
        )


def render(template: str, project: Project, place: Place, imported_config: str = "") -> str:
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)
    environment.filters.update(
        cpp_string=quoting.cpp_string,
        fit_cpp=fit_cpp,
        python_string=quoting.python_string,
        quote=quoting.quote,
    )
    source = Path(__file__).with_name("templates") / f"{template}.jinja"
    return environment.from_string(source.read_text(encoding="utf-8")).render(
        project=project,
        place=place,
        stub=plan_stub(project),
        examples=examples(project),
        imported_config=imported_config,
        sequence_idle_microseconds=SEQUENCE_IDLE_MICROSECONDS,
    )
