"""`dev doctor`: says why the project's library will not load in a server."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import click

from ..cmake.build_tree import Backend
from ..config import sync
from ..config.model_folder import ModelFolder, config_names, models_in
from ..errors import DevError
from ..project import Project
from ..project.server_setup import ServerSetup
from ..server import ServerError, linkage, preload, remedies, startup_log
from ..server.arguments import ServerArgs
from ..server.elf import Loader
from ..server.installation import Installation, find_server
from .command import command, refuse_with
from .options import FILE, ServerOptions


class _SkippedError(DevError):
    """A check that this server cannot make, and that the user did not ask for."""


@dataclass(frozen=True)
class DoctorOptions(ServerOptions):
    library: Annotated[
        Path | None,
        click.option(
            "--library", type=FILE, help="Check only this file, such as one built elsewhere."
        ),
    ]
    server_args: Annotated[
        Sequence[str], click.argument("server_args", nargs=-1, type=click.UNPROCESSED)
    ]


@command(DoctorOptions, passes_on=True)
def doctor(options: DoctorOptions) -> None:
    """Say why the backend will not load in a server."""
    if options.library:
        refuse_with("--library", "build_dir", "repositories", "model_config_name", "server_args")
        refuse_with("--library", "model_parameters")
    raise SystemExit(int(not _examine(options.setup(options.server_args), options.library)))


def _examine(setup: ServerSetup, library: Path | None) -> bool:
    """Print each check's findings; true if all pass. A given `library` is checked on its own."""
    server = find_server(setup.executable)
    click.echo(f"Server: {server}")
    if library:
        return _check(str(library), lambda: linkage.problems(library.absolute(), server))
    project = setup.project
    if setup.build and not _check("the build", lambda: _built(project)):
        return False
    backends = project.backends()
    binaries = {
        "the library": [(each, each.library) for each in backends],
        "the worker": [(each, each.worker) for each in backends if each.worker],
    }
    results = [
        *(
            _check(subject, functools.partial(_link_problems, project, files, server))
            for subject, files in binaries.items()
            if files
        ),
        _check("the configs", lambda: _config_problems(project)),
        *(_check(*trial) for trial in _trials(setup)),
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
    project.build(needs_tests=True)
    return []


def _link_problems(
    project: Project, files: Sequence[tuple[Backend, Path]], server: Installation
) -> list[str]:
    loader = Loader(server.prefix(project.repositories))
    preloaded = preload.needed(preload.binaries_in(project.repositories), server, loader)
    problems = []
    for backend, file in files:
        # Prefer the copy that Triton opens, since $ORIGIN depends on where it lies.
        copies = sorted(project.built(backend.repository).glob(f"*/{file.name}"))
        home = f"the config in {backend.models / copies[0].parent.name}" if copies else "it"
        problems += linkage.problems(project.built([*copies, file][0]), server, preloaded, home)
        if file == (backend.worker or backend.library):
            for copy in copies:
                problems += remedies.for_plugins(copy, _plugins_beside(copy), server)
    return problems


def _plugins_beside(binary: Path) -> list[Path]:
    found = [path for pattern in ("*.so", "*.so.*") for path in binary.parent.rglob(pattern)]
    return sorted(path for path in found if not path.name.startswith("libtriton_"))


def _config_problems(project: Project) -> list[str]:
    models = project.models()
    if not models:
        backend = project.backends()[0]
        return [f'no config.pbtxt under {backend.models} says backend: "{backend.name}"']
    problems = []
    for config, declaration in project.declared_configs(models):
        if config.path.exists():
            plan, name = sync.plan(config, declaration), os.path.relpath(config.path)
            problems += [
                f"{name}: {difference.message}; run `dev config --write`"
                for difference in plan.differences
                if difference.stops_load
            ]
            problems += [f"{name}: {obstacle}" for obstacle in plan.obstacles]
    return problems


def _trials(setup: ServerSetup) -> Iterator[tuple[str, Callable[[], list[str]]]]:
    """A load as `setup` asks for it; where it names no config, one with each that there is."""
    choices: list[list[str]] = [[]]
    if ServerArgs(tuple(setup.args)).option("model-config-name") is None:
        models = models_in(backend.models for backend in setup.project.backends())
        choices += [[f"--model-config-name={name}"] for name in config_names(models)]
        folders = map(ModelFolder, models)
        if any(each.config_names() and not each.config_path().exists() for each in folders):
            del choices[0]  # such a model is not meant to load without a name
    for args in choices:
        trial = replace(setup, args=[*setup.args, *args])
        optional = bool(args) and [] in choices
        yield (
            " with ".join(["a trial load", *args]),
            functools.partial(_load_problems, trial, optional),
        )


def _load_problems(setup: ServerSetup, optional: bool) -> list[str]:
    try:
        with replace(setup, build=False).prepare():
            return []
    except ServerError as error:
        if startup_log.lacks_gpu(error.reason):
            return [error.reason, "Serve it on a machine with that GPU, or change instance_group."]
        if "unrecognized option '--model-config-name" in error.reason:
            said = "this server is too old to read configs/*.pbtxt; name a newer --server"
            raise (_SkippedError if optional else DevError)(said) from None
        binaries = preload.binaries_in(setup.project.repositories)
        return [
            str(error),
            *remedies.for_failure(error.log, binaries, find_server(setup.executable)),
        ]
