"""Options that several `dev` commands share."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from .client import Parameter
from .project import Project
from .serving import ServeOptions

_Command = TypeVar("_Command", bound=Callable[..., Any])
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def build_options(command: _Command) -> _Command:
    command = click.option("--no-build", is_flag=True, help="Use the last build.")(command)
    return click.option(
        "--build-dir",
        type=click.Path(file_okay=False, path_type=Path),
        help="Default: build, here or in a larger project that adds this one.",
    )(command)


def config_name_option(command: _Command) -> _Command:
    return click.option(
        "--model-config-name", metavar="NAME", help="Use configs/NAME.pbtxt, not config.pbtxt."
    )(command)


def server_options(command: _Command) -> _Command:
    command = click.option(
        "-r",
        "--model-repository",
        "repositories",
        type=FOLDER,
        multiple=True,
        help="Serve these models too. Repeatable.",
    )(config_name_option(build_options(command)))
    return click.option(
        "--server",
        metavar="PATH",
        help="A tritonserver, an Apptainer image, or a release to download (2.33, 2.39, 2.44, "
        "2.51). Default: the one on PATH or in /opt/tritonserver, else 2.51.",
    )(command)


def request_options(command: _Command) -> _Command:
    for option in (
        click.option("--url", metavar="HOST:PORT", help="Default: the project's `dev serve`."),
        click.option(
            "-p",
            "--param",
            "parameters",
            metavar="KEY=VALUE",
            multiple=True,
            callback=_parameters,
            help="A request parameter: true, false, a number, or else text. Repeatable.",
        ),
        click.option("--seed", type=click.IntRange(min=0), default=0, help="Of random inputs."),
        click.option(
            "--shape",
            "shapes",
            metavar="NAME=D1,D2",
            multiple=True,
            callback=_shapes,
            help="Send random values of this shape. Repeatable.",
        ),
        click.option("--random", "fill", is_flag=True, help="Fill inputs that are not given."),
        click.argument("sources", metavar="[INPUTS]...", nargs=-1),
    ):
        command = option(command)
    return command


def project_of(build_dir: Path | None, no_build: bool) -> Project:
    project = Project.find(build_dir=build_dir)
    if not no_build:
        project.build()
    return project


def serve_options(given: dict[str, Any], args: Sequence[str] = ()) -> ServeOptions:
    project = Project.find(build_dir=given["build_dir"])
    if (name := given["model_config_name"]) is not None:
        args = [*args, f"--model-config-name={name}"]
    return ServeOptions(
        project,
        given["server"],
        given["repositories"],
        args,
        build=not given["no_build"],
        names_build_dir=given["build_dir"] is not None,
    )


def refuse_with(option: str, *names: str) -> None:
    """Refuse those of the command's parameters `names` that were given: `option` overrides them."""
    context = click.get_current_context()
    for parameter in context.command.params:
        if parameter.name in names and context.params[parameter.name] not in (None, ()):
            raise click.UsageError(
                f"{parameter.get_error_hint(context)} would have no effect with '{option}'; "
                "leave one of them out"
            )


def _shapes(_: click.Context, __: click.Parameter, values: Sequence[str]) -> dict[str, list[int]]:
    shapes = {}
    for value in values:
        if not (match := re.fullmatch(r"(.+)[=:]\s*\[?(\d+(?:\s*[,x]\s*\d+)*)\]?", value)):
            raise click.BadParameter(f"expected a name and a shape such as HITS=100,3, got {value}")
        shapes[match[1]] = [int(extent) for extent in re.findall(r"\d+", match[2])]
    return shapes


def _parameters(
    _: click.Context, __: click.Parameter, values: Sequence[str]
) -> dict[str, Parameter]:
    parameters: dict[str, Parameter] = {}
    for value in values:
        key, equals, text = value.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"expected KEY=VALUE, got {value}")
        try:
            parsed = json.loads(text)
        except ValueError:
            parsed = text
        fits = not isinstance(parsed, int) or -(2**63) <= parsed < 2**63
        parameters[key] = parsed if isinstance(parsed, Parameter) and fits else text
    return parameters
