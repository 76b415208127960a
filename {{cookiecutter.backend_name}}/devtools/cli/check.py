"""`dev check`."""

import signal
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import click
from click import option

from ..check.checking import check_model
from ..check.settings import CHECKS, DEFAULT_TIMEOUT, Settings
from ..client.comparison import Tolerance
from .command import command
from .input_options import INPUTS_HELP, InputOptions
from .options import ServerOptions

_MARGIN = click.FloatRange(min=0)
_CHECKS_HELP = """
\b
The checks find:
  repeats    an answer that changes when its event is sent again
  order      state that one event leaves for the next
  instances  answers that change when instances share a process
  joining    answers that change when requests share a call
  edges      a crash or a hang on empty, large, NaN or extreme inputs
  memory     what ASan and UBSan report
  growth     memory that grows with the number of events
"""


def _checks(flag: str, help: str) -> Any:
    return option(flag, metavar="CHECK", type=click.Choice(CHECKS), multiple=True, help=help)


@dataclass(frozen=True)
class CheckOptions(InputOptions, ServerOptions):
    model: Annotated[str | None, option("-m", "--model", help="Default: the project's.")]
    only: Annotated[Sequence[str], _checks("--only", "Run only this check. Repeatable.")]
    skip: Annotated[Sequence[str], _checks("--skip", "Leave this check out. Repeatable.")]
    rtol: Annotated[
        float | None,
        option("--rtol", type=_MARGIN, help="Default: 1e-5, or two steps of FP16 and BF16."),
    ]
    atol: Annotated[
        float | None, option("--atol", type=_MARGIN, help="Default: 1e-5 of an output's size.")
    ]
    timeout: Annotated[
        float,
        option(
            "--timeout",
            type=click.FloatRange(0, min_open=True),
            default=DEFAULT_TIMEOUT,
            show_default=True,
            help="Seconds, after which an event counts as a hang.",
        ),
    ]
    as_json: Annotated[bool, option("--json", "as_json", is_flag=True, help="Report as JSON.")]


@command(CheckOptions, more_help=_CHECKS_HELP + INPUTS_HELP)
def check(options: CheckOptions) -> None:
    """Find the bugs that only serving brings out, with no reference.

    Exits with 1 for a fault under the project's own settings, and with 2 if nothing was checked.
    """
    tolerance, selection = Tolerance(options.rtol, options.atol), options.selection()
    project = options.built_project()
    model, setup = options.model or project.default_model(), options.setup()
    settings = Settings(
        setup, model, options.parameters, tolerance, options.only, options.skip, options.timeout
    )
    # So that a pipeline that hangs does not outlive this command.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        report = check_model(settings, selection)
    finally:
        signal.signal(signal.SIGTERM, earlier)
    click.echo(report.to_json() if options.as_json else report.text())
    raise click.exceptions.Exit(report.exit_status)
