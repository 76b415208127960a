"""Says why the project's library will not load in a server."""

import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import click

from . import config_sync, linkage, server_log
from .declaration import declared_configs
from .errors import DevError
from .launch import Installation, find_server
from .model_folder import ModelFolder, config_names, models_in
from .project import Project
from .server import ServerError
from .server_args import ServerArgs
from .serving import ServeOptions


class _SkippedError(DevError):
    """A check that this server cannot make, and that the user did not ask for."""


def examine(options: ServeOptions, library: Path | None = None) -> bool:
    """Print each check's findings; true if all pass. A given `library` is checked on its own."""
    server = find_server(options.executable)
    click.echo(f"Server: {server}")
    if library:
        return _check(str(library), lambda: linkage.problems(library.absolute(), server))
    project = options.project
    if options.build and not _check("the build", lambda: _built(project)):
        return False
    results = [
        _check("the library", lambda: _library_problems(project, server)),
        _check("the configs", lambda: _config_problems(project)),
        *(_check(*trial) for trial in _trials(options)),
    ]
    return all(results)


def _check(subject: str, find_problems: Callable[[], list[str]]) -> bool:
    try:
        problems = find_problems()
    except _SkippedError as reason:
        click.echo(f"skip  {subject}\n      {reason}")
        return True
    except DevError as error:
        problems = [str(error)]
    click.echo(f"{'FAIL' if problems else 'ok  '}  {subject}")
    for line in "\n".join(problems).splitlines():
        click.echo(f"      {line}")
    return not problems


def _built(project: Project) -> list[str]:
    project.build()
    return []


def _library_problems(project: Project, server: Installation) -> list[str]:
    problems = []
    for backend in project.backends():
        # Prefer the copy that Triton opens, since $ORIGIN depends on where it lies.
        copies = sorted(project.built(backend.repository).glob(f"*/{backend.library.name}"))
        problems += linkage.problems(project.built([*copies, backend.library][0]), server)
    return problems


def _config_problems(project: Project) -> list[str]:
    models = project.models()
    if not models:
        backend = project.backends()[0]
        return [f'no config.pbtxt under {backend.models} says backend: "{backend.name}"']
    problems = []
    for config, declaration in declared_configs(project, models):
        if config.path.exists():
            plan, name = config_sync.plan(config, declaration), os.path.relpath(config.path)
            problems += [
                f"{name}: {difference.message}; run `dev config --write`"
                for difference in plan.differences
                if difference.stops_load
            ]
            problems += [f"{name}: {obstacle}" for obstacle in plan.obstacles]
    return problems


def _trials(options: ServeOptions) -> Iterator[tuple[str, Callable[[], list[str]]]]:
    """A load as `options` ask for it; where they name no config, one with each that there is."""
    choices: list[list[str]] = [[]]
    if ServerArgs(tuple(options.args)).option("model-config-name") is None:
        models = models_in(backend.models for backend in options.project.backends())
        choices += [[f"--model-config-name={name}"] for name in config_names(models)]
        folders = map(ModelFolder, models)
        if any(each.config_names() and not each.config_path().exists() for each in folders):
            del choices[0]  # such a model is not meant to load without a name
    for args in choices:
        trial = replace(options, args=[*options.args, *args])
        optional = bool(args) and [] in choices
        yield (
            " with ".join(["a trial load", *args]),
            functools.partial(_load_problems, trial, optional),
        )


def _load_problems(options: ServeOptions, optional: bool) -> list[str]:
    try:
        with replace(options, build=False).prepare():
            return []
    except ServerError as error:
        if server_log.lacks_gpu(error.reason):
            return [error.reason, "Serve it on a machine with that GPU, or change instance_group."]
        if "unrecognized option '--model-config-name" in error.reason:
            said = "this server is too old to read configs/*.pbtxt; name a newer --server"
            raise (_SkippedError if optional else DevError)(said) from None
        raise
