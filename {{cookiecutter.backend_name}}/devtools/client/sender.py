"""Sends many events to a served model, several at a time, and gives their answers in order."""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from multiprocessing.pool import AsyncResult, ThreadPool
from queue import SimpleQueue
from typing import Any

from tritonclient.utils import InferenceServerException

from ..errors import say
from ..tensors import Signature
from .client import Client, Response
from .events import NO_ANSWER, Answered, Event, Reply, Step

# The caller's thread sleeps, and then takes many answers at once: waking it for each would cost
# much of the rate.
_NAP_SECONDS = 0.005
_LEAST_AHEAD = 64
_AHEAD_FOR_EACH_CALL = 4
_MOST_BYTES_AHEAD = 64 << 20
_BYTES_OF_AN_EMPTY_EVENT = 4 << 10
_GRACE_SECONDS = 2
_UNAVAILABLE = ("StatusCode.UNAVAILABLE", "503")
_UNANSWERED = (*_UNAVAILABLE, "StatusCode.DEADLINE_EXCEEDED", "StatusCode.CANCELLED")


@dataclass(frozen=True)
class Sender:
    """Gets answers from a model, with up to `concurrency` events or sequences under way."""

    client: Client
    model: str
    signature: Signature
    concurrency: int = 1
    options: Mapping[str, Any] = field(default_factory=dict)
    """Keywords of `Client.infer`. A `sequence_id` is the caller's to end."""
    watch: Callable[[Response | InferenceServerException], None] = lambda _: None
    """Sees each reply to a wanted event as it comes, on another thread."""

    def __call__(self, events: Iterable[Event]) -> Generator[Answered, None, None]:
        with contextlib.closing(_Run(self)) as run:
            for event in events:
                run.add(event)
                while run.is_far_ahead() and (run.has_answer() or not run.needs_a_step()):
                    yield from run.advance()
            run.end_sequences()
            while run.requests:
                yield from run.advance()


@dataclass(eq=False)
class _Request:
    event: Event
    step: Step
    size: int
    replies: list[Reply] = field(default_factory=list)
    failure: Exception | None = None
    """One that is not the event's own, and so ends the run."""
    done: bool = False


@dataclass
class _Sequence:
    steps: SimpleQueue[_Request | None] = field(default_factory=SimpleQueue)
    last: _Request | None = None


class _Run:
    """Each sequence is one task of the pool, and a plain event is a sequence of one step.

    A thread keeps to one sequence until it ends, because a model has only so many slots: threads
    that all waited for a slot would leave none to end the sequences that hold them.
    """

    def __init__(self, sender: Sender) -> None:
        self.requests: deque[_Request] = deque()
        """All whose answers have not been handed on."""
        self._sender, self._client = sender, sender.client.for_other_threads()
        # Unlike concurrent.futures, this takes no lock that Ctrl-C could leave held, and a call
        # that hangs does not keep Python from exiting.
        self._pool = ThreadPool(sender.concurrency)
        self._tasks: deque[AsyncResult[None]] = deque()
        self._open: dict[str, _Sequence] = {}
        self._bytes = self._starts = 0
        self._stopped = False
        self._gone: Exception | None = None

    def add(self, event: Event) -> None:
        size = _BYTES_OF_AN_EMPTY_EVENT + sum(array.nbytes for array in event.inputs.values())
        request = _Request(event, event.step or Step("", True, True), size)
        self.requests.append(request)
        self._bytes += size
        self._starts += request.step.start
        if (sequence := self._open.get(request.step.sequence)) is None:
            sequence = self._open[request.step.sequence] = _Sequence()
            self._tasks.append(self._pool.apply_async(self._send_sequence, [sequence.steps]))
        sequence.last = request
        sequence.steps.put(request)
        if request.step.end:
            self._open.pop(request.step.sequence).steps.put(None)

    def end_sequences(self) -> None:
        while self._open:
            self._open.popitem()[1].steps.put(None)

    def is_far_ahead(self) -> bool:
        calls = self._sender.concurrency
        holds_much = len(self.requests) > calls and self._bytes >= _MOST_BYTES_AHEAD
        return holds_much or self._starts > max(_LEAST_AHEAD, _AHEAD_FOR_EACH_CALL * calls)

    def has_answer(self) -> bool:
        return self.requests[0].done

    def needs_a_step(self) -> bool:
        """Whether a sequence that is under way has sent all of its steps that were read."""
        return any(each.last and each.last.done for each in self._open.values())

    def advance(self) -> Iterator[Answered]:
        """Hands on the first answer if it has come, and otherwise waits a little."""
        while self._tasks and self._tasks[0].ready():
            self._tasks.popleft().get()
        if not self.has_answer():
            time.sleep(_NAP_SECONDS)
            return
        if failure := self.requests[0].failure:
            self.close()
            if lost := [each.event.name for each in self.requests if each.failure and each.replies]:
                say(f'"{self._sender.model}" has gone. Events under way: {", ".join(lost)}')
            raise failure
        request = self.requests.popleft()
        self._bytes -= request.size
        self._starts -= request.step.start
        if request.event.wanted:
            yield request.event, request.replies

    def close(self) -> None:
        """Waits a little, since Triton 2.51 can crash when calls are cancelled under load."""
        self._stopped = True
        self.end_sequences()
        deadline = time.monotonic() + _GRACE_SECONDS
        while not all(task.ready() for task in self._tasks) and time.monotonic() < deadline:
            time.sleep(_NAP_SECONDS)
        self._pool.terminate()

    def _send_sequence(self, steps: SimpleQueue[_Request | None]) -> None:
        sender, unended = self._sender, None
        options = {**sender.signature.whole_sequence(), **sender.options}
        while (request := steps.get()) and not self._stopped:
            if request.event.problem:
                request.replies.append(request.event.problem)
            elif self._gone:
                request.failure = self._gone
            else:
                self._send(request, options)
                unended = None if request.step.end or request.failure else request
            request.done = True
        if unended and "sequence_id" not in sender.options:
            # Its last step goes again as an end, or the sequence would keep its slot.
            again = Event(unended.event.name, unended.event.inputs, wanted=False)
            self._send(_Request(again, Step("", False, True), 0), options)

    def _send(self, request: _Request, options: Mapping[str, Any]) -> None:
        sender, event = self._sender, request.event
        options = {"request_id": event.name, **options}
        options["parameters"] = {**event.parameters, **(options.get("parameters") or {})}
        options["outputs"] = options.get("outputs") or event.outputs
        if "sequence_id" in options:
            options |= {"start": request.step.start, "end": request.step.end}

        def keep(reply: Response | InferenceServerException) -> None:
            request.replies.append(reply if isinstance(reply, Response) else _text_of(reply))
            if isinstance(reply, Exception) and self._has_gone(reply):
                request.failure = self._gone = reply
            elif event.wanted:
                sender.watch(reply)

        try:
            if sender.signature.streams:
                self._client.stream(
                    sender.model, event.inputs, **options, on_response=keep, on_error=keep
                )
            else:
                keep(self._client.infer(sender.model, event.inputs, **options))
        except InferenceServerException as error:
            keep(error)
        except Exception as error:  # raised again in the caller's thread
            request.failure = error

    def _has_gone(self, error: InferenceServerException) -> bool:
        return error.status() in _UNAVAILABLE and not self._client.is_live()


def _text_of(error: InferenceServerException) -> str:
    text = str(error.message())
    is_plain = error.status() not in _UNANSWERED or text.startswith(NO_ANSWER)
    return text if is_plain else f"{NO_ANSWER}: {text}"
