"""The options that several commands share."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import click
from click import option

from .. import extras
from ..project import Project
from ..project.server_setup import ServerSetup
from ..server import wheels

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)
JSON = option("--json", "as_json", is_flag=True, help="Report as JSON.")


def tolerance_option(flag: str, default: str) -> Any:
    return option(flag, type=click.FloatRange(min=0), help=f"Default: {default}.")


RTOL = tolerance_option("--rtol", "1e-5, or two steps of FP16 and BF16")


def pairs(_: click.Context, __: click.Parameter, values: Sequence[str]) -> dict[str, str]:
    for value in values:
        if "=" not in value[1:]:
            raise click.BadParameter(f"expected a name, = and a value, got {value}")
    return dict(value.split("=", 1) for value in values)


def repeatable(*names: str, form: str, parse: Any = pairs, help: str) -> Any:
    return option(*names, metavar=form, multiple=True, callback=parse, help=f"{help} Repeatable.")


def model_param(*also: str) -> Any:
    """`--param` is among its names, except in the commands that send to a server."""
    return repeatable(
        *also,
        "--model-param",
        "model_parameters",
        form="KEY=VALUE",
        help="In place of that parameter in the config.",
    )


PLOT = option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw a .png, .svg or .pdf; needs matplotlib.",
)


def figure_for(path: Path) -> Any:
    """Made first, so that no long run is lost to a plot that cannot be saved."""
    figure = extras.load("matplotlib.figure").Figure(layout="constrained")
    known = path.suffix[1:].lower() in figure.canvas.get_supported_filetypes()
    if not (known and path.parent.is_dir()):
        raise click.BadParameter(
            f"{path} must be a .png, .svg or .pdf in a folder that exists", param_hint="--plot"
        )
    return figure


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
    model_parameters: Annotated[Mapping[str, str], model_param("--param")]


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
            parameters=self.model_parameters,
        )
