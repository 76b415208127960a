"""The command behind `nox -s bench`."""

import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import click

from devtools.cmake.building import BuildError
from devtools.errors import DevError
from devtools.server import Server
from examples.generate import EXAMPLES

from . import models, report, throughput
from .data_set import measure_data_set
from .echo_call import WrongAnswerError
from .instructions import count_instructions
from .plot import plot
from .restart import measure_restarts
from .scaling import measure_scaling
from .throughput import ISOLATED_LARGE, ISOLATED_SMALL, LARGE, MB, SMALL, Case, Rates

_FORMAT = 1
_PARTS = ("targets", "sweep", "jets", "scaling", "instructions", "isolation", "restart", "events")
# The targets turn on a few percent, which takes many short rounds to resolve.
_TARGET_ROUNDS_FACTOR = 40
_ISOLATION_ROUNDS_FACTOR = 10
_EVENTS_ROUNDS_FACTOR = 2
_RESTARTS_IN_A_ROUND = 20


@dataclass(frozen=True)
class _Run:
    """Each part is a method, which returns its results and their tables."""

    folder: Path
    rounds: int
    seconds: float

    @property
    def repository(self) -> Path:
        return self.folder / "model_repository"

    def build(self, parts: Sequence[str]) -> None:
        models.add_echo_models(self.repository, self.folder)
        if {"isolation", "restart"} & set(parts):
            models.add_isolation_models(self.repository, self.folder)
        if "jets" in parts:
            built = models.build_project(EXAMPLES / "jets", self.folder)
            models.add_jet_models(self.repository, built / "libtriton_jets.so")

    def targets(self) -> tuple[Sequence[Any], str]:
        rounds = self.rounds * _TARGET_ROUNDS_FACTOR
        results = self._rates([SMALL, LARGE], rounds, self.seconds / 2)
        return results, f"{report.rates_table(results)}\n{report.targets_table(results)}"

    def sweep(self) -> tuple[Sequence[Any], str]:
        results = self._rates(throughput.echo_cases(), self.rounds, self.seconds)
        plot(results, self.folder / "sweep.png")
        groups = [[r for r in results if r.case.job == job] for job in ("echo", "batched")]
        return results, "\n".join(map(report.rates_table, groups))

    def jets(self) -> tuple[Sequence[Any], str]:
        results = self._rates(throughput.jet_cases(), self.rounds, 2 * self.seconds)
        return results, report.rates_table(results)

    def scaling(self) -> tuple[Sequence[Any], str]:
        points = measure_scaling(
            self.repository, [4 * MB, 40 * MB, 100 * MB, 400 * MB], self.rounds
        )
        return points, report.scaling_table(points)

    def instructions(self) -> tuple[Sequence[Any], str]:
        peers = [peer for peer in models.echo_peers() if peer != "python"]
        cases = [(int(case.payload), case.transport) for case in (SMALL, LARGE)]
        counts = count_instructions(self.repository, peers, cases, self.folder / "profiles", 500)
        return counts, report.instructions_table(counts)

    def isolation(self) -> tuple[Sequence[Any], str]:
        rounds = self.rounds * _ISOLATION_ROUNDS_FACTOR
        results = self._rates([ISOLATED_SMALL, ISOLATED_LARGE], rounds, self.seconds / 2)
        targets = report.targets_table(results, "worker", report.WORKER_TARGETS)
        return results, f"{report.rates_table(results)}\nThe worker's rate:\n\n{targets}"

    def restart(self) -> tuple[Sequence[Any], str]:
        with Server(self.repository, args=models.serve_only([models.FRAGILE])) as server:
            restarts = measure_restarts(server, self.rounds * _RESTARTS_IN_A_ROUND)
        return restarts, report.restart_table(restarts)

    def events(self) -> tuple[Sequence[Any], str]:
        served = models.serve_only([models.model_name("echo", "ours")])
        with Server(self.repository, args=served) as server:
            rounds, events = self.rounds * _EVENTS_ROUNDS_FACTOR, int(10_000 * self.seconds)
            runs = measure_data_set(server, self.folder / "events", rounds, events, (1000, 100_000))
        return runs, report.data_set_tables(runs)

    def _rates(self, cases: Sequence[Case], rounds: int, seconds: float) -> list[Rates]:
        names = {models.model_name(case.job, peer) for case in cases for peer in case.peers}
        with Server(self.repository, args=models.serve_only(names)) as server:
            throughput.check_answers(server, cases)
            return throughput.measure_rates(server, cases, rounds, seconds)


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option(
    "-o", "--output-dir", type=Path, default="build/bench", help="For builds and results."
)
@click.option(
    "--rounds",
    type=click.IntRange(1),
    default=5,
    help=f"The targets get {_TARGET_ROUNDS_FACTOR} times as many and isolation "
    f"{_ISOLATION_ROUNDS_FACTOR} times, half as long. Each has {_RESTARTS_IN_A_ROUND} restarts.",
)
@click.option("--seconds", type=click.FloatRange(0.1), default=1.0, help="For each measurement.")
@click.option("--no-build", is_flag=True, help="Use the last run's builds.")
def main(
    parts: Sequence[str], output_dir: Path, rounds: int, seconds: float, no_build: bool
) -> None:
    """Measure the given parts, or all. Each leaves PART.md and PART.json in the output folder."""
    parts = parts or _PARTS
    if "instructions" in parts and not shutil.which("valgrind"):
        sys.exit("error: counting instructions needs valgrind; install it, or name the other parts")
    if "usual" not in models.echo_peers():
        click.echo("TRITON_UTILS_PREFIX is not set, so the usual style is left out.", err=True)
    machine = _machine()
    run = _Run(output_dir.absolute(), rounds, seconds)
    try:
        if not no_build:
            run.build(parts)
        for part in parts:
            results, tables = getattr(run, part)()
            record = {"format": _FORMAT, "machine": machine, "results": [*map(asdict, results)]}
            (run.folder / f"{part}.json").write_text(json.dumps(record, indent=2))
            (run.folder / f"{part}.md").write_text(tables)
            click.echo(f"## {part}\n\n{machine}\n\n{tables}")
    except (BuildError, DevError, FileNotFoundError, WrongAnswerError) as error:
        sys.exit(f"error: {error}")


def _machine() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {names[0] if names else os.uname().machine}"


if __name__ == "__main__":
    main()
