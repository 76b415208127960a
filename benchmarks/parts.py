"""The parts of the benchmark: what each needs, builds and measures."""

import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from devtools.server import Server

from . import clients, example_models, models, report, throughput
from .allocators import measure_allocators
from .build_times import measure_build
from .data_set import measure_data_set
from .fan_out import measure_fan_out
from .machine import HAS_GPU
from .plot import plot
from .restart import measure_restarts
from .scaling import measure_scaling
from .throughput import (
    CALL,
    ISOLATED_LARGE,
    ISOLATED_SENT,
    ISOLATED_SMALL,
    LARGE,
    MB,
    QUEUED,
    RECORDING,
    RELAY,
    SMALL,
    Case,
    Rates,
)


@dataclass(frozen=True)
class Part:
    rounds: int
    """For each of --rounds. A target that turns on a few percent takes many short ones."""
    builds: Sequence[Callable[[Path, Path], None]] = ()
    """These add its models to the repository."""
    by_default: bool = True
    repository: str = "model_repository"


_ECHO = models.add_echo_models
PARTS = {
    "targets": Part(40, [_ECHO]),
    "sizes": Part(2, [_ECHO]),
    "isolation": Part(10, [_ECHO, models.add_isolation_models]),
    "restart": Part(20, [_ECHO, models.add_isolation_models]),
    "recording": Part(20, [_ECHO, models.add_isolation_models, models.add_recording_models]),
    "calls": Part(10, [_ECHO, models.add_call_models]),
    "allocators": Part(3, [_ECHO]),
    "jets": Part(2, [example_models.add_jet_models]),
    "boxes": Part(2, [example_models.add_box_models]),
    # Apart, or every server would preload the C++ runtime that conda's ONNX Runtime needs.
    "onnx": Part(2, [example_models.add_onnx_models], repository="onnx_repository"),
    "gpu": Part(4, [models.add_gpu_models]),
    "events": Part(2, [_ECHO]),
    "build": Part(2),
    "clients": Part(4, [_ECHO, clients.add_load_generator]),
    # Their many cases take hours to resolve.
    "sweep": Part(1, [_ECHO], by_default=False),
    "scaling": Part(1, [_ECHO], by_default=False),
}
# The fewest rounds that give an interval.
_FAN_OUTS = 6


def why_skipped(part: str) -> str | None:
    if part == "gpu" and not HAS_GPU:
        return "this machine has no NVIDIA GPU"
    if part == "onnx" and not os.environ.get("ONNXRUNTIME_PREFIX"):
        return "ONNXRUNTIME_PREFIX does not name where onnxruntime-cpp is installed"
    if part == "clients" and not shutil.which("grpc_cpp_plugin"):
        return "gRPC for C++ is not installed"
    return None


