"""The results as Markdown tables."""

import itertools
import math
import statistics
from collections.abc import Iterable, Sequence

from examples.jets.events import DIJETS

from .data_set import Run
from .instructions import Count
from .restart import Restart
from .scaling import Point
from .throughput import ISOLATED_LARGE, ISOLATED_SMALL, LARGE, SMALL, Case, Rates

# The case, the peer, and the least ratio of our rate to the peer's.
TARGETS = (
    (SMALL, "floor", 0.97),
    (LARGE, "floor", 0.97),
    (SMALL, "python", 2),
    (LARGE, "python", 8),
    (LARGE, "usual", 1.5),
)
# The same for a worker's rate. None is a ratio that is only reported.
WORKER_TARGETS = (
    (ISOLATED_SMALL, "python", 1.3),
    (ISOLATED_LARGE, "python", 2),
    (ISOLATED_SMALL, "ours", 0.85),
    (ISOLATED_LARGE, "ours", None),
)
DATA_SET_TARGET = 0.8
TRANSPORT_NAMES = {"grpc": "gRPC", "http": "HTTP"}


def size_name(size: int) -> str:
    unit, name = next((u, n) for u, n in ((10**6, "MB"), (10**3, "kB"), (1, "B")) if size >= u)
    return f"{size / unit:g} {name}"


def case_name(case: Case) -> str:
    if isinstance(case.payload, str):
        return "jets, " + ("dijet events" if case.payload == DIJETS else "an event with pile-up")
    batched = ", batched" if case.job == "batched" else ""
    return f"{_request(case.payload, case.transport)}, {case.concurrency} in flight{batched}"


def targets_table(
    results: Sequence[Rates],
    contender: str = "ours",
    targets: Sequence[tuple[Case, str, float | None]] = TARGETS,
) -> str:
    by_case = {rates.case: rates for rates in results}
    rows = []
    for case, peer, least in targets:
        measured = ["not run", "", ""]
        if peer in by_case[case].rounds:
            ratios = by_case[case].ratios(contender, peer)
            median = statistics.median(ratios)
            verdict = "" if least is None else "met" if median >= least else "missed"
            measured = [f"{median:.3f}", _interval(ratios), verdict]
        rows.append([case_name(case), peer, f"{least:g}" if least else "", *measured])
    return _table(["Case", "Against", "Target", "Ratio", "95% interval", "Verdict"], rows)


def restart_table(restarts: Sequence[Restart]) -> str:
    spans = {
        "the crashing request to its error": [each.error for each in restarts],
        "that error to the next answer": [each.answer - each.error for each in restarts],
        "the crashing request to the next answer": [each.answer for each in restarts],
    }
    rows = []
    for name, seconds in spans.items():
        times = [1000 * each for each in seconds]
        rows.append(
            [name, f"{statistics.median(times):.2f}", _interval(times), f"{max(times):.2f}"]
        )
    return _table(["From", "Median, ms", "95% interval", "Longest"], rows)


def data_set_tables(runs: Sequence[Run]) -> str:
    """`dev infer` beside the hand-written loop, round by round, and then its memory."""
    rows = []
    for concurrency in sorted({run.concurrency for run in runs if run.peer == "loop"}):
        ours, loop = (
            [run for run in runs if (run.peer, run.concurrency) == (peer, concurrency)]
            for peer in ("dev", "loop")
        )
        ratios = [b.seconds / a.seconds for a, b in zip(ours, loop, strict=True)]
        median = statistics.median(ratios)
        rates = [statistics.median(r.events / r.seconds for r in side) for side in (ours, loop)]
        costs = [statistics.median(r.cpu_seconds / r.events for r in side) for side in (ours, loop)]
        rows.append(
            [
                *(str(concurrency), *(f"{rate:,.0f}" for rate in rates)),
                " and ".join(f"{1e6 * cost:.0f}" for cost in costs),
                *(f"{DATA_SET_TARGET:g}", f"{median:.2f}", _interval(ratios)),
                "met" if median >= DATA_SET_TARGET else "missed",
            ]
        )
    header = "In flight,dev infer,loop,CPU µs an event,Target,Ratio,95% interval,Verdict"
    peaks = ([f"{r.events:,}", f"{r.peak_bytes / 1e6:.0f}"] for r in runs if r.peer == "command")
    return f"{_table(header.split(','), rows)}\n{_table(['Events', 'Peak memory, MB'], peaks)}"


def _interval(values: Sequence[float]) -> str:
    interval = median_interval(values)
    return "{:.2f} to {:.2f}".format(*interval) if interval else "too few rounds"


def median_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """The two values that hold the true median with 95% confidence, whatever the distribution."""
    ordered = sorted(values)
    chances = (math.comb(len(values), below) / 2 ** len(values) for below in range(len(values)))
    rank = sum(total <= 0.025 for total in itertools.accumulate(chances))
    return (ordered[rank - 1], ordered[-rank]) if rank else None


def rates_table(results: Sequence[Rates]) -> str:
    """Medians, with the range of the rounds as a share of the median."""
    peers = list(dict.fromkeys(peer for rates in results for peer in rates.rounds))
    others = [peer for peer in peers if peer != "ours"]

    def rate(rates: Rates, peer: str) -> str:
        median = rates.median(peer)
        spread = f" ({rates.spread(peer):.0%})" if len(rates.rounds[peer]) > 1 else ""
        return f"{median:,.{0 if median >= 100 else 1}f}{spread}"

    def ratio(rates: Rates, peer: str) -> str:
        return f"{statistics.median(rates.ratios('ours', peer)):.2f}"

    return _table(
        ["Case", *peers, *(f"ours / {peer}" for peer in others)],
        (
            [
                case_name(rates.case),
                *(rate(rates, peer) if peer in rates.rounds else "" for peer in peers),
                *(ratio(rates, peer) if peer in rates.rounds else "" for peer in others),
            ]
            for rates in results
        ),
    )


def instructions_table(counts: Sequence[Count]) -> str:
    floor = {(c.size, c.transport): c.server for c in counts if c.peer == "floor"}
    return _table(
        ["Request", "Backend", "Whole server", "Under `Execute`", "Own code", "floor / this"],
        (
            [
                *(_request(count.size, count.transport), count.peer),
                *(f"{n:,.0f}" for n in (count.server, count.execute, count.library)),
                f"{floor[count.size, count.transport] / count.server:.3f}",
            ]
            for count in counts
        ),
    )


def scaling_table(points: Sequence[Point]) -> str:
    """Figures that stay level down a column grow linearly."""
    rows: dict[str, list[Point]] = {}
    for point in points:
        rows.setdefault(_request(point.size, point.transport), []).append(point)
    peers = list(dict.fromkeys(point.peer for point in points))
    return _table(
        ["Request", *(f"{p}: ms per MB" for p in peers), *(f"{p}: memory / size" for p in peers)],
        (
            [
                name,
                *(f"{point.seconds * 1e9 / point.size:.2f}" for point in row),
                *(f"{point.peak_bytes / point.size:.1f}" for point in row),
            ]
            for name, row in rows.items()
        ),
    )


def _request(size: int, transport: str) -> str:
    return f"{size_name(size)}, {TRANSPORT_NAMES.get(transport, transport)}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
