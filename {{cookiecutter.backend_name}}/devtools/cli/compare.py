"""`dev compare`."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import click
from click import option
from tritonclient.utils import InferenceServerException

from ..client.comparison import Tolerance
from ..compare import report, sides
from ..compare.tally import Tally
from ..errors import DevError, say
from ..formats.overlap import refuse_overlap
from .command import command, same_line
from .input_options import INPUTS_HELP, column_lists
from .options import JSON, PLOT, RTOL, figure_for, repeatable, tolerance_option
from .progress import INTERRUPTED, Progress
from .request_options import SendOptions


@dataclass(frozen=True)
class CompareOptions(SendOptions):
    against: Annotated[
        str | None,
        option(
            "--against",
            metavar="REFERENCE",
            help="A model's folder, HOST:PORT, or saved results. Default: each event sent alone.",
        ),
    ]
    against_model: Annotated[
        str | None, option("--against-model", metavar="NAME", help="In that server. Default: ours.")
    ]
    against_columns: Annotated[
        Mapping[str, Sequence[str]],
        repeatable(
            "--against-column",
            "against_columns",
            form="NAME=A,B",
            parse=column_lists,
            help="Make that output of these columns of the reference.",
        ),
    ]
    rtol: Annotated[float | None, RTOL]
    atol: Annotated[
        float | None, tolerance_option("--atol", "1e-6, and less for outputs under 0.1")
    ]
    allow_failures: Annotated[
        int,
        option(
            "--allow-failures",
            metavar="N",
            type=click.IntRange(min=0),
            default=0,
            help="So many events may be refused by both sides.",
        ),
    ]
    same_errors: Annotated[
        bool, option("--same-errors", is_flag=True, help="Errors must have the same text, too.")
    ]
    as_json: Annotated[bool, JSON]
    plot: Annotated[Path | None, PLOT]

    def reference(self) -> sides.Reference | None:
        if self.against is None:
            if self.against_model or self.against_columns:
                raise click.UsageError("--against-model and --against-column need --against")
            return None
        tls, headers = self.tls_for(self.against), self.all_headers()
        return sides.Reference(
            self.against, self.against_model, tls, self.hosting(), self.against_columns, headers
        )


@command(CompareOptions, more_help=INPUTS_HELP)
def compare(options: CompareOptions) -> None:
    """Check that this backend answers many events as a reference does.

    Exits with 0 only if every event that either side has was answered by both, and agrees.
    """
    figure = options.plot and figure_for(options.plot)
    tally, single = _compared(options)
    replay = _replay(tally, options, single)
    if options.as_json:
        click.echo(report.to_json(tally, replay))
        say(" ".join([*report.remarks(tally), report.verdict(tally)]))
    else:
        click.echo(report.text(tally, None if single else replay))
    if options.plot:
        report.plot(tally, figure, options.plot)
    if not tally.passed:
        raise click.exceptions.Exit(1 if tally.complete else INTERRUPTED)


def _compared(options: CompareOptions) -> tuple[Tally, bool]:
    """With whether a single event was asked for."""
    reference, selection = options.reference(), options.selection()
    tolerance = Tolerance(options.rtol, options.atol, options.same_errors or not reference)
    with options.sender(reference.place if reference and reference.is_server else "") as ours:
        tally = Tally(ours.signature, tolerance, options.allow_failures, bool(options.outputs))
        events = sides.data_set(selection, ours, tally)
        refuse_overlap(
            options.plot, [*events.contents.paths, *([reference.path] if reference else [])]
        )
        with (
            contextlib.closing(sides.pairs(ours, reference, events, tally)) as pairs,
            Progress(events.count) as progress,
        ):
            for event, got, expected in progress.over(pairs):
                tally.add(event, got, expected)
                if event.problem:
                    progress.tell(f"Event {event.name} cannot be read: {event.problem}")
    tally.complete = not progress.interrupted
    return tally, events.single


def _replay(tally: Tally, options: CompareOptions, single: bool) -> str | None:
    """A command that has been seen to show the worst event's difference."""
    if not (tally.worst and tally.complete and options.against) or options.reads_a_pipe:
        return None
    event = tally.worst[0].event
    # The end of the one sequence is where the limit puts it.
    limit = options.limit if options.one_sequence else None
    if not single:
        say(f"Trying event {event} by itself.")
        try:
            again, _ = _compared(replace(options, events=[event], limit=limit, no_build=True))
        except (DevError, InferenceServerException) as error:
            say(f"That failed: {error}")
            return None
        if not again.differing:
            if again.complete:
                tally.remarks["replay"] = (
                    f"Event {event} does not show that difference when it is sent by itself: an "
                    "answer depends on the other events, or on chance."
                )
            return None
    return same_line({"events", "as_json", "plot", *["limit"] * (not limit)}, "--event", event)
