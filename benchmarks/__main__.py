"""The command behind `nox -s bench`."""

import json
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click

from devtools.errors import DevError

from . import models
from .echo_call import WrongAnswerError
from .parts import PARTS, Run, why_skipped

_FORMAT = 1


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "-o", "--output-dir", type=Path, default="build/bench", help="For builds and results."
)
@click.option(
    "--rounds",
    type=click.IntRange(1),
    default=5,
    help="Each part has a multiple of this: "
    + ", ".join(f"{name} {part.rounds}" for name, part in PARTS.items()),
)
@click.option("--seconds", type=click.FloatRange(0.1), default=1.0, help="For each measurement.")
@click.option("--no-build", is_flag=True, help="Use the last run's builds.")
def main(
    parts: Sequence[str], output_dir: Path, rounds: int, seconds: float, no_build: bool
) -> None:
    """Measure the given parts, or all but sweep and scaling.

    Each leaves PART.md and PART.json in the output folder.
    """
    parts = parts or [name for name, part in PARTS.items() if part.by_default]
    for part in filter(why_skipped, parts):
        click.echo(f"The part {part} is skipped: {why_skipped(part)}.", err=True)
    parts = [part for part in parts if not why_skipped(part)]
    if "usual" not in models.echo_peers():
        click.echo("TRITON_UTILS_PREFIX is not set, so the usual style is left out.", err=True)
    machine = _machine()
    folder = output_dir.absolute()
    runs = {
        part: Run(folder, folder / PARTS[part].repository, rounds * PARTS[part].rounds, seconds)
        for part in parts
    }
    try:
        if not no_build:
            builds = {add: run for part, run in runs.items() for add in PARTS[part].builds}
            for add, run in builds.items():
                add(run.repository, folder)
        for part, run in runs.items():
            results, tables = getattr(run, part)()
            record = {"format": _FORMAT, "machine": machine, "results": [*map(asdict, results)]}
            (folder / f"{part}.json").write_text(json.dumps(record, indent=2))
            (folder / f"{part}.md").write_text(tables)
            click.echo(f"## {part}\n\n{machine}\n\n{tables}")
    except (DevError, FileNotFoundError, WrongAnswerError) as error:
        sys.exit(f"error: {error}")


def _machine() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {names[0] if names else os.uname().machine}"


if __name__ == "__main__":
    main()
