"""What the `model` fixture gives."""

import contextlib
import itertools
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeGuard

import pytest

from .client import Client, Parameter, Response, together
from .client.comparison import Tolerance
from .client.events import Event, Sender
from .client.tls import SCHEMES
from .compare import report, sides
from .compare.old_model import Hosting
from .compare.tally import Tally
from .errors import DevError
from .formats.data_set import DataSet, Selection
from .server import ServerError, startup_log
from .tensors import Array, Signature, convert

Sources = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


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

    def assert_together_equals_alone(
        self,
        requests: Sequence[Mapping[str, Any]] | None = None,
        *,
        rtol: float | None = Tolerance.rtol,
        atol: float = Tolerance.atol,
        **options: Any,
    ) -> None:
        """Fail unless each of `requests` (default: random) gets in a batch what it gets alone."""
        if reason := together.why_never_batched(
            self.client.config(self.name, options.get("version", ""))
        ):
            pytest.skip(f'Triton never batches the requests of "{self.name}": {reason}')
        with reported():
            together.check(self.client, self.name, requests, Tolerance(rtol, atol), **options)

    def events(
        self,
        sources: Sources,
        columns: Mapping[str, Sequence[str]] | None = None,
        limit: int | None = None,
    ) -> Iterator[tuple[str, Mapping[str, Array]]]:
        """Each event's name and inputs. `sources` are the INPUTS of `dev infer`."""
        with reported():
            selection = _selection(sources, columns, limit)
            for event in DataSet(selection, self.client.signature(self.name)):
                if event.problem:
                    raise DevError(f"event {event.name}: {event.problem}")
                yield event.name, event.inputs

    def assert_agrees(
        self,
        events: Sources | Iterable[Mapping[str, Any]] = (),
        against: str | os.PathLike[str] | None = None,
        *,
        columns: Mapping[str, Sequence[str]] | None = None,
        limit: int | None = None,
        rtol: float | None = Tolerance.rtol,
        atol: float = Tolerance.atol,
        same_errors: bool = False,
        against_model: str | None = None,
        concurrency: int = 8,
        outputs: Sequence[str] = (),
        parameters: Mapping[str, Parameter] | None = None,
    ) -> None:
        """As `dev compare`. `events` may also be requests, each as for `infer`."""
        tally = Tally(Tolerance(rtol, atol, same_errors or against is None))
        with reported():
            signature = self.client.signature(self.name).with_outputs(outputs)
            ours = Sender(self.client, self.name, signature, concurrency, parameters or {}, outputs)
            reference = None
            if against is not None:
                place = os.fspath(against)
                tls = self.client.tls if place.startswith(SCHEMES) else None
                reference = sides.Reference(place, against_model, tls, self.hosting)
            if _are_sources(events):
                found: Iterable[Event] = sides.data_set(
                    _selection(events, columns, limit), ours, tally
                )
            else:
                found = itertools.islice(_as_events(events, signature), limit)
            with contextlib.closing(sides.pairs(ours, reference, found, tally)) as pairs:
                for event, got, expected in pairs:
                    if event.problem:
                        raise DevError(f"event {event.name}: {event.problem}")
                    tally.add(event, got, expected)
            if not tally.passed:
                raise DevError(report.text(tally))
        if tally.batches == 0:
            warnings.warn(tally.remarks[-1], stacklevel=2)


def _are_sources(events: object) -> TypeGuard[Sources]:
    """An empty list is no events, and must not turn into random ones as the default does."""
    paths = events if isinstance(events, Sequence) and not isinstance(events, str) else [events]
    return events == () or (bool(paths) and all(isinstance(p, str | os.PathLike) for p in paths))


def _selection(
    sources: Sources, columns: Mapping[str, Sequence[str]] | None, limit: int | None
) -> Selection:
    paths = [sources] if isinstance(sources, str | os.PathLike) else sources
    choice = {k: c.split(",") if isinstance(c, str) else c for k, c in (columns or {}).items()}
    return Selection([os.fspath(path) for path in paths], choice, limit=limit)


def _as_events(requests: Any, signature: Signature) -> Iterator[Event]:
    for row, request in enumerate(requests):
        yield Event(str(row), {k: convert(v, signature.input(k)) for k, v in request.items()})


@contextlib.contextmanager
def reported() -> Iterator[None]:
    """Our traceback would only bury the message."""
    try:
        yield
    except DevError as error:
        if isinstance(error, ServerError) and startup_log.lacks_gpu(error.reason):
            raise pytest.skip.Exception(f"needs a GPU: {error.reason}") from None
        raise pytest.fail.Exception(str(error), pytrace=False) from None
