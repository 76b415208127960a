"""Sends many events to a model, several at a time, and gives their answers in order."""

import contextlib
import functools
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tritonclient.utils import InferenceServerException

from ..errors import DevError, say
from ..tensors import Array, Signature
from .client import Client, Parameter
from .comparison import Answer, Reply

# Events are read ahead, and their answers handed on, many at a time: waking the caller's thread
# for each would cost much of the rate.
_AHEAD_FOR_EACH_CALL = 8
_LEAST_AHEAD = 64
_MOST_BYTES_AHEAD = 64 << 20
_PATIENCE_SECONDS = 0.05
_GRACE_SECONDS = 2


@dataclass(frozen=True)
class Event:
    name: str
    inputs: Mapping[str, Array]
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    """Those that a dump's request came with."""
    step: tuple[bool, bool] | None = None
    """Where it is a step of a longer sequence: whether it starts that, and whether it ends it."""
    problem: str | None = None
    """Why it could not be read. That is then its answer."""


Answered = tuple[Event, Answer]
Answering = Callable[[Iterable[Event]], Iterator[Answered]]
"""A model, a pipeline or saved results: gives each event its answer, in order."""


class _Request:
    def __init__(self, event: Event, options: dict[str, Any]) -> None:
        self.event, self.options = event, options
        self.size = sum(array.nbytes for array in event.inputs.values())
        self.replies: list[Reply] = [event.problem] if event.problem else []
        self.failure: Exception | None = None
        """One that is not the event's own, and so ends the run."""
        self._unanswered = threading.Lock()
        self._unanswered.acquire()

    def finish(self) -> None:
        self._unanswered.release()

    def wait(self, seconds: float = -1) -> bool:
        if answered := self._unanswered.acquire(timeout=seconds):
            self._unanswered.release()
        return answered


@dataclass(frozen=True)
class Sender:
    """An `Answering` for a served model."""

    client: Client
    model: str
    signature: Signature
    concurrency: int = 1
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    outputs: Sequence[str] = ()
    version: str = ""
    sequence_id: int | str | None = None
    """For events that are steps. Default: a new one at each start."""

    def __call__(self, events: Iterable[Event]) -> Iterator[Answered]:
        with contextlib.closing(_Calls(self)) as calls:
            for request in self._requests(events):
                # A sequence's steps must not overtake one another.
                while calls.waiting and (request.event.step or calls.is_full()):
                    yield from calls.next_answers()
                calls.add(request)
            while calls.waiting:
                yield from calls.next_answers()

    def options(self, event: Event, sequence: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """For `Client.infer`. `sequence` is what `whole_sequence` gave at the start of its own."""
        options = {
            "outputs": self.outputs,
            "parameters": {**event.parameters, **self.parameters},
            "version": self.version,
            "request_id": event.name,
            **(sequence or self.signature.whole_sequence()),
        }
        if event.step:
            options["start"], options["end"] = event.step
            if self.sequence_id is not None:
                options["sequence_id"] = self.sequence_id
        return options

    def _requests(self, events: Iterable[Event]) -> Iterator[_Request]:
        sequence: dict[str, Any] = {}
        for event in events:
            if event.step is None or event.step[0] or not sequence:
                sequence = self.signature.whole_sequence()
            yield _Request(event, self.options(event, sequence))


class _Calls:
    """Each call that ends starts the next, so the caller's thread can sleep meanwhile."""

    def __init__(self, sender: Sender) -> None:
        self.waiting: deque[_Request] = deque()
        """All whose answers have not been handed on."""
        self._sender, self._client = sender, sender.client.for_other_threads()
        self._bytes, self._room, self._stopped = 0, sender.concurrency, False
        self._unsent: deque[_Request] = deque()
        # Taken directly: in `with self._changed`, Ctrl-C could leave it locked.
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        # tritonclient has only blocking calls for these, and each needs a thread.
        blocks = sender.signature.streams or sender.client.protocol != "grpc"
        self._threads = sender.concurrency if blocks else 0
        self._for_threads: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()
        for _ in range(self._threads):
            threading.Thread(target=self._call_in_turn, daemon=True).start()

    def is_full(self) -> bool:
        calls, ahead = self._sender.concurrency, len(self.waiting)
        most = max(_LEAST_AHEAD, _AHEAD_FOR_EACH_CALL * calls)
        return ahead >= most or (ahead > calls and self._bytes >= _MOST_BYTES_AHEAD)

    def add(self, request: _Request) -> None:
        self.waiting.append(request)
        self._bytes += request.size
        if request.event.problem:
            request.finish()
        else:
            self._unsent.append(request)
            self._start_next(freed=0)

    def next_answers(self) -> Iterator[Answered]:
        """At least one, and half of them if those come soon."""
        self.waiting[len(self.waiting) // 2].wait(_PATIENCE_SECONDS)
        self.waiting[0].wait()
        while self.waiting and self.waiting[0].wait(0):
            if failure := self.waiting[0].failure:
                self.close()
                if lost := [r.event.name for r in self.waiting if r.failure and r.replies]:
                    say(f'"{self._sender.model}" has gone. Events under way: {", ".join(lost)}')
                raise failure
            request = self.waiting.popleft()
            self._bytes -= request.size
            yield request.event, request.replies

    def close(self) -> None:
        """Waits a little, since Triton 2.51 can crash when calls are cancelled under load."""
        for _ in range(self._threads):
            self._for_threads.put(None)
        with self._lock:
            self._stopped = True
            self._changed.wait_for(lambda: self._room == self._sender.concurrency, _GRACE_SECONDS)

    def _start_next(self, freed: int) -> None:
        with self._lock:
            self._room += freed
            if self._stopped:
                self._changed.notify()
            if self._stopped or not (self._room and self._unsent):
                return
            self._room -= 1
            request = self._unsent.popleft()
        if self._threads:
            self._for_threads.put(request)
            return
        done = functools.partial(self._end, request)
        try:
            self._client.start_infer(
                self._sender.model, request.event.inputs, done, **request.options
            )
        except Exception as error:
            done(DevError(f"event {request.event.name} cannot be sent: {error}"))

    def _call_in_turn(self) -> None:
        with self._client as client:  # closes this thread's connection
            while request := self._for_threads.get():
                arguments = self._sender.model, request.event.inputs
                keep = functools.partial(self._keep, request)
                try:
                    if self._sender.signature.streams:
                        client.stream(
                            *arguments, **request.options, on_response=keep, on_error=keep
                        )
                    else:
                        keep(client.infer(*arguments, **request.options))
                except Exception as error:
                    keep(error)
                self._end(request)

    def _keep(self, request: _Request, reply: Reply | Exception) -> None:
        if not isinstance(reply, Exception):
            request.replies.append(reply)
            return
        if isinstance(reply, InferenceServerException):
            request.replies.append(str(reply.message()))
            if reply.status() != "StatusCode.UNAVAILABLE" or self._client.is_live():
                return
        request.failure, self._stopped = reply, True

    def _end(self, request: _Request, reply: Reply | Exception | None = None) -> None:
        if reply is not None:
            self._keep(request, reply)
        self._start_next(freed=1)
        request.finish()
