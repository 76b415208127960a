"""The `dev` command."""

import contextlib
import difflib
import itertools
import os
import shlex
import signal
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from tritonclient.utils import InferenceServerException

from . import bench as benchmarking
from . import config_sync, output_files, serving, standalone
from .cli_options import (
    FOLDER,
    build_options,
    project_of,
    request_options,
    serve_options,
    server_options,
)
from .client import PROTOCOLS, Client, Response
from .declaration import declaration_for, describe
from .doctor import examine
from .errors import DevError
from .input_files import gather_inputs
from .perf_analyzer import Load
from .project import Project
from .running import Address
from .tensors import Array, Signature

_PASS_THROUGH = {"ignore_unknown_options": True}
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_NEW_FILE = click.Path(dir_okay=False, path_type=Path)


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


@main.command()
@click.option("-m", "--model", help="Default: the project's.")
@click.option("--model-version", default="", help="Default: the latest.")
@click.option("--protocol", type=click.Choice(PROTOCOLS, case_sensitive=False), default="grpc")
@request_options
@click.option("--output", "outputs", metavar="NAME", multiple=True, help="Ask for these only.")
@click.option(
    "-o",
    "--save",
    type=click.Path(path_type=Path),
    help="Save to a .npz, .npy or .json file, or as .npy files in a folder.",
)
@click.option("--json", "as_json", is_flag=True, help="Print every value, as JSON.")
@click.option("--sequence-id", help="Default: the request is a whole sequence.")
@click.option("--start", is_flag=True, help="The first request of --sequence-id.")
@click.option("--end", is_flag=True, help="The last request of --sequence-id.")
@click.option("--timeout", type=click.FloatRange(0, min_open=True), default=120, help="Seconds.")
@server_options
def infer(model: str | None, protocol: str, save: Path | None, as_json: bool, **given: Any) -> None:
    """Send one request, and print or save the answer.

    \b
    INPUTS, in any mix; with none, all inputs are random:
      event.npz  event.json  DIR     several inputs by name (DIR holds NAME.npy)
      hits.npy                       the input of that name, or the only one
      HITS=hits.npy  'CUT=[0.5]'     one input, from a file or from JSON
      -                              a file on standard input
    """
    model = model or Project.find().default_model()
    with (
        _address(given) as address,
        Client(address.url(protocol), protocol, given["timeout"]) as client,
    ):
        signature = client.signature(model, given["model_version"])
        inputs = _inputs(given, signature)
        options = {
            "outputs": given["outputs"],
            "parameters": given["parameters"],
            "version": given["model_version"],
            **_sequence(given, signature),
        }
        numbers = itertools.count()

        def show(response: Response) -> None:
            if not (save or as_json):
                if signature.streams:
                    click.echo(f"-- response {next(numbers)}")
                click.echo(output_files.describe(response))
                for key, value in response.parameters.items():
                    click.echo(f"parameter {key} = {value!r}")

        if signature.streams:
            responses = client.stream(model, inputs, **options, on_response=show)
            click.echo(f"The stream ended after {len(responses)} response(s).", err=True)
        else:
            responses = [client.infer(model, inputs, **options)]
            show(responses[0])
    if as_json:
        click.echo(output_files.to_json(responses, signature.streams))
    if save:
        output_files.save(responses, signature.streams, save)
        click.echo(f"Saved {save}", err=True)


@main.command(context_settings=_PASS_THROUGH)
@click.argument("input_dir", type=FOLDER)
@click.argument("program_args", nargs=-1, type=click.UNPROCESSED)
@click.option("--model", help="Whose config to use. Default: the project's model.")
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
    project = project_of(**given)
    program = standalone.command(project, model, input_dir)
    command = [*shlex.split(under), *program, *program_args]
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
    """Bring config.pbtxt in line with the tensors declared in C++.

    Exits with 1 if anything is left to fix.
    """
    project = project_of(**given)
    declarations = describe(project)
    unsettled = False
    for model in models or project.models() or [project.default_model()]:
        file = project.own_config(model)
        plan = config_sync.plan(file, declaration_for(file, declarations))
        name = os.path.relpath(file.path)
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
@click.option("--library", type=_FILE, help="Check only this file, such as one built elsewhere.")
@click.argument("server_args", nargs=-1, type=click.UNPROCESSED)
def doctor(library: Path | None, server_args: Sequence[str], **given: Any) -> None:
    """Say why the backend will not load in a server."""
    raise SystemExit(int(not examine(serve_options(given, server_args), library)))


