"""Gets two answers for each event: ours, and a reference's."""

import contextlib
import itertools
import os
import re
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..client import Client, Tls, together
from ..client.bursts import relay_to
from ..client.comparison import Answer
from ..client.events import Answering, Event, Sender
from ..errors import DevError
from ..formats.data_set import DataSet, Selection
from ..formats.results import SavedResults
from . import old_model
from .tally import Tally

Pair = tuple[Event, Answer, Answer]
"""An event, what it got, and what was expected."""

_ADDRESS = re.compile(r"(\w+://\S+|[^/\s]+:\d+(/\S*)?)")
_HOW_TO_BATCH = (
    "Triton batches only requests of the same shapes that wait together, so raise the concurrency "
    "or set max_queue_delay_microseconds"
)
_RANDOM_EVENTS = 100
_BURSTS_AT_A_TIME = 8
_TICK_SECONDS = 0.004


@dataclass(frozen=True)
class Reference:
    place: str
    """A model's folder, a server's address, or saved results."""
    model: str | None = None
    """Its name in that server or repository. Default: as ours."""
    tls: Tls | None = None
    hosting: old_model.Hosting = field(default_factory=old_model.Hosting)

    def __post_init__(self) -> None:
        if not (self.is_server or os.path.lexists(self.place)):
            raise DevError(
                f"{self.place} does not exist; expected a model's folder, HOST:PORT, or results "
                "saved by `dev infer -o`"
            )

    @property
    def is_server(self) -> bool:
        return not os.path.lexists(self.place) and bool(_ADDRESS.fullmatch(self.place))

    @contextlib.contextmanager
    def answering(self, ours: Sender, single: bool) -> Iterator[Answering]:
        path, model, protocol = Path(self.place), self.model or ours.model, ours.client.protocol
        folders = [path.parent if path.name == "config.pbtxt" else path, path / model]
        with contextlib.ExitStack() as stack:
            if self.is_server:
                url = self.place
            elif folder := next(filter(old_model.is_model, folders), None):
                address, model = stack.enter_context(old_model.served(folder, self.hosting))
                url = address.url(protocol)
            else:
                yield SavedResults(path, ours.signature, single)
                return
            tls = self.tls if self.is_server else None
            client = stack.enter_context(Client(url, protocol, ours.client.timeout, tls=tls))
            signature = client.signature(model)
            yield replace(ours, client=client, model=model, signature=signature, version="")


def data_set(selection: Selection, ours: Sender, tally: Tally) -> DataSet:
    """With no inputs, random events: one would show little."""
    if selection.is_random:
        selection = replace(selection, limit=selection.limit or _RANDOM_EVENTS)
        tally.remarks.append("These events are random; name a data set to compare on real ones.")
    return DataSet(selection, ours.signature)


def pairs(
    ours: Sender, reference: Reference | None, events: Iterable[Event], tally: Tally
) -> Generator[Pair, None, None]:
    """With a reference, both work at once: an event goes on to it when it has our answer."""
    if reference is None:
        yield from _together_and_alone(ours, iter(events), tally)
        return
    got: deque[Answer] = deque()

    def answered() -> Iterator[Event]:
        for event, answer in ours(events):
            got.append(answer)
            yield event

    with reference.answering(ours, isinstance(events, DataSet) and events.single) as theirs:
        for event, expected in theirs(answered()):
            yield event, got.popleft(), expected


def _together_and_alone(ours: Sender, events: Iterator[Event], tally: Tally) -> Iterator[Pair]:
    """A few events at a time are sent one by one, and then beside one another."""
    client, model = ours.client, (ours.model, ours.version)
    never = together.why_never_batched(client.config(*model))
    before = together.batch_sizes(client, *model)
    alone, crowd, rows, crowded = replace(ours, concurrency=1), ours, set(), False
    with contextlib.ExitStack() as stack:
        if not never:
            new_client = stack.enter_context(relay_to(client, _TICK_SECONDS))
            crowd = replace(ours, client=stack.enter_context(new_client()))
        while some := list(itertools.islice(events, _BURSTS_AT_A_TIME * ours.concurrency)):
            crowded = crowded or min(len(some), ours.concurrency) > 1
            if not crowded or any(event.step for event in some):
                raise DevError(
                    "with no reference, events that are sent at once are compared with lone ones; "
                    "that takes several events, a concurrency above 1, and no steps of a sequence"
                )
            rows |= {len(array) for event in some for array in event.inputs.values()}
            expected = [answer for _, answer in alone(some)]
            for (event, got), lone in zip(crowd(some), expected, strict=True):
                yield event, got, lone
    sizes = together.batch_sizes(client, *model) - before
    tally.batches = 0 if never else together.shared_batches(sizes, rows)
    tally.remarks.append(
        f"{tally.batches:,} batch(es) held several events."
        if tally.batches
        else f"Nothing was batched, so only concurrency was checked: {never or _HOW_TO_BATCH}."
    )
