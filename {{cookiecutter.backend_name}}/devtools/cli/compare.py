"""`dev compare`."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import click
from click import option

from ..client.comparison import Tolerance
from ..compare import report, sides
from ..compare.tally import Tally
from ..errors import say
from .command import command, same_line
from .infer import infer
from .input_options import INPUTS_HELP
from .options import PLOT, figure_for
from .progress import INTERRUPTED, Progress
from .request_options import SendOptions

_MARGIN = click.FloatRange(min=0)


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
    rtol: Annotated[
        float | None,
        option("--rtol", type=_MARGIN, help="Default: 1e-5, or two steps of FP16 and BF16."),
    ]
    atol: Annotated[
        float, option("--atol", type=_MARGIN, default=Tolerance.atol, show_default=True)
    ]
    same_errors: Annotated[
        bool, option("--same-errors", is_flag=True, help="Errors must have the same text, too.")
    ]
    as_json: Annotated[bool, option("--json", "as_json", is_flag=True, help="Report as JSON.")]
    plot: Annotated[Path | None, PLOT]

    def reference(self) -> sides.Reference | None:
        if self.against is None:
            if self.against_model:
                raise click.UsageError("--against-model needs --against")
            return None
        tls = self.tls_for(self.against)
        return sides.Reference(self.against, self.against_model, tls, self.hosting())


@command(CompareOptions, more_help=INPUTS_HELP)
def compare(options: CompareOptions) -> None:
    """Check that this backend answers many events as a reference does.

    Exits with 1 if any event differs, or if nothing was compared.
    """
    figure = options.plot and figure_for(options.plot)
    reference = options.reference()
    tally = Tally(Tolerance(options.rtol, options.atol, options.same_errors or not reference))
    with options.sender(reference.place if reference and reference.is_server else "") as ours:
        events = sides.data_set(
            options.selection(ours.signature, options.one_sequence), ours, tally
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
    replay = _replay(tally, options)
    if options.as_json:
        click.echo(report.to_json(tally, replay))
        say(" ".join([*tally.remarks, report.verdict(tally)]))
    else:
        click.echo(report.text(tally, None if events.single else replay))
    if options.plot:
        report.plot(tally, figure, options.plot)
    if not tally.passed:
        raise click.exceptions.Exit(1 if tally.complete else INTERRUPTED)


def _replay(tally: Tally, options: CompareOptions) -> str | None:
    """A step of a sequence means nothing without those before it."""
    if not tally.worst or options.one_sequence:
        return None
    dropped = "events", "limit", "concurrency", "as_json", "plot"
    return same_line(
        compare if options.against else infer, dropped, "--event", tally.worst[0].event
    )
