"""The `dev` commands that send requests."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from . import bench as benchmarking
from . import output_files, serving
from .cli_options import FILE, refuse_with, request_options, serve_options, server_options
from .client import PROTOCOLS, Client, Parameter, Response
from .input_files import gather_inputs
from .perf_analyzer import Load
from .project import Project
from .request_dump import read_dump
from .running import Address
from .tensors import Array, Signature

_NEW_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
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
    with (
        _address(given) as address,
        Client(address.url(protocol), protocol, given["timeout"]) as client,
    ):
        model = model or _default_model(given)
        signature = client.signature(model, given["model_version"])
        inputs = _inputs(given, signature)
        options = {
            "outputs": given["outputs"],
            "parameters": _parameters(given),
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
        others = output_files.save(responses, signature.streams, save)
        click.echo(f"Saved {save}", err=True)
        if others:
            click.echo(f"Not from this run, and left in {save}: {', '.join(others)}", err=True)


@click.command()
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
@click.option("--batch-size", type=click.IntRange(min=1), help="Default: the inputs'.")
@click.option("--shared-memory", is_flag=True, help="Pass tensors in system shared memory.")
@click.option("--rounds", type=click.IntRange(min=1), default=3, show_default=True)
@click.option("--seconds", type=click.FloatRange(min=0.1), default=3, help="For each measurement.")
@click.option("--json", "as_json", is_flag=True, help="Print every round, as JSON.")
@click.option("--plot", type=_NEW_FILE, help="Draw a .png, .svg or .pdf; needs matplotlib.")
@click.option("--perf-analyzer", type=FILE, help="Default: NVIDIA's, from a cache.")
@server_options
def bench(models: Sequence[str], protocols: Sequence[str], plot: Path | None, **given: Any) -> None:
    """Measure throughput and latency with NVIDIA's perf_analyzer.

    INPUTS are as for `dev infer`.
    """
    figure: Any = plot and benchmarking.new_figure()
    if plot and not (
        plot.suffix[1:].lower() in figure.canvas.get_supported_filetypes() and plot.parent.is_dir()
    ):
        raise click.BadParameter(
            f"{plot} must be a .png, .svg or .pdf in a folder that exists", param_hint="--plot"
        )
    levels = [click.IntRange(min=1)(level) for level in given["concurrency"].split(",")]
    if given["url"] and len(protocols) > 1:
        raise click.UsageError("--url is one protocol's address; give one --protocol")
    loads = []
    with _address(given) as address:
        for model, protocol in itertools.product(models or [_default_model(given)], protocols):
            with Client(address.url(protocol), protocol) as client:
                load = Load(
                    model,
                    client.url,
                    protocol,
                    batch_size=given["batch_size"] or 1,
                    shared_memory="system" if given["shared_memory"] else "none",
                    parameters=_parameters(given),
                    seconds=given["seconds"],
                )
                load = benchmarking.with_request(
                    load, _inputs(given, client.signature(model)), client
                )
            size = given["batch_size"] or load.batch_size
            loads += [replace(load, concurrency=level, batch_size=size) for level in levels]
        results = benchmarking.run_rounds(loads, given["rounds"], given["perf_analyzer"])
    click.echo((benchmarking.to_json if given["as_json"] else benchmarking.table)(results))
    if plot:
        benchmarking.plot(results, figure, plot)


@contextlib.contextmanager
def _address(given: dict[str, Any]) -> Iterator[Address]:
    if (url := given["url"]) is not None:
        refuse_with("--url", "server", "repositories", "build_dir", "model_config_name")
        yield Address(url, url)
    else:
        with serving.find_or_start(serve_options(given)) as address:
            yield address


def _default_model(given: dict[str, Any]) -> str:
    return Project.find(build_dir=given["build_dir"]).default_model()


def _inputs(given: dict[str, Any], signature: Signature) -> dict[str, Array]:
    return gather_inputs(
        given["sources"], signature, fill=given["fill"], shapes=given["shapes"], seed=given["seed"]
    )


def _parameters(given: dict[str, Any]) -> dict[str, Parameter]:
    """A dump fails again only if it is sent with the parameters that it came with."""
    paths = [Path(source) for source in given["sources"] if os.path.lexists(source)]
    saved = [item for dump in map(read_dump, paths) if dump for item in dump.parameters.items()]
    return dict(saved, **given["parameters"])


def _sequence(given: dict[str, Any], signature: Signature) -> dict[str, Any]:
    name = given["sequence_id"]
    if name is None:
        if given["start"] or given["end"]:
            raise click.UsageError("--start and --end need --sequence-id")
        return signature.whole_sequence()
    is_number = name.isdecimal() and int(name) < 2**63 and not signature.string_ids
    identifier = int(name) if is_number else name
    return {"sequence_id": identifier, "start": given["start"], "end": given["end"]}