@main.command()
@click.option("-m", "--model", "models", multiple=True, help="Repeat it to compare models.")
@click.option(
    "--protocol",
    "protocols",
    type=click.Choice(PROTOCOLS, case_sensitive=False),
    multiple=True,
    default=["grpc"],
    help="Repeatable. Default: grpc.",
)
@request_options
@click.option("-c", "--concurrency", metavar="N,N", default="1,4,16", show_default=True)
@click.option("--batch-size", type=click.IntRange(min=1), default=1, help="Default: the inputs'.")
@click.option("--shared-memory", is_flag=True, help="Pass tensors in system shared memory.")
@click.option("--rounds", type=click.IntRange(min=1), default=3, show_default=True)
@click.option("--seconds", type=click.FloatRange(min=0.1), default=3, help="For each measurement.")
@click.option("--json", "as_json", is_flag=True, help="Print every round, as JSON.")
@click.option("--plot", type=_NEW_FILE, help="Draw a .png, .svg or .pdf; needs matplotlib.")
@click.option("--perf-analyzer", type=_FILE, help="Default: NVIDIA's, from a cache.")
@server_options
def bench(models: Sequence[str], protocols: Sequence[str], plot: Path | None, **given: Any) -> None:
    """Measure throughput and latency with NVIDIA's perf_analyzer.

    INPUTS are as for `dev infer`.
    """
    figure = plot and benchmarking.new_figure()
    levels = [click.IntRange(min=1)(level) for level in given["concurrency"].split(",")]
    if given["url"] and len(protocols) > 1:
        raise click.UsageError("--url is one protocol's address; give one --protocol")
    loads = []
    with _address(given) as address:
        for model, protocol in itertools.product(
            models or [Project.find().default_model()], protocols
        ):
            with Client(address.url(protocol), protocol) as client:
                load = Load(
                    model,
                    client.url,
                    protocol,
                    batch_size=given["batch_size"],
                    shared_memory="system" if given["shared_memory"] else "none",
                    parameters=given["parameters"],
                    seconds=given["seconds"],
                )
                load = benchmarking.with_request(
                    load, _inputs(given, client.signature(model)), client
                )
            loads += [replace(load, concurrency=level) for level in levels]
        results = benchmarking.run_rounds(loads, given["rounds"], given["perf_analyzer"])
    click.echo((benchmarking.to_json if given["as_json"] else benchmarking.table)(results))
    if plot:
        benchmarking.plot(results, figure, plot)


@contextlib.contextmanager
def _address(given: dict[str, Any]) -> Iterator[Address]:
    if url := given["url"]:
        yield Address(url, url)
    else:
        with serving.find_or_start(serve_options(given)) as address:
            yield address


def _inputs(given: dict[str, Any], signature: Signature) -> dict[str, Array]:
    return gather_inputs(
        given["sources"], signature, fill=given["fill"], shapes=given["shapes"], seed=given["seed"]
    )


def _sequence(given: dict[str, Any], signature: Signature) -> dict[str, Any]:
    name = given["sequence_id"]
    if name is None:
        if given["start"] or given["end"]:
            raise click.UsageError("--start and --end need --sequence-id")
        return signature.whole_sequence()
    is_number = name.isdecimal() and int(name) < 2**63 and not signature.string_ids
    identifier = int(name) if is_number else name
    return {"sequence_id": identifier, "start": given["start"], "end": given["end"]}
