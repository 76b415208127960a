"""Shows a comparison as text, as JSON or as a plot."""

import json
import math
import re
from pathlib import Path
from typing import Any

from ..tables import aligned
from .tally import BINS_IN_A_DECADE, Tally

_FORMAT = 1
_WIDEST = 600
_LINES_FOR_AN_EVENT = 4


def text(tally: Tally, replay: str | None = None) -> str:
    rows = [["output", "events", "differ", "max absolute", "max relative"]]
    for name, output in tally.outputs.items():
        sizes = ["-" if x is None else f"{x:.3g}" for x in (output.absolute, output.relative)]
        rows.append([name, f"{output.events:,}", f"{output.differing:,}", *sizes])
    lines = [aligned(rows)] if tally.outputs else []
    if tally.first_failure:
        event, ours, theirs = tally.first_failure
        lines.append(f"{tally.failed:,} event(s) failed on both sides. Event {event} got: {ours}")
        lines += [f"  and from the reference: {theirs}"] * (ours != theirs)
    if tally.differing > len(tally.worst):
        lines.append(f"The worst {len(tally.worst)} events:")
    for each in tally.worst:
        shown, rest = each.differences[:_LINES_FOR_AN_EVENT], each.differences[_LINES_FOR_AN_EVENT:]
        lines += [f"Event {each.event}: {line}" for line in shown]
        lines += [f"  and {len(rest):,} more"] * bool(rest)
    if tally.events > 1:  # a Python model's errors hold tracebacks, which a replay shows
        lines[bool(tally.outputs) :] = map(_one_line, lines[bool(tally.outputs) :])
    lines += remarks(tally)
    lines += [f"Replay one with:\n  {replay}"] if replay else []
    return "\n".join([*lines, verdict(tally)])


def _one_line(text: str) -> str:
    line = re.sub(r"\s*\n\s*", " ", text)
    return line if len(line) <= _WIDEST else f"{line[: _WIDEST // 2]} ... {line[-_WIDEST // 2 :]}"


def remarks(tally: Tally) -> list[str]:
    """What the table does not show to have been compared."""
    found = list(tally.remarks.values())
    if tally.chosen:
        found.append(f"Not compared: any output but {', '.join(tally.signature.outputs)}.")
    absent = [name for name in tally.signature.outputs if name not in tally.outputs]
    empty = [name for name, each in tally.outputs.items() if not (each.values or each.differing)]
    if tally.outputs and absent + empty:
        found.append(f"Not compared, as no event got values for them: {', '.join(absent + empty)}.")
    return found


def verdict(tally: Tally) -> str:
    events = f"{tally.events:,} event{'s' * (tally.events != 1)}"
    failed = f", of which {tally.failed:,} failed on both sides" if tally.failed else ""
    return " ".join(tally.faults()) or f"No difference in {events}{failed}."


def to_json(tally: Tally, replay: str | None) -> str:
    def number(value: float | None) -> float | str | None:
        return "inf" if value == math.inf else value  # JSON has none

    outputs = {
        name: {
            "events": output.events,
            "differing": output.differing,
            "max_absolute": number(output.absolute),
            "max_relative": number(output.relative),
        }
        for name, output in tally.outputs.items()
    }
    counts = ("passed", "complete", "events", "differing", "unread", "failed", "batches")
    document = {
        "format": _FORMAT,
        **{name: getattr(tally, name) for name in counts},
        "outputs": outputs,
        "only_in_reference": len(tally.unasked),
        "remarks": remarks(tally),
        "verdict": verdict(tally),
        "differing_events": tally.names,
        "worst": [{"event": each.event, "differences": each.differences} for each in tally.worst],
        "replay": replay,
    }
    return json.dumps(document, indent=2)


def plot(tally: Tally, figure: Any, path: Path) -> None:
    """A histogram for each output, of each event's largest difference."""
    panels = figure.subplots(max(len(tally.outputs), 1), squeeze=False)[:, 0]
    figure.set_size_inches(6.4, 0.8 + 2.2 * len(panels))
    for axes, (name, output) in zip(panels, tally.outputs.items(), strict=False):
        title = f"{name}: {output.differing:,} of {output.events:,} events differ"
        axes.set_title(title, parse_math=False)
        if not output.bins:
            axes.text(0.5, 0.5, "no finite difference", ha="center", transform=axes.transAxes)
            axes.set(xticks=[], yticks=[])
            continue
        bins = range(min(output.bins) - 1, max(output.bins) + 2)
        edges = [10 ** (min(edge / BINS_IN_A_DECADE, 308)) for edge in (*bins, bins.stop)]
        axes.stairs([output.bins[index] for index in bins], edges, fill=True)
        others = output.events - output.bins.total()
        label = f"largest absolute difference (not drawn: {others:,} events with 0 or no number)"
        axes.set(xscale="log", yscale="log", xlabel=label, ylabel="events")
        axes.set_ylim(0.5, 10 * max(output.bins.values()))
    figure.savefig(path)
