"""Repeats perf_analyzer's measurements in interleaved rounds, and reports their medians."""

import importlib
import json
import math
import statistics
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from .client import Client
from .errors import DevError
from .perf_analyzer import Load, Measurement, measure
from .tensors import Array, Signature

_FORMAT = 1
_MIN_OUTPUT_BYTES = 1 << 20


@dataclass(frozen=True)
class Result:
    load: Load
    rounds: Sequence[Measurement]

    @property
    def median(self) -> Measurement:
        names = [field.name for field in fields(Measurement)]
        return Measurement(*(statistics.median(getattr(m, n) for m in self.rounds) for n in names))

    @property
    def extremes(self) -> tuple[float, float]:
        rates = [measurement.requests_per_second for measurement in self.rounds]
        return min(rates), max(rates)


def with_request(load: Load, inputs: Mapping[str, Array], client: Client) -> Load:
    """`load`, sending `inputs`. One trial call shows a bad request's error and sizes outputs."""
    signature = client.signature(load.model)
    if signature.streams and (load.protocol != "grpc" or load.shared_memory != "none"):
        raise DevError(
            f'"{load.model}" streams, and perf_analyzer measures streams only over gRPC with no '
            "shared memory; leave out --protocol http and --shared-memory"
        )
    call = client.stream if signature.streams else client.infer
    sequence: dict[str, Any] = signature.whole_sequence()
    answer = call(load.model, inputs, parameters=load.parameters, **sequence)
    sizes = [_wire_bytes(array) for array in answer.values()] if isinstance(answer, dict) else []
    return replace(
        load,
        inputs=_examples(inputs, signature),
        batch_size=_batch_size(inputs, signature, load.batch_size),
        streaming=signature.streams or (signature.sequences and load.protocol == "grpc"),
        output_bytes=max([_MIN_OUTPUT_BYTES, *(2 * size for size in sizes)]),
    )


def run_rounds(loads: Sequence[Load], rounds: int, executable: Path | None = None) -> list[Result]:
    """Each round measures every load once, so that a busy spell does not fall on one alone."""
    taken: list[list[Measurement]] = [[] for _ in loads]
    for number in range(1, rounds + 1):
        print(f"Round {number} of {rounds}", file=sys.stderr, flush=True)
        for load, measurements in zip(loads, taken, strict=True):
            measurements.append(measure(load, executable))
    return [Result(*pair) for pair in zip(loads, taken, strict=True)]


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


def _examples(inputs: Mapping[str, Array], signature: Signature) -> list[dict[str, Array]]:
    """perf_analyzer takes single examples, and makes each batch from those in turn."""
    if not signature.max_batch_size:
        return [dict(inputs)]
    rows = range(_batch_size(inputs, signature, 1))
    return [{name: array[row] for name, array in inputs.items()} for row in rows]


def _batch_size(inputs: Mapping[str, Array], signature: Signature, wanted: int) -> int:
    if wanted > max(signature.max_batch_size, 1):
        raise DevError(f"the batch size {wanted} is over max_batch_size {signature.max_batch_size}")
    given = len(next(iter(inputs.values()))) if signature.max_batch_size and inputs else 1
    return wanted if wanted > 1 else given


def _wire_bytes(array: Array) -> int:
    if array.dtype == object:
        return 4 * math.prod(array.shape) + sum(map(len, array.flat))
    return array.nbytes
