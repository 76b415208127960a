"""`dev add-model`."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import click

from .. import scaffold
from ..cmake.building import ctest
from ..errors import DevError
from ..project import Project, new_model
from .command import command
from .options import BuildOptions

_DEFAULTS = {
    "inputs": "INPUT0:int32[-1]",
    "outputs": "OUTPUT0:int32[-1]",
    "max_batch_size": "0",
    "device": "cpu",
    "serving": "request",
}
# How the runtime refuses a test that does not say which pipeline it is for.
_UNNAMED = "the library has several pipelines"


@dataclass(frozen=True)
class AddModelOptions(BuildOptions):
    name: Annotated[str, click.argument("name")]
    answers: Annotated[Sequence[str], click.argument("answers", nargs=-1, metavar="[KEY=VALUE]...")]


@command(AddModelOptions)
def add_model(options: AddModelOptions) -> None:
    """Add a model, with its own pipeline, config and tests, to this project's library.

    \b
    The answers have the form of those that generated the project, for example:
      inputs='HITS:float32[N,3], WEIGHTS:fp32[N]?'|any
      outputs='LABELS:int64[N]'|any
      max_batch_size=0
      device=cpu|cuda
      serving=request|stream|sequence|stream_sequence

    It then builds, and runs the C++ tests. If the build fails, every file is put back as it was.
    """
    try:
        model = _model(options)
        new_model.check_room(options.project(), model)
        project = options.built_project()
        files = new_model.planned_files(project, model)
    except scaffold.RefusalError as error:
        raise DevError(str(error)) from None
    changes = [f"{'Changed' if p.exists() else 'Wrote'} {os.path.relpath(p)}" for p in files]
    with _written(files):
        if not options.no_build:
            project.build(needs_tests=True)
            _run_tests(project)
    click.echo("\n".join(changes))
    click.echo(
        f"Fill in runPipeline in {os.path.relpath(next(iter(files)))}, and call it with "
        f"`dev infer -m {model.name}`."
    )


def _model(options: AddModelOptions) -> scaffold.Project:
    if "=" in options.name:
        raise DevError(f"the model's name comes first: dev add-model NAME {options.name}")
    given = scaffold.read_assignments(options.answers, _DEFAULTS)
    scaffold.check_backend_name(options.name)
    return scaffold.read_project({**_DEFAULTS, **given, "backend_name": options.name})


def _run_tests(project: Project) -> None:
    backend = project.backends()[0]
    if backend.repository.parent != project.build_dir:
        return  # a larger project's tests are not built
    done = ctest(project.build_dir)
    if done.returncode != 0:
        click.echo(done.stdout, err=True, nl=False)
        if _UNNAMED in done.stdout:
            raise DevError(
                "a C++ test, above, does not say which pipeline it runs; give each of its "
                "tp::Runner objects tp::RunnerOptions whose `modelDirectory` is the model's "
                "folder, or whose `pipeline` is the class's name. Then add the model again"
            )
        click.echo("Some C++ tests fail; see above.", err=True)


@contextlib.contextmanager
def _written(files: new_model.Files) -> Iterator[None]:
    """Takes it all back if writing or the block fails, or is interrupted."""
    try:
        with contextlib.ExitStack() as undo:
            for path, data in files.items():
                _write(path, data, undo)
            yield
            undo.pop_all()
    except (DevError, OSError) as error:
        raise DevError(f"{error}\nThe model was not added, and no file is changed.") from None


def _write(path: Path, data: bytes, undo: contextlib.ExitStack) -> None:
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir()
            undo.callback(folder.rmdir)
    before = path.read_bytes() if path.exists() else None
    with path.open("wb") as file:
        if before is None:
            undo.callback(path.unlink)
        else:
            undo.callback(path.write_bytes, before)
        file.write(data)
