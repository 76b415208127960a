"""Gets two answers for each event: ours, and a reference's."""

import os
import re
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..client import Client, Tls
from ..client.events import Event
from ..client.headers import Headers
from ..client.sender import Sender
from ..errors import DevError
from ..formats import columns, result_tables, tables
from ..formats.columns import Choice
from ..formats.data_set import DataSet
from ..formats.saved_results import SavedResults
from ..formats.selection import Selection
from . import old_model, together
from .tally import Pair, Tally

_ADDRESS = re.compile(r"(\w+://\S+|[^/\s]+:\d+(/\S*)?)")
_RANDOM_EVENTS = 100


@dataclass(frozen=True)
class Reference:
    place: str
    """A model's folder, a server's address, or saved results."""
    model: str | None = None
    """Its name in that server or repository. Default: as ours."""
    tls: Tls | None = None
    hosting: old_model.Hosting = field(default_factory=old_model.Hosting)
    columns: Choice = field(default_factory=dict)
    """By output, the columns of a table that make it."""
    headers: Headers = field(default_factory=Headers)

    def __post_init__(self) -> None:
        if not (self.is_server or os.path.lexists(self.path)):
            raise DevError(
                f"{self.place} does not exist; expected a model's folder, HOST:PORT, or results "
                "saved by `dev infer -o`"
            )

    @property
    def path(self) -> str:
        return tables.split_tree(self.place)[0]

    @property
    def is_server(self) -> bool:
        return not os.path.lexists(self.place) and bool(_ADDRESS.fullmatch(self.place))

    @contextmanager
    def served(self, ours: Sender) -> Iterator[Sender | None]:
        """None for saved results."""
        path, model, protocol = Path(self.place), self.model or ours.model, ours.client.protocol
        folders = [path.parent if path.name == "config.pbtxt" else path, path / model]
        with ExitStack() as stack:
            if self.is_server:
                url = self.place
            elif folder := next(filter(old_model.is_model, folders), None):
                address, model = stack.enter_context(old_model.served(folder, self.hosting))
                url = address.url(protocol)
            else:
                yield None
                return
            access = {"tls": self.tls, **self.headers.keywords()} if self.is_server else {}
            client = stack.enter_context(Client(url, protocol, ours.client.timeout, **access))
            signature, options = client.signature(model), {**ours.options, "version": ""}
            yield replace(ours, client=client, model=model, signature=signature, options=options)


def data_set(selection: Selection, ours: Sender, tally: Tally) -> DataSet:
    """With no inputs, random events: one would show little."""
    tally.limit, tally.names_events = selection.limit, bool(selection.names)
    if selection.is_random:
        selection = replace(selection, limit=selection.limit or _RANDOM_EVENTS)
        tally.remarks["random"] = "These events are random; name a data set to compare real ones."
    events = DataSet(selection, ours.signature)
    if unread := events.contents.unread:
        tally.remarks["unread"] = f"Not compared, as they were not read: {columns.listed(unread)}."
    return events


def pairs(
    ours: Sender, reference: Reference | None, events: Iterable[Event], tally: Tally
) -> Generator[Pair, None, None]:
    """With a reference, both sides work at once."""
    if reference is None:
        yield from together.pairs(ours, events, tally)
        return
    with reference.served(ours) as served:
        theirs = served or _saved(reference, ours, events, tally)
        if reference.columns and not (isinstance(theirs, SavedResults) and theirs.tables):
            raise DevError("--against-column is for a Parquet or ROOT reference")
        one, other = _two_copies(iter(events))
        with closing(ours(one)) as our_answers, closing(theirs(other)) as their_answers:
            for (event, got), (_, expected) in zip(our_answers, their_answers, strict=True):
                yield event, got, expected
    if isinstance(theirs, SavedResults):
        tally.note_unasked(theirs.unasked)


def _saved(
    reference: Reference, ours: Sender, events: Iterable[Event], tally: Tally
) -> SavedResults:
    signature, known, keys = ours.signature, {*ours.signature.outputs, *ours.signature.inputs}, None
    signature.with_outputs(list(reference.columns))
    if isinstance(events, DataSet):
        keys = events.selection.keys.event
        known |= {name for file in events.contents.tables for name in file.table.names}
    saved = SavedResults(reference.place, signature, keys or (), reference.columns)
    if isinstance(events, DataSet) and (tally.limit or tally.names_events):
        saved.wanted = set(events.names())
    for file in () if tally.chosen else saved.tables:
        if others := result_tables.unknown_columns(file, reference.columns, known):
            raise DevError(
                f"{file.path} has columns that are none of the model's outputs: "
                f"{columns.listed(others)}; if they need no check, name those that do with --output"
            )
    return saved


def _two_copies(events: Iterator[Event]) -> tuple[Iterator[Event], Iterator[Event]]:
    """As itertools.tee, which would keep dozens of events in memory after both have had them."""

    def copy(own: deque[Event], other: deque[Event]) -> Iterator[Event]:
        while True:
            if own:
                yield own.popleft()
            elif event := next(events, None):
                other.append(event)
                yield event
            else:
                return

    first: deque[Event] = deque()
    second: deque[Event] = deque()
    return copy(first, second), copy(second, first)
