"""What the `model` fixture gives."""

import contextlib
import itertools
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeGuard
from weakref import WeakKeyDictionary

import pytest

from .check.checking import check_model
from .check.report import NOT_RUN
from .check.settings import DEFAULT_TIMEOUT, Settings
from .client import Client, Parameter, Response
from .client.comparison import Comparer, Tolerance, differences
from .client.events import Event, Step
from .client.sender import Sender
from .client.tls import SCHEME
from .compare import report, sides, together
from .compare.old_model import Hosting
from .compare.tally import Tally
from .errors import DevError
from .formats.columns import Choice
from .formats.data_set import DataSet
from .formats.event_sources import Keys
from .formats.selection import Selection
from .project import Project
from .project.server_setup import ServerSetup
from .server import ServerError, startup_log
from .tensors import Array, Signature, convert

Sources = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Request = Mapping[str, Any]
Names = str | Sequence[str] | None
_CLIENTS = 16
# Which requests share a batch is the server's choice, so a few would show little.
_SERVED_REQUESTS = 256
SETUPS: WeakKeyDictionary[Client, ServerSetup | None] = WeakKeyDictionary()
"""How the server of each fixture's client was built. None for one at --triton-url."""


@dataclass(frozen=True)
class Model:
    """A client bound to one model. `options` are those of `Client.infer`."""

    client: Client
    name: str
    hosting: Hosting = field(default_factory=Hosting)

    def infer(self, inputs: Mapping[str, Any], **options: Any) -> Response:
        return self.client.infer(self.name, inputs, **options)

    def stream(self, inputs: Mapping[str, Any], **options: Any) -> list[Response]:
        return self.client.stream(self.name, inputs, **options)

    def random_inputs(
        self, shapes: Mapping[str, Sequence[int]] | None = None, seed: int = 0
    ) -> dict[str, Array]:
        return self.client.random_inputs(self.name, shapes, seed)

    def assert_sound(
        self,
        events: Sources | Iterable[Request | Sequence[Request]] = (),
        *,
        columns: Choice | None = None,
        limit: int | None = None,
        event_column: Names = None,
        sequence_column: Names = None,
        only: Names = None,
        skip: Names = None,
        rtol: float | None = None,
        atol: float | None = None,
        compare: Mapping[str, Comparer] | None = None,
        parameters: Mapping[str, Parameter] | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        """As `dev check`. `events` may also be requests, or lists of them that are sequences."""
        with reported():
            setup = SETUPS[self.client] if self.client in SETUPS else ServerSetup(Project.find())
            if setup is None:
                pytest.skip("assert_sound checks the project's build, not a server at --triton-url")
            tolerance = Tolerance(rtol, atol, comparers=compare or {})
            checks = _names(only) or (), _names(skip) or ()
            settings = Settings(setup, self.name, parameters or {}, tolerance, *checks, timeout)
            if _are_sources(events):
                keys = Keys(_names(event_column), _names(sequence_column))
                found = check_model(settings, _selection(events, columns, limit, keys))
            else:
                found = check_model(settings, lambda s: itertools.islice(_events(events, s), limit))
            if found.lacks_gpu:
                pytest.skip(found.verdict())
            if not found.passed:
                raise DevError(found.text())
        for row in found.rows:
            if row.status == NOT_RUN:
                warnings.warn(f"{row.check} was not checked: {row.summary}", stacklevel=2)

    def assert_together_equals_alone(
        self,
        requests: Sequence[Request] | None = None,
        *,
        rtol: float | None = None,
        atol: float | None = None,
        **options: Any,
    ) -> None:
        """`dev check --only joining`. For a model that is not built here, `dev compare` alone."""
        config = self.client.config(self.name, options.get("version", ""))
        if reason := together.why_never_batched(config):
            pytest.skip(f'Triton never batches the requests of "{self.name}": {reason}')
        given = requests or [self.random_inputs(seed=seed) for seed in range(_CLIENTS)]
        setup = SETUPS.get(self.client)
        with reported():
            signature = Signature.of(config).with_outputs(options.get("outputs") or ())
            typed = [_typed(request, signature) for request in given]
            if not any(differences([each], [typed[0]], Tolerance(0, 0)) for each in typed):
                raise DevError("pass two or more requests that differ: equal ones hide a mix-up")
            # Two steps, so that a sequence's state counts too.
            sent = [[each, each] if signature.keeps_state else each for each in typed]
            if setup and self.name in setup.project.models() and set(options) <= {"parameters"}:
                self.assert_sound(sent, only="joining", rtol=rtol, atol=atol, **options)
                return
            options.pop("sequence_id", None)
            ours = Sender(self.client, self.name, signature, _CLIENTS, options)
            events = list(_events(sent * -(-_SERVED_REQUESTS // len(sent)), signature))
            # A request that fails alone may fail together.
            tally = Tally(signature, Tolerance(rtol, atol), allowed_failures=len(events))
            _add_all(tally, ours, None, events)
            if not (tally.passed and tally.batches):
                raise DevError(report.text(tally) if tally.faults() else tally.remarks["batches"])

    def events(
        self,
        sources: Sources,
        columns: Choice | None = None,
        limit: int | None = None,
        *,
        event_column: Names = None,
    ) -> Iterator[tuple[str, Mapping[str, Array]]]:
        """Each event's name and inputs. `sources` are the INPUTS of `dev infer`."""
        with reported():
            selection = _selection(sources, columns, limit, Keys(_names(event_column)))
            for event in DataSet(selection, self.client.signature(self.name)):
                yield event.name, _readable(event).inputs

    def assert_agrees(
        self,
        events: Sources | Iterable[Request | Sequence[Request]] = (),
        against: str | os.PathLike[str] | None = None,
        *,
        columns: Choice | None = None,
        limit: int | None = None,
        event_column: Names = None,
        sequence_column: Names = None,
        rtol: float | None = None,
        atol: float | None = None,
        compare: Mapping[str, Comparer] | None = None,
        same_errors: bool = False,
        allow_failures: int = 0,
        against_model: str | None = None,
        against_columns: Choice | None = None,
        concurrency: int = 8,
        outputs: Sequence[str] = (),
        parameters: Mapping[str, Parameter] | None = None,
    ) -> None:
        """As `dev compare`. `events` may also be requests, or lists of them that are sequences."""
        with reported():
            signature = self.client.signature(self.name).with_outputs(outputs)
            signature.with_outputs(list(compare or ()))
            tolerance = Tolerance(rtol, atol, same_errors or against is None, compare or {})
            tally = Tally(signature, tolerance, allow_failures, bool(outputs), limit)
            options = {"outputs": outputs, "parameters": parameters}
            ours, reference = Sender(self.client, self.name, signature, concurrency, options), None
            if against is not None:
                place, choice = os.fspath(against), _choice(against_columns)
                tls = self.client.tls if place.startswith(SCHEME) else None
                reference = sides.Reference(
                    place, against_model, tls, self.hosting, choice, self.client.headers
                )
            if _are_sources(events):
                keys = Keys(_names(event_column), _names(sequence_column))
                selection = _selection(events, columns, limit, keys)
                _add_all(tally, ours, reference, sides.data_set(selection, ours, tally))
            else:
                _add_all(
                    tally, ours, reference, itertools.islice(_events(events, signature), limit)
                )
            if not tally.passed:
                raise DevError(report.text(tally))
        if tally.batches == 0 and not signature.keeps_state:
            warnings.warn(tally.remarks["batches"], stacklevel=2)


def _add_all(
    tally: Tally, ours: Sender, reference: sides.Reference | None, events: Iterable[Event]
) -> None:
    with contextlib.closing(sides.pairs(ours, reference, events, tally)) as pairs:
        for event, got, expected in pairs:
            tally.add(_readable(event), got, expected)


def _readable(event: Event) -> Event:
    if event.problem:
        raise DevError(f"event {event.name}: {event.problem}")
    return event


def _are_sources(events: object) -> TypeGuard[Sources]:
    """An empty list is no events, and must not turn into random ones as the default does."""
    paths = events if isinstance(events, Sequence) and not isinstance(events, str) else [events]
    return events == () or (bool(paths) and all(isinstance(p, str | os.PathLike) for p in paths))


def _names(names: Names) -> Sequence[str] | None:
    return [name for name in names.split(",") if name] if isinstance(names, str) else names


def _choice(columns: Choice | None) -> Choice:
    return {tensor: _names(names) or () for tensor, names in (columns or {}).items()}


def _selection(
    sources: Sources, columns: Choice | None, limit: int | None, keys: Keys
) -> Selection:
    paths = [sources] if isinstance(sources, str | os.PathLike) else sources
    return Selection([os.fspath(path) for path in paths], _choice(columns), limit=limit, keys=keys)


def _typed(request: Request, signature: Signature) -> dict[str, Array]:
    return {name: convert(values, signature.input(name)) for name, values in request.items()}


def _events(requests: Any, signature: Signature) -> Iterator[Event]:
    rows = map(str, itertools.count())
    for number, given in enumerate(requests):
        if isinstance(given, Mapping):
            yield Event(next(rows), _typed(given, signature))
            continue
        if not signature.keeps_state:
            raise DevError(
                "a list of requests is a sequence, and the model has no sequence_batching"
            )
        for index, request in enumerate(given):
            step = Step(str(number), index == 0, index == len(given) - 1)
            yield Event(next(rows), _typed(request, signature), step=step)


@contextlib.contextmanager
def reported() -> Iterator[None]:
    """Our traceback would only bury the message."""
    try:
        yield
    except DevError as error:
        if isinstance(error, ServerError) and startup_log.lacks_gpu(error.reason):
            raise pytest.skip.Exception(f"needs a GPU: {error.reason}") from None
        raise pytest.fail.Exception(str(error), pytrace=False) from None
