"""Runs many events through one `run_pipeline`."""

import itertools
import shlex
import signal
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..client import Parameter, Response
from ..client.events import NO_ANSWER, Answer, Answered, Event
from ..errors import DevError, say
from ..tensors import Signature
from .event_socket import Refusal, Request
from .pipeline_process import PipelineProcess

_STANDARD_ERROR = 2
_ENDED = "it ended the pipeline"


class Standalone:
    """Gets answers from the program, and restarts it after a crash unless it is `wrapped`."""

    config: Any
    """A `ModelConfig` message, with the fields that `signature` needs."""
    signature: Signature

    def __init__(
        self,
        command: Sequence[str],
        parameters: Mapping[str, Parameter],
        outputs: Sequence[str] = (),
        wrapped: bool = False,
        quiet: bool = False,
        detached: bool = False,
    ) -> None:
        """With `quiet`, the program prints to standard error. `detached`, it gets no Ctrl-C."""
        self._detached = detached
        self._command, self._parameters, self._outputs = command, parameters, outputs
        self._wrapped, self._stdout = wrapped, _STANDARD_ERROR if quiet else None
        self._sequences: dict[str, int] = {}
        self._numbers = itertools.count(1)
        self._running = self._busy = False

    def __enter__(self) -> "Standalone":
        self._start()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if not self._running:
            return
        if self._busy:
            self._process.popen.kill()
        status = self._stop()
        # Ctrl-C reaches the program too.
        if status > 0 or (status < 0 and not self._busy and -status != signal.SIGINT):
            message = f"after the last event, {self._process.ending(status)}"
            if kind is None:
                raise DevError(message)
            say(message)

    def __call__(self, events: Iterable[Event]) -> Iterator[Answered]:
        for event in events:
            answer = [event.problem] if event.problem else self._answer(event)
            if event.wanted:
                yield event, answer

    def ask(self, request: Request, timeout: float | None = None) -> list[Response | Refusal]:
        """A program that has ended starts again first."""
        if self._busy:  # an interrupted request's answer must not pass for this one's
            self._kill()
        if not self._running:
            self._start()
        (socket,), self._busy = self._process.sockets, True
        socket.set_timeout(timeout)
        try:
            socket.send_request(request)
            replies, last = socket.receive_answer()
        except TimeoutError:
            self._kill()
            return [Refusal.of(f"{NO_ANSWER} in {timeout:g} s", "DEADLINE_EXCEEDED")]
        except (EOFError, OSError):
            self._busy = False
            return [Refusal.of(f"{_ENDED}: {self._process.ending(self._stop())}", "INTERNAL")]
        self._busy = False
        if last.get("fatal"):
            self._stop()
        return replies

    def _kill(self) -> None:
        self._process.popen.kill()
        self._stop()
        self._busy = False

    def _start(self) -> None:
        options = {"stdout": self._stdout, "start_new_session": self._detached}
        self._process, self._running = PipelineProcess(self._command, 1, None, **options), True
        try:
            self.config, _ = self._process.greeting()
        except (EOFError, OSError):
            ending = self._process.ending(self._stop())
            raise DevError(f"before the first event, {ending}") from None
        self.signature = Signature.of(self.config)

    def _stop(self) -> int:
        self._running = False
        return self._process.stop()

    def _answer(self, event: Event) -> Answer:
        if not self._running:
            if self._wrapped:
                raise DevError(f"stopped before event {event.name}")
            say("Starting the pipeline again, for the other events.")
        step = None
        if event.step:
            # Numbers, which fit a control of any type.
            number = self._sequences.pop(event.step.sequence, 0) or next(self._numbers)
            self._sequences |= {} if event.step.end else {event.step.sequence: number}
            step = number, event.step.start, event.step.end
        parameters = {**event.parameters, **self._parameters}
        outputs = self._outputs or event.outputs
        try:
            replies = self.ask(Request(event.name, event.inputs, parameters, outputs, step))
        except KeyboardInterrupt:
            say(f"\nEvent {event.name} was running.")
            raise
        if not (self._running or self._wrapped) and str(replies[-1]).startswith(_ENDED):
            return [f"{replies[-1]}; --event {shlex.quote(event.name)} --under gdb shows where"]
        return replies