@dataclass(frozen=True)
class Run:
    """Each part is a method, which returns its results and their tables."""

    folder: Path
    repository: Path
    rounds: int
    seconds: float

    def targets(self) -> tuple[Sequence[Any], str]:
        results = self._rates([SMALL, LARGE], self.seconds / 2)
        return results, f"{report.rates_table(results)}\n{report.targets_table(results)}"

    def sizes(self) -> tuple[Sequence[Any], str]:
        cases = [replace(LARGE, payload=size * MB) for size in (1, 2, 4, 8, 40)]
        results = self._rates(cases, self.seconds / 2)
        return results, report.rates_table(results)

    def sweep(self) -> tuple[Sequence[Any], str]:
        results = self._rates(throughput.echo_cases(), self.seconds)
        plot(results, self.folder / "sweep.png")
        groups = [[r for r in results if r.case.job == job] for job in ("echo", "batched")]
        return results, "\n".join(map(report.rates_table, groups))

    def calls(self) -> tuple[Sequence[Any], str]:
        results = self._rates([CALL], self.seconds / 2)
        with Server(self.repository, args=models.serve_only([models.FAN_OUT, models.SLOW])) as on:
            rounds = min(self.rounds, _FAN_OUTS)
            runs = [measure_fan_out(on, 10_000, 2 * self.seconds) for _ in range(rounds)]
        tables = (
            report.rates_table(results, "ensemble"),
            report.targets_table(results, "infer", report.CALL_TARGETS),
            report.fan_out_table(runs),
        )
        return [*results, *runs], "\n".join(tables)

    def allocators(self) -> tuple[Sequence[Any], str]:
        results = measure_allocators(self.repository, self.rounds, self.seconds)
        return results, report.allocators_table(results)

    def jets(self) -> tuple[Sequence[Any], str]:
        return self._real_work(throughput.jet_cases())

    def boxes(self) -> tuple[Sequence[Any], str]:
        return self._real_work(throughput.box_cases())

    def onnx(self) -> tuple[Sequence[Any], str]:
        return self._real_work(throughput.onnx_cases())

    def gpu(self) -> tuple[Sequence[Any], str]:
        results = self._rates(throughput.gpu_cases(), self.seconds)
        return results, report.rates_table(results)

    def build(self) -> tuple[Sequence[Any], str]:
        times = [measure_build(self.folder / "new_project") for _ in range(self.rounds)]
        return times, report.build_table(times)

    def scaling(self) -> tuple[Sequence[Any], str]:
        points = measure_scaling(
            self.repository, [4 * MB, 40 * MB, 100 * MB, 400 * MB], self.rounds
        )
        return points, report.scaling_table(points)

    def isolation(self) -> tuple[Sequence[Any], str]:
        cases = [ISOLATED_SMALL, ISOLATED_SENT, ISOLATED_LARGE, QUEUED, RELAY]
        results = self._rates(cases, self.seconds / 2, also=[models.model_name("echo", "ours")])
        targets = report.targets_table(results, "worker", report.WORKER_TARGETS)
        return results, f"{report.rates_table(results)}\nThe worker's rate:\n\n{targets}"

    def recording(self) -> tuple[Sequence[Any], str]:
        results = self._rates([RECORDING], self.seconds / 2)
        return results, report.targets_table(results, "recording", [(RECORDING, "ours", 0.98)])

    def restart(self) -> tuple[Sequence[Any], str]:
        with Server(self.repository, args=models.serve_only([models.FRAGILE])) as server:
            restarts = measure_restarts(server, self.rounds)
        return restarts, report.restart_table(restarts)

    def events(self) -> tuple[Sequence[Any], str]:
        served = models.serve_only([models.model_name("echo", "ours")])
        with Server(self.repository, args=served) as server:
            rounds, events = self.rounds, int(10_000 * self.seconds)
            runs = measure_data_set(server, self.folder / "events", rounds, events, (1000, 100_000))
        return runs, report.data_set_tables(runs)

    def clients(self) -> tuple[Sequence[Any], str]:
        served = models.serve_only([models.model_name("echo", "ours")])
        with Server(self.repository, args=served) as server:
            results = clients.measure_clients(server, self.folder, self.rounds, self.seconds)
        seconds = clients.measure_client_build(self.folder)
        table = report.clients_table(results, clients.TARGETS)
        return results, f"{table}\nA client alone builds from nothing in {seconds:.0f} s.\n"

    def _real_work(self, cases: Sequence[Case]) -> tuple[Sequence[Any], str]:
        results = self._rates([replace(c, with_worker=True) for c in cases], 2 * self.seconds)
        return results, report.rates_table(results, "python")

    def _rates(
        self, cases: Sequence[Case], seconds: float, also: Sequence[str] = ()
    ) -> list[Rates]:
        names = {models.model_name(case.job, peer) for case in cases for peer in case.peers}
        with Server(self.repository, args=models.serve_only([*names, *also])) as server:
            throughput.check_answers(server, cases)
            return throughput.measure_rates(server, cases, self.rounds, seconds)
