"""A command's options are a frozen dataclass, whose fields carry their own click options."""

import inspect
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar, get_args

import click
from click import option

from ..project import Project
from ..project.server_setup import ServerSetup
from ..server import wheels

_Options = TypeVar("_Options")
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def command(
    options: type[_Options], passes_on: bool = False
) -> Callable[[Callable[[_Options], None]], click.Command]:
    """Makes a command of a function that takes `options`. `passes_on` allows unknown options."""

    def decorate(function: Callable[[_Options], None]) -> click.Command:
        def call(**values: object) -> None:
            function(options(**values))

        # Backwards, as decorators apply, so that --help lists the command's own options first.
        for base in reversed(options.__mro__):
            for field in reversed(inspect.get_annotations(base).values()):
                _, add_to = get_args(field)
                add_to(call)
        settings = {"ignore_unknown_options": passes_on}
        name, text = function.__name__.replace("_", "-"), inspect.getdoc(function)
        return click.command(name, help=text, context_settings=settings)(call)

    return decorate


def refuse_with(option: str, *names: str) -> None:
    """Refuse those of the command's parameters `names` that were given: `option` overrides them."""
    context = click.get_current_context()
    for parameter in context.command.params:
        if parameter.name in names and context.params[parameter.name] not in (None, ()):
            raise click.UsageError(
                f"{parameter.get_error_hint(context)} would have no effect with '{option}'; "
                "leave one of them out"
            )


def _wrapper(_: click.Context, __: click.Parameter, text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise click.BadParameter(f"{error} in: {text}") from None
    # Without it, gdb takes the program's arguments for its own.
    if words and words[0].endswith("gdb") and not {"--args", "-args"} & set(words):
        words.append("--args")
    return words


UNDER = option(
    "--under", metavar="COMMAND", default="", callback=_wrapper, help="Such as gdb or valgrind."
)


@dataclass(frozen=True)
class BuildOptions:
    build_dir: Annotated[
        Path | None,
        option(
            "--build-dir",
            type=click.Path(file_okay=False, path_type=Path),
            help="Default: build, here or in a larger project that adds this one.",
        ),
    ]
    no_build: Annotated[bool, option("--no-build", is_flag=True, help="Use the last build.")]

    def project(self) -> Project:
        return Project.find(build_dir=self.build_dir)

    def built_project(self) -> Project:
        project = self.project()
        if not self.no_build:
            project.build()
        return project


@dataclass(frozen=True)
class LoadOptions(BuildOptions):
    """For the commands that load a model."""

    model_config_name: Annotated[
        str | None,
        option(
            "--model-config-name", metavar="NAME", help="Use configs/NAME.pbtxt, not config.pbtxt."
        ),
    ]


@dataclass(frozen=True)
class ServerOptions(LoadOptions):
    server: Annotated[
        str | None,
        option(
            "--server",
            metavar="PATH",
            help="A tritonserver, an Apptainer image, or a release to download "
            f"({', '.join(sorted(wheels.TRITON_VERSIONS.values()))}). Default: the one on PATH or "
            "in /opt/tritonserver, else the newest that this machine's glibc can run.",
        ),
    ]
    repositories: Annotated[
        Sequence[Path],
        option(
            "-r",
            "--model-repository",
            "repositories",
            type=FOLDER,
            multiple=True,
            help="Serve these models too. Repeatable.",
        ),
    ]

    def setup(self, args: Sequence[str] = ()) -> ServerSetup:
        if self.model_config_name is not None:
            args = [*args, f"--model-config-name={self.model_config_name}"]
        return ServerSetup(
            self.project(),
            self.server,
            self.repositories,
            args,
            build=not self.no_build,
            names_build_dir=self.build_dir is not None,
        )
