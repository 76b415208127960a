"""`dev bench`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import click
from click import option

from ..bench import report
from ..bench.perf_analyzer import Load
from ..bench.rounds import run_rounds, with_request
from ..client import Client
from .options import FILE, command
from .request_options import PROTOCOL, RequestOptions

_COUNT = click.IntRange(min=1)
_NEW_FILE = click.Path(dir_okay=False, path_type=Path)


def _levels(_: click.Context, __: click.Parameter, text: str) -> list[int]:
    return [_COUNT(level) for level in text.split(",")]


@dataclass(frozen=True)
class BenchOptions(RequestOptions):
    models: Annotated[
        Sequence[str],
        option("-m", "--model", "models", multiple=True, help="Repeat it to compare models."),
    ]
    protocols: Annotated[
        Sequence[str],
        option(
            "--protocol",
            "protocols",
            type=PROTOCOL,
            multiple=True,
            default=["grpc"],
            help="Repeatable. Default: grpc.",
        ),
    ]
    concurrency: Annotated[
        Sequence[int],
        option(
            "-c",
            "--concurrency",
            metavar="N,N",
            default="1,4,16",
            show_default=True,
            callback=_levels,
        ),
    ]
    batch_size: Annotated[
        int | None, option("--batch-size", type=_COUNT, help="Default: the inputs'.")
    ]
    shared_memory: Annotated[
        bool, option("--shared-memory", is_flag=True, help="Pass tensors in system shared memory.")
    ]
    rounds: Annotated[int, option("--rounds", type=_COUNT, default=3, show_default=True)]
    seconds: Annotated[
        float,
        option(
            "--seconds", type=click.FloatRange(min=0.1), default=3, help="For each measurement."
        ),
    ]
    as_json: Annotated[
        bool, option("--json", "as_json", is_flag=True, help="Print every round, as JSON.")
    ]
    plot: Annotated[
        Path | None,
        option("--plot", type=_NEW_FILE, help="Draw a .png, .svg or .pdf; needs matplotlib."),
    ]
    perf_analyzer: Annotated[
        Path | None, option("--perf-analyzer", type=FILE, help="Default: NVIDIA's, from a cache.")
    ]


@command(BenchOptions)
def bench(options: BenchOptions) -> None:
    """Measure throughput and latency with NVIDIA's perf_analyzer.

    INPUTS are as for `dev infer`.
    """
    figure = options.plot and _figure_for(options.plot)
    if options.url and len(options.protocols) > 1:
        raise click.UsageError("--url is one protocol's address; give one --protocol")
    loads = []
    with options.address() as address:
        models = options.models or [options.project().default_model()]
        for model, protocol in itertools.product(models, options.protocols):
            with Client(address.url(protocol), protocol) as client:
                load = _load(client, model, options)
            loads += [replace(load, concurrency=level) for level in options.concurrency]
        results = run_rounds(loads, options.rounds, options.perf_analyzer)
    click.echo((report.to_json if options.as_json else report.table)(results))
    if options.plot:
        report.plot(results, figure, options.plot)


def _figure_for(path: Path) -> Any:
    """Made first, so that no measurement is lost to a plot that cannot be saved."""
    figure = report.new_figure()
    known = path.suffix[1:].lower() in figure.canvas.get_supported_filetypes()
    if not (known and path.parent.is_dir()):
        raise click.BadParameter(
            f"{path} must be a .png, .svg or .pdf in a folder that exists", param_hint="--plot"
        )
    return figure


def _load(client: Client, model: str, options: BenchOptions) -> Load:
    load = Load(
        model,
        client.url,
        client.protocol,
        batch_size=options.batch_size or 1,
        shared_memory="system" if options.shared_memory else "none",
        parameters=options.parameters_to_send(),
        seconds=options.seconds,
    )
    load = with_request(load, options.inputs(client.signature(model)), client)
    return replace(load, batch_size=options.batch_size or load.batch_size)
