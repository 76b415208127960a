"""The `dev` command."""

import contextlib
import difflib
import os
import shlex
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from tritonclient.utils import InferenceServerException

from . import config_sync, serving, standalone
from .cli_options import (
    FILE,
    FOLDER,
    build_options,
    config_name_option,
    project_of,
    refuse_with,
    serve_options,
    server_options,
)
from .cli_requests import bench, infer
from .declaration import declared_configs
from .doctor import examine
from .errors import DevError

_PASS_THROUGH = {"ignore_unknown_options": True}


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except (DevError, InferenceServerException, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
def main() -> None:
    """Build, serve, call and debug this Triton backend."""


@main.command(context_settings=_PASS_THROUGH)
@server_options
@click.option("--watch", is_flag=True, help="Rebuild and restart when a source or model changes.")
@click.argument("server_args", nargs=-1, type=click.UNPROCESSED)
def serve(watch: bool, server_args: Sequence[str], **given: Any) -> None:
    """Build, then serve on free local ports.

    SERVER_ARGS go to tritonserver, as in `dev serve --grpc-port=8001 --log-verbose=1`.
    """
    options = serve_options(given, server_args)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        (serving.serve_and_watch if watch else serving.serve)(options)


@main.command(context_settings=_PASS_THROUGH)
@click.argument("input_dir", type=FOLDER)
@click.argument("program_args", nargs=-1, type=click.UNPROCESSED)
@click.option("--model", help="Whose config to use. Default: the project's model.")
@config_name_option
@click.option("--under", metavar="COMMAND", default="", help="Such as 'gdb --args' or valgrind.")
@build_options
def run(
    input_dir: Path, program_args: Sequence[str], model: str | None, under: str, **given: Any
) -> None:
    """Run the pipeline on a folder of .npy files, with no server.

    Parameters and model files come from the model's config. PROGRAM_ARGS go to run_pipeline:
    -o DIR, --param KEY=VALUE, --repeat N. INPUT_DIR may be a request saved by
    dump_failed_requests.
    """
    try:
        wrapper = shlex.split(under)
    except ValueError as error:
        raise click.BadParameter(f"{error} in: {under}", param_hint="--under") from None
    project = project_of(given["build_dir"], given["no_build"])
    program = standalone.command(project, model, input_dir, given["model_config_name"])
    command = [*wrapper, *program, *program_args]
    click.echo(shlex.join(command), err=True)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        raise DevError(f"cannot run {command[0]}: {error.strerror}") from error


@main.command()
@click.option("--check/--write", default=True, help="Show the differences (default), or fix them.")
@click.option("-m", "--model", "models", multiple=True, help="Default: all that use this backend.")
@build_options
def config(check: bool, models: Sequence[str], **given: Any) -> None:
    """Bring config.pbtxt and configs/*.pbtxt in line with the tensors declared in C++.

    Exits with 1 if anything is left to fix.
    """
    project = project_of(**given)
    unsettled = False
    models = models or project.models() or [project.default_model()]
    for file, declaration in declared_configs(project, models):
        name = os.path.relpath(file.path)
        if not file.path.exists():
            click.echo(f"{name} does not exist, so the server takes the tensors from C++")
            continue
        plan = config_sync.plan(file, declaration)
        for problem in [*(difference.message for difference in plan.differences), *plan.obstacles]:
            click.echo(f"{name}: {problem}")
        if plan.differences:
            lines = file.text.splitlines(), plan.text.splitlines()
            for line in difflib.unified_diff(*lines, name, name, lineterm=""):
                click.echo(line.encode(errors="replace"))
            if not check:
                file.write(plan.text)
            click.echo("`dev config --write` makes this edit." if check else f"Wrote {name}")
        elif not plan.obstacles:
            click.echo(f"{name} agrees with the C++ declaration")
        unsettled |= bool(plan.obstacles or (check and plan.differences))
    raise SystemExit(int(unsettled))


@main.command(context_settings=_PASS_THROUGH)
@server_options
@click.option("--library", type=FILE, help="Check only this file, such as one built elsewhere.")
@click.argument("server_args", nargs=-1, type=click.UNPROCESSED)
def doctor(library: Path | None, server_args: Sequence[str], **given: Any) -> None:
    """Say why the backend will not load in a server."""
    if library:
        refuse_with("--library", "build_dir", "repositories", "model_config_name", "server_args")
    raise SystemExit(int(not examine(serve_options(given, server_args), library)))


main.add_command(infer)
main.add_command(bench)
