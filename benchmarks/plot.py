"""Each contender's rate as a share of the floor's."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from .report import case_name
from .throughput import Rates

# Label, colour and marker.
_STYLES = {
    "ours": ("this template", "#0072b2", "o"),
    "usual": ("collector, vector and responder", "#e69f00", "s"),
    "python": ("Python backend", "#666666", "^"),
}


def plot(results: Sequence[Rates], path: Path) -> None:
    figure = Figure(figsize=(8, 1.4 + 0.36 * len(results)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color="black", linewidth=1, label="floor: bare C API")
    for shift, (peer, (label, color, marker)) in enumerate(_STYLES.items(), -1):
        if peer not in results[0].rounds:
            continue
        ratios = [rates.ratios(peer, "floor") for rates in results]
        rows = [row + 0.22 * shift for row in range(len(results))]
        axes.hlines(rows, [*map(min, ratios)], [*map(max, ratios)], color=color, alpha=0.5)
        axes.plot([*map(statistics.median, ratios)], rows, marker, color=color, label=label)
    for row in range(0, len(results), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    axes.set_yticks(range(len(results)), [case_name(rates.case) for rates in results])
    axes.set_ylim(len(results) - 0.5, -0.5)
    axes.set_xlim(left=0)
    axes.set_xlabel("requests a second, relative to the floor (median and range of the rounds)")
    figure.legend(loc="outside upper center", ncols=4, frameon=False, columnspacing=1)
    figure.savefig(path, dpi=110)
