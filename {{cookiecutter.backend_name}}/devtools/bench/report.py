"""Shows the medians of the rounds as a table, as JSON or as a plot."""

import importlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..errors import DevError
from .perf_analyzer import Load
from .rounds import Result

_FORMAT = 1


def table(results: Sequence[Result]) -> str:
    header = "model,protocol,batch,concurrency,requests/s,spread,ratio,p50 ms,p99 ms,in backend ms"
    rows = [header.split(",")]
    first = results[0].median.requests_per_second
    for result in results:
        load, median, (low, high) = result.load, result.median, result.extremes
        rate = median.requests_per_second
        times = median.latency_p50, median.latency_p99, median.server_compute
        rows.append(
            [
                *(load.model, _transport(load), str(load.batch_size), str(load.concurrency)),
                f"{rate:,.{0 if rate >= 100 else 2}f}",
                f"{(high - low) / rate:.0%}" if len(result.rounds) > 1 else "-",
                f"{rate / first:.2f}",
                *(f"{microseconds / 1000:.3f}" for microseconds in times),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)


def to_json(results: Sequence[Result]) -> str:
    settings = ("model", "protocol", "shared_memory", "batch_size", "concurrency")
    entries = [
        {
            **{name: getattr(result.load, name) for name in settings},
            "median": asdict(result.median),
            "rounds": [asdict(measurement) for measurement in result.rounds],
        }
        for result in results
    ]
    return json.dumps({"format": _FORMAT, "results": entries}, indent=2)


def new_figure() -> Any:
    try:
        return importlib.import_module("matplotlib.figure").Figure(layout="constrained")
    except ImportError:
        raise DevError(
            "--plot needs matplotlib: `uv run --with matplotlib dev bench ...`, or install it"
        ) from None


def plot(results: Sequence[Result], figure: Any, path: Path) -> None:
    axes = figure.subplots()
    lines: dict[str, list[Result]] = {}
    for result in sorted(results, key=lambda result: result.load.concurrency):
        lines.setdefault(f"{result.load.model}, {_transport(result.load)}", []).append(result)
    for label, points in lines.items():
        concurrencies = [point.load.concurrency for point in points]
        rates = [point.median.requests_per_second for point in points]
        axes.plot(concurrencies, rates, marker="o", label=label)
        axes.fill_between(
            concurrencies, *zip(*(p.extremes for p in points), strict=True), alpha=0.2
        )
    axes.set(xlabel="requests in flight", ylabel="requests a second (median and range)")
    axes.set_xticks(sorted({result.load.concurrency for result in results}))
    axes.set_ylim(bottom=0)
    axes.legend()
    figure.savefig(path)


def _transport(load: Load) -> str:
    return load.protocol if load.shared_memory == "none" else f"{load.protocol}+shm"
