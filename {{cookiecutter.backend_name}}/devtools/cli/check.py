"""`dev check`."""

import itertools
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import click
from click import option

from ..check.checking import check_model
from ..check.report import Report
from ..check.settings import CHECKS, DEFAULT_TIMEOUT, Settings
from ..client.comparison import Tolerance
from ..errors import DevError, say
from ..formats.selection import Selection
from ..project import Project
from .command import command
from .input_options import INPUTS_HELP, InputOptions
from .options import JSON, RTOL, ServerOptions, tolerance_option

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
    model: Annotated[
        str | None,
        option(
            "-m", "--model", help="Default: each of the project's, or with INPUTS its main one."
        ),
    ]
    only: Annotated[Sequence[str], _checks("--only", "Run only this check. Repeatable.")]
    skip: Annotated[Sequence[str], _checks("--skip", "Leave this check out. Repeatable.")]
    rtol: Annotated[float | None, RTOL]
    atol: Annotated[float | None, tolerance_option("--atol", "1e-5 of an output's size")]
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
    as_json: Annotated[bool, JSON]


@command(CheckOptions, more_help=_CHECKS_HELP + INPUTS_HELP)
def check(options: CheckOptions) -> None:
    """Find the bugs that only serving brings out, with no reference.

    Exits with 1 for a fault under the project's own settings, or else with 2 if a model could not
    be checked.
    """
    tolerance, selection = Tolerance(options.rtol, options.atol), options.selection()
    models = _models(options, options.built_project(), selection)
    shared = options.parameters, tolerance, options.only, options.skip, options.timeout
    statuses: list[int] = []
    for settings in [Settings(options.setup(), model, *shared) for model in models]:
        if statuses and not options.as_json:
            click.echo()
        try:
            report = _report(settings, selection)
        except DevError as error:
            if len(models) == 1:
                raise
            say(f'Error: "{settings.model}": {error}')
            statuses.append(1)
        else:
            click.echo(report.to_json() if options.as_json else report.text())
            statuses.append(report.exit_status)
    if len(models) > 1 and any(statuses):
        say(f"Failed or not checked: {', '.join(itertools.compress(models, statuses))}.")
    raise click.exceptions.Exit(1 if 1 in statuses else max(statuses))


def _models(options: CheckOptions, project: Project, selection: Selection) -> list[str]:
    if options.model:
        return [options.model]
    if not selection.is_random or selection.shapes:  # these fit one model
        return [project.default_model()]
    return project.models_with_config(options.model_config_name) or [project.default_model()]


def _report(settings: Settings, selection: Selection) -> Report:
    # So that a pipeline that hangs does not outlive this command.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return check_model(settings, selection)
    finally:
        signal.signal(signal.SIGTERM, earlier)
