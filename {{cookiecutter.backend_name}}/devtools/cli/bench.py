"""`dev bench`."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import click
from click import option

from ..bench import report, scan
from ..bench.perf_analyzer import Load
from ..bench.rounds import Result, run_rounds, with_events
from ..client import Client
from ..compare import old_model
from ..errors import say
from ..formats.data_set import DataSet
from ..formats.overlap import refuse_overlap
from ..formats.selection import Selection
from ..server.ports import Address
from .command import command, refuse_with
from .input_options import INPUTS_HELP
from .options import COUNT, FILE, FOLDER, PLOT, figure_for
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
    against: Annotated[
        Path | None,
        option("--against", type=FOLDER, help="Measure this model's folder too, first."),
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
    figure, selection = options.plot and figure_for(options.plot), options.selection()
    if options.url:
        refuse_with("--url", "instances")
        if len(options.protocols) > 1:
            raise click.UsageError("--url is one protocol's address; give one --protocol")
    results: list[Result] = []
    with contextlib.ExitStack() as servers:
        ours = servers.enter_context(options.address(scan.SERVER_ARGS if options.instances else ()))
        models = options.models or [options.project().default_model()]
        if options.against:
            theirs, name = servers.enter_context(
                old_model.served(options.against, options.hosting())
            )
            results += [
                replace(each, is_reference=True)
                for each in _cases(theirs, name, options, selection)
            ]
        for model in models:
            results += _cases(ours, model, options, selection, options.instances)
        run_rounds(results, options.rounds, options.perf_analyzer)
    click.echo((report.to_json if options.as_json else report.table)(results))
    if options.plot:
        report.plot(results, figure, options.plot)


def _cases(
    server: Address,
    model: str,
    options: BenchOptions,
    selection: Selection,
    counts: Sequence[int | None] | None = None,
) -> Iterator[Result]:
    for protocol in options.protocols:
        with options.client(server, protocol) as client:
            load = _load(client, model, options, selection)
        for count, level in itertools.product(counts or [None], options.concurrency):
            yield Result(replace(load, concurrency=level), instances=count, server=server)


def _load(client: Client, model: str, options: BenchOptions, selection: Selection) -> Load:
    load = Load(
        model,
        client.url,
        client.protocol,
        batch_size=options.batch_size or 1,
        shared_memory="system" if options.shared_memory else "none",
        parameters=options.parameters,
        seconds=options.seconds,
        tls=client.tls,
        headers=client.headers,
    )
    signature = options.signature(client, model)
    events = DataSet(selection, signature)
    refuse_overlap(options.plot, [*events.contents.paths, *filter(None, [options.against])])
    most = None if options.limit or options.events else _MOST_EVENTS
    if most and events.count > most:
        say(f"Using the first {most:,} of {events.count:,} events; --limit changes that.")
    load = with_events(load, itertools.islice(events, most), client)
    return replace(load, batch_size=options.batch_size or load.batch_size)
