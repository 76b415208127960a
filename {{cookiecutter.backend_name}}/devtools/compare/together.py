"""Holds what a model answers to events that come together against what it answers to each alone."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ..client.bursts import relay_to
from ..client.events import Event
from ..client.sender import Sender
from ..errors import DevError
from .tally import Pair, Tally

_BURSTS_AT_A_TIME = 8
_MOST_BYTES_AT_A_TIME = 64 << 20
_HOW_TO_BATCH = (
    "Triton batches only requests of the same shapes that wait together, so raise the concurrency "
    "or set max_queue_delay_microseconds"
)


def why_never_batched(config: Any) -> str | None:
    if config.max_batch_size < 2:
        return f"its max_batch_size is {config.max_batch_size}"
    if not (config.HasField("dynamic_batching") or config.HasField("sequence_batching")):
        return "its config has no dynamic_batching"
    return None


def pairs(ours: Sender, events: Iterable[Event], tally: Tally) -> Iterator[Pair]:
    """A few events at a time are sent one by one, and then beside one another."""
    never = why_never_batched(ours.client.config(ours.model, ours.options.get("version", "")))
    before, rows, crowded = _batch_sizes(ours), set(), False
    alone, crowd = replace(ours, concurrency=1), ours
    with contextlib.ExitStack() as stack:
        if not never:
            crowd = replace(ours, client=stack.enter_context(relay_to(ours.client)))
        for some in _groups(events, ours.concurrency):
            starts = sum(not event.step or event.step.start for event in some)
            if not (crowded := crowded or min(starts, ours.concurrency) > 1):
                raise DevError(
                    "with no reference, events that are sent at once are compared with lone ones; "
                    "that takes several events or sequences, and a concurrency above 1"
                )
            rows |= {len(array) for event in some for array in event.inputs.values()}
            expected = [answer for _, answer in alone(some)]
            for (event, got), lone in zip(crowd(some), expected, strict=True):
                yield event, got, lone
    # A batch of a size that no request has held several.
    shared = sum(count for size, count in (_batch_sizes(ours) - before).items() if size not in rows)
    tally.batches = (tally.batches or 0) + (0 if never else shared)
    tally.remarks["batches"] = (
        f"{tally.batches:,} batch(es) held several events."
        if tally.batches
        else f"Nothing was batched, so only concurrency was checked: {never or _HOW_TO_BATCH}."
    )


def _groups(events: Iterable[Event], concurrency: int) -> Iterator[list[Event]]:
    """No sequence is split between two."""
    group: list[Event] = []
    unended = ended = size = 0
    for event in events:
        group.append(event)
        unended += (event.step.start - event.step.end) if event.step else 0
        ended += not event.step or event.step.end
        size += sum(array.nbytes for array in event.inputs.values())
        most = concurrency * (1 if size > _MOST_BYTES_AT_A_TIME else _BURSTS_AT_A_TIME)
        if ended >= most and not unended:
            yield group
            group, ended, size = [], 0, 0
    if group:
        yield group


def _batch_sizes(ours: Sender) -> Counter[int]:
    """How many batches of each size the model has run so far."""
    as_json = {"as_json": True} if ours.client.protocol == "grpc" else {}
    version = ours.options.get("version", "")
    found = ours.client.triton.get_inference_statistics(ours.model, version, **as_json)
    sizes: Counter[int] = Counter()
    for statistics in found["model_stats"]:
        for batch in statistics.get("batch_stats", ()):
            sizes[int(batch["batch_size"])] += int(batch["compute_infer"].get("count", 0))
    return sizes
