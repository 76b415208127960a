"""Shows the medians of the rounds as a table, as JSON or as a plot."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..tables import aligned
from .perf_analyzer import Load
from .rounds import Result

_FORMAT = 1


def table(results: Sequence[Result]) -> str:
    header = "model,protocol,batch,concurrency,requests/s,spread,ratio,p50 ms,p99 ms,in backend ms"
    stages = _stages(results)
    scans = any(result.instances for result in results)
    streams = any(result.median.first_response_p50 for result in results)
    header += ",first p50 ms,first p99 ms" * streams
    rows = [[*header.split(","), *(f"{s} {unit}" for s in stages for unit in ("ms", "p99 ms"))]]
    first = results[0].median.requests_per_second
    for result in results:
        load, median, (low, high) = result.load, result.median, result.extremes
        rate = median.requests_per_second
        times = [median.latency_p50, median.latency_p99, median.server_compute]
        times += [median.first_response_p50, median.first_response_p99] * streams
        times += [each.get(s, 0) for s in stages for each in (result.stages, result.stage_p99s)]
        rows.append(
            [
                *(result.name, _transport(load), str(load.batch_size), str(load.concurrency)),
                f"{rate:,.{0 if rate >= 100 else 2}f}",
                f"{(high - low) / rate:.0%}" if len(result.rounds) > 1 else "-",
                f"{rate / first:.2f}",
                *(f"{us / 1000:.3f}" if us else "-" for us in times),
            ]
        )
    if scans:
        for row, count in zip(rows, ["instances", *(r.instances for r in results)], strict=True):
            row.insert(1, str(count or "-"))
    return aligned(rows)


def to_json(results: Sequence[Result]) -> str:
    settings = ("model", "protocol", "shared_memory", "batch_size", "concurrency")
    entries = [
        {
            **{name: getattr(result.load, name) for name in settings},
            "reference": result.is_reference,
            "instances": result.instances,
            "stages": result.stages,
            "stages_p99": result.stage_p99s,
            "median": asdict(result.median),
            "rounds": [asdict(measurement) for measurement in result.rounds],
        }
        for result in results
    ]
    return json.dumps({"format": _FORMAT, "results": entries}, indent=2)


def plot(results: Sequence[Result], figure: Any, path: Path) -> None:
    """The rate by concurrency and against latency, and the stage timers if there are any."""
    stages = _stages(results)
    by_concurrency, by_latency, *more = figure.subplots(1, 3 if stages else 2)
    figure.set_size_inches(4.6 * (2 + len(more)), 4.4)
    lines: dict[str, list[Result]] = {}
    for result in sorted(results, key=lambda result: result.load.concurrency):
        lines.setdefault(_label(result), []).append(result)
    for label, points in lines.items():
        concurrencies = [point.load.concurrency for point in points]
        rates = [point.median.requests_per_second for point in points]
        by_concurrency.plot(concurrencies, rates, marker="o", label=label)
        by_concurrency.fill_between(
            concurrencies, *zip(*(p.extremes for p in points), strict=True), alpha=0.2
        )
        latencies = [point.median.latency_p50 / 1000 for point in points]
        by_latency.plot(latencies, rates, marker="o")
        for level, *place in zip(concurrencies, latencies, rates, strict=True):
            by_latency.annotate(level, place, xytext=(4, 4), textcoords="offset points")
    by_concurrency.set(xlabel="requests in flight", ylabel="requests a second (median and range)")
    by_concurrency.set_xticks(sorted({result.load.concurrency for result in results}))
    by_concurrency.set_ylim(bottom=0)
    by_concurrency.legend()
    by_latency.sharey(by_concurrency)
    by_latency.set(xlabel="median latency in ms, by requests in flight", xlim=(0, None))
    for axes in more:
        _plot_stages(axes, {label: points[-1] for label, points in lines.items()}, stages)
    figure.savefig(path)


def _plot_stages(axes: Any, busiest: Mapping[str, Result], stages: Sequence[str]) -> None:
    """Side by side and not stacked, since one timer may run inside another."""
    height = 0.8 / len(busiest)
    for index, result in enumerate(busiest.values()):
        places = [row + index * height for row in range(len(stages))]
        axes.barh(places, [result.stages.get(stage, 0) / 1000 for stage in stages], height)
    middles = [row + 0.4 - height / 2 for row in range(len(stages))]
    axes.set_yticks(middles, stages, parse_math=False)
    axes.set(xlabel="ms in a stage's call, at the most in flight")
    axes.invert_yaxis()


def _stages(results: Sequence[Result]) -> list[str]:
    return list(dict.fromkeys(stage for result in results for stage in result.stages))


def _label(result: Result) -> str:
    instances = f", {result.instances} instance(s)" if result.instances else ""
    return f"{result.name}, {_transport(result.load)}{instances}"


def _transport(load: Load) -> str:
    return load.protocol if load.shared_memory == "none" else f"{load.protocol}+shm"
