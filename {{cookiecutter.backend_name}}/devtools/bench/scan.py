"""Changes a served model's instance count, and reads its stage timers."""

import math
import re
from collections import defaultdict

import numpy as np
from google.protobuf import json_format

from ..client import Client
from ..errors import DevError
from ..server import ports

Totals = dict[tuple[str, str], float]
"""By stage, and by "seconds", "calls" or a bucket's upper bound."""
SERVER_ARGS = ("--model-control-mode=explicit", "--load-model=*")
"""What a server needs for `set_instances`."""
_SERIES = re.compile(
    r"^pipeline_stage_(seconds|calls|duration_seconds)_(?:total|bucket)\{(.*)\} (\S+)$",
    re.MULTILINE,
)
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def set_instances(client: Client, model: str, count: int) -> None:
    """In each of its instance groups, by loading it with another config than its file's."""
    config = client.config(model)
    if not config.instance_group:
        raise DevError(f'"{model}" has no instances of its own; scan a model that it calls')
    if any(group.count != count for group in config.instance_group):
        for group in config.instance_group:
            group.count = count
        text = json_format.MessageToJson(config, preserving_proto_field_name=True)
        client.triton.load_model(model, config=text)


def stage_totals(metrics_url: str, model: str) -> Totals:
    """Empty where the metrics cannot be had."""
    page = ports.get(metrics_url, "/metrics", timeout=10) if metrics_url else b""
    totals: Totals = defaultdict(float)
    for kind, labels, value in _SERIES.findall(page.decode(errors="replace")):
        if (named := dict(_LABEL.findall(labels)))["model"] == model:
            totals[named["stage"], named.get("le", kind)] += float(value)
    return totals


def stage_means(before: Totals, after: Totals) -> dict[str, float]:
    """Microseconds in one call of each stage, between two readings."""
    grown = {key: value - before.get(key, 0) for key, value in after.items()}
    calls = {stage: n for (stage, kind), n in grown.items() if kind == "calls" and n > 0}
    return {stage: 1e6 * grown[stage, "seconds"] / n for stage, n in calls.items()}


def stage_p99s(before: Totals, after: Totals) -> dict[str, float]:
    """Microseconds, estimated within a bucket as Prometheus does. Old servers have no buckets."""
    buckets: dict[str, dict[float, float]] = defaultdict(lambda: {0: 0})
    for (stage, bound), count in after.items():
        if bound not in ("seconds", "calls"):
            buckets[stage][float(bound)] = count - before.get((stage, bound), 0)
    found = {}
    for stage, counts in buckets.items():
        if total := counts.pop(math.inf, 0):
            bounds = sorted(counts)
            found[stage] = 1e6 * float(np.interp(0.99 * total, [counts[b] for b in bounds], bounds))
    return found
