"""The results as Markdown tables."""

import statistics
from collections.abc import Iterable, Mapping, Sequence

from .allocators import RatesAndMemory
from .build_times import BuildTime
from .data_set import Run
from .fan_out import CALLEE_SECONDS, FanOut
from .intervals import median_interval, verdict
from .jobs import EVENTS, jobs
from .models import SLOW_INSTANCES
from .restart import Restart
from .scaling import Point
from .throughput import (
    CALL,
    ISOLATED_LARGE,
    ISOLATED_SENT,
    ISOLATED_SMALL,
    LARGE,
    QUEUED,
    RELAY,
    SMALL,
    Case,
    Rates,
)

# The case, the peer, and the least ratio of our rate to the peer's.
TARGETS = (
    (SMALL, "floor", 0.95),
    (LARGE, "floor", 0.95),
    (SMALL, "python", 2),
    (LARGE, "python", 8),
    (LARGE, "usual", 1.5),
)
# The same for a worker's rate.
WORKER_TARGETS = (
    (ISOLATED_SMALL, "python", 1.9),
    (ISOLATED_LARGE, "python", 2),
    (RELAY, "python", 1.5),
    (ISOLATED_SMALL, "ours", 0.85),
    (QUEUED, "python", 1.9),
    (QUEUED, "ours", 0.85),
    (ISOLATED_SENT, "ours", 0.95),
    (ISOLATED_LARGE, "ours", 0.3),
)
CALL_TARGETS = ((CALL, "ensemble", 0.9),)
DATA_SET_TARGET = 0.8
FIRST_BUILD_SECONDS, REBUILD_SECONDS = 15, 2
TRANSPORT_NAMES = {"grpc": "gRPC", "http": "HTTP"}


def size_name(size: int) -> str:
    unit, name = next((u, n) for u, n in ((10**6, "MB"), (10**3, "kB"), (1, "B")) if size >= u)
    return f"{size / unit:g} {name}"


def case_name(case: Case) -> str:
    if isinstance(case.payload, str):
        return f"{case.job}, {EVENTS.get(case.payload, case.payload)}"
    parts = _request(case.payload, case.transport), f"{case.concurrency} in flight"
    return ", ".join(filter(None, [*parts, jobs()[case.job].note]))


def targets_table(
    results: Sequence[Rates],
    contender: str = "ours",
    targets: Sequence[tuple[Case, str, float]] = TARGETS,
) -> str:
    by_case = {rates.case: rates for rates in results}
    rows = []
    for case, peer, least in targets:
        measured = ["not run", "", ""]
        if peer in by_case[case].rounds:
            ratios = by_case[case].ratios(contender, peer)
            judged = verdict(ratios, least)
            measured = [f"{statistics.median(ratios):.3f}", _interval(ratios, 3), judged]
        rows.append([case_name(case), peer, f"{least:g}", *measured])
    return _table(["Case", "Against", "Target", "Ratio", "95% interval", "Verdict"], rows)


def clients_table(results: Sequence[Rates], against: Mapping[str, str]) -> str:
    rows = (
        [
            *(size_name(int(rates.case.payload)), str(rates.case.concurrency), peer, base),
            f"{rates.median(peer):,.0f} and {rates.median(base):,.0f}",
            *(_median(rates.ratios(peer, base)), verdict(rates.ratios(peer, base), 1)),
        ]
        for peer, base in against.items()
        for rates in results
        if peer in rates.rounds
    )
    return _table(
        ["Size", "C++ threads", "Client", "Against", "Rates", "Ratio", "At least 1"], rows
    )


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
                verdict(ratios, DATA_SET_TARGET),
            ]
        )
    header = "In flight,dev infer,loop,CPU µs an event,Target,Ratio,95% interval,Verdict"
    peaks = ([f"{r.events:,}", f"{r.peak_bytes / 1e6:.0f}"] for r in runs if r.peer == "command")
    return f"{_table(header.split(','), rows)}\n{_table(['Events', 'Peak memory, MB'], peaks)}"


def rates_table(results: Sequence[Rates], base: str | None = None) -> str:
    """Median rates, and then ours over each other's, or with a `base`, each other's over that."""
    peers = list(dict.fromkeys(peer for rates in results for peer in rates.rounds))
    pairs = [(p, base) if base else ("ours", p) for p in peers if p != (base or "ours")]

    def rate(rates: Rates, peer: str) -> str:
        median = rates.median(peer)
        return f"{median:,.{0 if median >= 100 else 1}f}"

    return _table(
        ["Case", *peers, *map(" / ".join, pairs)],
        (
            [
                case_name(rates.case),
                *(rate(rates, peer) if peer in rates.rounds else "" for peer in peers),
                *(_median(rates.ratios(*p)) if set(p) <= set(rates.rounds) else "" for p in pairs),
            ]
            for rates in results
        ),
    )


def allocators_table(results: Sequence[RatesAndMemory]) -> str:
    rows = (
        [
            *(case_name(rates.case), peer, f"{rates.median(peer):,.0f}"),
            "" if peer == "glibc" else _median(rates.ratios(peer, "glibc")),
            *(_median([n / 1e6 for n in m[peer]], 0) for m in (rates.peak_bytes, rates.idle_bytes)),
        ]
        for rates in results
        for peer in rates.rounds
    )
    return _table(["Case", "Allocator", "Rate", "Over glibc's", "Peak, MB", "Idle, MB"], rows)


def fan_out_table(runs: Sequence[FanOut]) -> str:
    least = runs[0].calls * CALLEE_SECONDS / SLOW_INSTANCES
    rows = [
        [f"seconds to finish; the callee needs {least:g}", _median([r.seconds for r in runs])],
        ["threads gained", _median([r.threads_gained for r in runs], 0)],
        ["% of a core while they wait", _median([100 * r.waiting_cpu for r in runs], 1)],
        ["% of a core with no request", _median([100 * r.idle_cpu for r in runs], 1)],
    ]
    return _table([f"{runs[0].calls:,} calls in flight", "Median"], rows)


def build_table(times: Sequence[BuildTime]) -> str:
    steps = (
        ("generate, build and test", [each.first for each in times], FIRST_BUILD_SECONDS),
        ("rebuild after an edit", [each.rebuild for each in times], REBUILD_SECONDS),
        ("the same with -j4", [each.parallel_rebuild for each in times], REBUILD_SECONDS),
    )
    rows = ([name, str(most), _median(s), verdict(s, most=most)] for name, s, most in steps)
    return _table(["Step", "Target, s", "Seconds", "Verdict"], rows)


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


def _median(values: Sequence[float], digits: int = 2) -> str:
    return f"{statistics.median(values):.{digits}f} ({_interval(values, digits)})"


def _interval(values: Sequence[float], digits: int = 2) -> str:
    interval = median_interval(values)
    return " to ".join(f"{end:.{digits}f}" for end in interval) if interval else "too few rounds"


def _request(size: int, transport: str) -> str:
    return f"{size_name(size)}, {TRANSPORT_NAMES.get(transport, transport)}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
