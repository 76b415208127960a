"""Says why the project's library will not load in a server."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click

from . import config_sync, linkage, server_log
from .declaration import declaration_for, describe
from .errors import DevError
from .launch import find_server
from .project import Project
from .server import ServerError
from .serving import ServeOptions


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
        _check("the library", lambda: linkage.problems(_library(project), server)),
        _check("the configs", lambda: _config_problems(project)),
        _check("a trial load", lambda: _load_problems(options)),
    ]
    return all(results)


def _check(subject: str, find_problems: Callable[[], list[str]]) -> bool:
    try:
        problems = find_problems()
    except DevError as error:
        problems = [str(error)]
    click.echo(f"{'FAIL' if problems else 'ok  '}  {subject}")
    for line in "\n".join(problems).splitlines():
        click.echo(f"      {line}")
    return not problems


def _built(project: Project) -> list[str]:
    project.build()
    return []


def _library(project: Project) -> Path:
    """Prefer the copy that Triton opens, since $ORIGIN depends on where it lies."""
    name = f"libtriton_{project.backend}.so"
    return next(iter(sorted(project.repository.glob(f"*/{name}"))), None) or project.built(name)


def _config_problems(project: Project) -> list[str]:
    models = project.models()
    if not models:
        return [f'no config.pbtxt under model_repository/ says backend: "{project.backend}"']
    declarations = describe(project)
    problems = []
    for model in models:
        config = project.own_config(model)
        plan = config_sync.plan(config, declaration_for(config, declarations))
        problems += [
            f"{model}: {difference.message}; run `dev config --write`"
            for difference in plan.differences
            if difference.stops_load
        ]
        problems += [f"{model}: {obstacle}" for obstacle in plan.obstacles]
    return problems


def _load_problems(options: ServeOptions) -> list[str]:
    try:
        with replace(options, build=False).prepare():
            return []
    except ServerError as error:
        if server_log.lacks_gpu(error.reason):
            return [error.reason, "Serve it on a machine with that GPU, or change instance_group."]
        raise
