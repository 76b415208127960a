"""`dev bench`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import click
from click import option

from ..bench import report, scan
from ..bench.perf_analyzer import Load
from ..bench.rounds import Result, run_rounds, with_events
from ..client import Client
from ..errors import say
from ..formats.data_set import DataSet
from .input_options import INPUTS_HELP
from .options import COUNT, FILE, PLOT, command, figure_for, refuse_with
from .request_options import PROTOCOL, RequestOptions

# perf_analyzer holds them all in memory.
_MOST_EVENTS = 1000


def _levels(_: click.Context, __: click.Parameter, text: str | None) -> list[int] | None:
    return None if text is None else [COUNT(level) for level in text.split(",")]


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
    instances: Annotated[
        Sequence[int] | None,
        option("--instances", metavar="N,N", callback=_levels, help="Default: as the config says."),
    ]
    batch_size: Annotated[
        int | None, option("--batch-size", type=COUNT, help="Default: the inputs'.")
    ]
    shared_memory: Annotated[
        bool, option("--shared-memory", is_flag=True, help="Pass tensors in system shared memory.")
    ]
    rounds: Annotated[int, option("--rounds", type=COUNT, default=3, show_default=True)]
    seconds: Annotated[
        float,
        option(
            "--seconds", type=click.FloatRange(min=0.1), default=3, help="For each measurement."
        ),
    ]
    as_json: Annotated[
        bool, option("--json", "as_json", is_flag=True, help="Print every round, as JSON.")
    ]
    plot: Annotated[Path | None, PLOT]
    perf_analyzer: Annotated[
        Path | None, option("--perf-analyzer", type=FILE, help="Default: NVIDIA's, from a cache.")
    ]


@command(BenchOptions, more_help=INPUTS_HELP)
def bench(options: BenchOptions) -> None:
    """Measure throughput and latency with NVIDIA's perf_analyzer."""
    figure = options.plot and figure_for(options.plot)
    if options.url:
        refuse_with("--url", "instances")
        if len(options.protocols) > 1:
            raise click.UsageError("--url is one protocol's address; give one --protocol")
    results = []
    with options.address(scan.SERVER_ARGS if options.instances else ()) as address:
        models = options.models or [options.project().default_model()]
        for model, protocol in itertools.product(models, options.protocols):
            with options.client(address, protocol) as client:
                load = _load(client, model, options)
            results += [
                Result(replace(load, concurrency=level), instances=count or None)
                for count in options.instances or [0]
                for level in options.concurrency
            ]
        run_rounds(results, options.rounds, address, options.perf_analyzer)
    click.echo((report.to_json if options.as_json else report.table)(results))
    if options.plot:
        report.plot(results, figure, options.plot)


def _load(client: Client, model: str, options: BenchOptions) -> Load:
    load = Load(
        model,
        client.url,
        client.protocol,
        batch_size=options.batch_size or 1,
        shared_memory="system" if options.shared_memory else "none",
        parameters=options.parameters,
        seconds=options.seconds,
        tls=client.tls,
    )
    signature = options.signature(client, model)
    events = DataSet(options.selection(signature), signature)
    count = options.limit or _MOST_EVENTS
    if events.count > count:
        say(f"Using the first {count:,} of {events.count:,} events; --limit changes that.")
    load = with_events(load, itertools.islice(events, count), client)
    return replace(load, batch_size=options.batch_size or load.batch_size)
