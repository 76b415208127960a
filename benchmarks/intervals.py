"""Rounds in which contenders take turns, and what those rounds can tell."""

import itertools
import math
import random
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

_Case = TypeVar("_Case")
_Result = TypeVar("_Result")


def take_turns(
    peers: Mapping[_Case, Sequence[str]], rounds: int, measure: Callable[[_Case, str], _Result]
) -> dict[_Case, dict[str, list[_Result]]]:
    """Each round measures everything once, shuffled, so that no peer always follows another."""
    order = random.Random(0)
    taken: dict[_Case, dict[str, list[_Result]]] = {c: {p: [] for p in peers[c]} for c in peers}
    for number in range(rounds):
        print(f"Round {number + 1} of {rounds}", file=sys.stderr, flush=True)
        for case, names in peers.items():
            for peer in order.sample(names, len(names)):
                taken[case][peer].append(measure(case, peer))
    return taken


def median_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """The two values that hold the true median with 95% confidence, whatever the distribution."""
    ordered = sorted(values)
    chances = (math.comb(len(values), below) / 2 ** len(values) for below in range(len(values)))
    rank = sum(total <= 0.025 for total in itertools.accumulate(chances))
    return (ordered[rank - 1], ordered[-rank]) if rank else None


def verdict(values: Sequence[float], least: float = -math.inf, most: float = math.inf) -> str:
    """Settled only where the whole interval is on one side of the target."""
    if interval := median_interval(values):
        low, high = interval
        if least <= low and high <= most:
            return "met"
        if high < least or most < low:
            return "missed"
    return "not settled"
