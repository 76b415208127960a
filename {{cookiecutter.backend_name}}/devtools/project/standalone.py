"""Runs many events through one `run_pipeline`. Its event_socket.h says how the two talk."""

import contextlib
import itertools
import json
import shlex
import signal
import socket
import subprocess
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf import json_format
from tritonclient.grpc import model_config_pb2

from ..client import Parameter, Response
from ..client.events import NO_ANSWER, Answer, Answered, Event
from ..errors import DevError, say
from ..formats.request_dump import parameters_from
from ..server.guarded_process import describe_exit
from ..tensors import Array, Signature, datatype_of, from_wire, to_wire

_KINDS = {str: "string", int: "integer", bool: "bool", float: "double"}
_STANDARD_ERROR = 2
_ENDED = "it ended the pipeline"
# In the order of tp::ErrorCode.
_STATUSES = (
    *("UNKNOWN", "INTERNAL", "NOT_FOUND", "INVALID_ARGUMENT"),
    *("UNAVAILABLE", "UNIMPLEMENTED", "ALREADY_EXISTS", "CANCELLED"),
)


@dataclass(frozen=True)
class Request:
    id: str
    inputs: Mapping[str, Array]
    parameters: Mapping[str, Parameter]
    outputs: Sequence[str]
    step: tuple[int | str, bool, bool] | None
    """Its sequence's id, start and end. With none, it is a whole sequence if it must be."""


class Refusal(str):
    """An error's message, with the status that gRPC would give it."""

    status: str

    @classmethod
    def of(cls, message: str, status: str) -> "Refusal":
        refusal = cls(message)
        refusal.status = f"StatusCode.{status}"
        return refusal


class Standalone:
    """An `Answering`. After a crash it starts the program again, unless that is `wrapped`."""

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
            self._process.kill()
        status = self._stop()
        # Ctrl-C reaches the program too.
        if status > 0 or (status < 0 and not self._busy and -status != signal.SIGINT):
            message = f"after the last event, {self._ending(status)}"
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
        replies: list[Response | Refusal] = []
        self._set_timeout(timeout)
        self._busy = True
        try:
            self._send(request)
            while True:
                header, response = self._receive()
                if "error" in header:
                    replies.append(Refusal.of(header["error"], _STATUSES[header["code"]]))
                elif "last" not in header:
                    replies.append(response)
                if "last" in header:
                    break
        except TimeoutError:
            self._kill()
            return [Refusal.of(f"{NO_ANSWER} in {timeout:g} s", "DEADLINE_EXCEEDED")]
        except (EOFError, OSError):
            self._busy = False
            return [Refusal.of(f"{_ENDED}: {self._ending(self._stop())}", "INTERNAL")]
        self._busy = False
        if header.get("fatal"):
            self._stop()
        return replies

    def _kill(self) -> None:
        self._process.kill()
        self._stop()
        self._busy = False

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            command = [*self._command, "--events", str(theirs.fileno())]
            try:
                self._process = subprocess.Popen(
                    command,
                    stdout=self._stdout,
                    pass_fds=[theirs.fileno()],
                    start_new_session=self._detached,
                )
            except OSError as error:
                raise DevError(f"cannot run {command[0]}: {error.strerror}") from error
            self._channel = ours.makefile("rwb")
            # The file keeps `ours` open, and takes its time-out.
            self._set_timeout, self._socket = ours.settimeout, ours.dup()
        threading.Thread(target=_hang_up, args=[self._process, self._socket], daemon=True).start()
        self._running = True
        try:
            greeting, _ = self._receive()
        except (EOFError, OSError):
            raise DevError(f"before the first event, {self._ending(self._stop())}") from None
        self.config = _config(greeting["config"], greeting["stream"])
        self.signature = Signature.of(self.config)

    def _stop(self) -> int:
        self._running = False
        with contextlib.suppress(OSError):  # what could not be sent
            self._channel.close()
        with contextlib.suppress(OSError):  # `_hang_up` has closed it
            self._socket.shutdown(socket.SHUT_RDWR)
        return self._process.wait()

    def _ending(self, status: int) -> str:
        return f"{Path(self._command[0]).name} {describe_exit(status)}"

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

    def _send(self, request: Request) -> None:
        raw = {name: to_wire(array) for name, array in request.inputs.items()}
        header: dict[str, Any] = {
            "id": request.id,
            "parameters": [_parameter(*item) for item in request.parameters.items()],
            "outputs": request.outputs,
            "tensors": [
                {"name": name, "type": datatype_of(a), "shape": a.shape, "bytes": len(raw[name])}
                for name, a in request.inputs.items()
            ],
        }
        if request.step:
            header |= dict(zip(("sequence", "start", "end"), request.step, strict=True))
        self._channel.writelines([json.dumps(header).encode(), b"\n", *raw.values()])
        self._channel.flush()

    def _receive(self) -> tuple[dict[str, Any], Response]:
        if not (line := self._channel.readline()).endswith(b"\n"):
            raise EOFError
        header, arrays = json.loads(line), Response()
        arrays.parameters = parameters_from(header.get("parameters", ()))
        for tensor in header["tensors"]:
            if len(raw := self._channel.read(tensor["bytes"])) < tensor["bytes"]:
                raise EOFError
            arrays[tensor["name"]] = from_wire(raw, tensor["type"], tensor["shape"])
        return header, arrays


def _hang_up(process: "subprocess.Popen[bytes]", channel: socket.socket) -> None:
    """A child that the pipeline has forked holds the other end open, even after a crash."""
    with channel:
        process.wait()
        channel.shutdown(socket.SHUT_RDWR)


def parameter_text(value: Parameter) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _parameter(key: str, value: Parameter) -> dict[str, str]:
    return {"key": key, "kind": _KINDS[type(value)], "value": parameter_text(value)}


def _config(config: Mapping[str, Any], streams: bool) -> Any:
    """Of these fields only, as the others may be spelt in ways that only the text format allows."""

    def tensor(entry: Mapping[str, Any]) -> dict[str, Any]:
        kept = {key: entry[key] for key in ("name", "data_type", "dims", "reshape") if key in entry}
        return {**kept, "optional": bool(entry.get("optional"))}

    fields = {
        **{side: list(map(tensor, config.get(side) or ())) for side in ("input", "output")},
        "max_batch_size": config["max_batch_size"],
        "model_transaction_policy": {"decoupled": streams},
    }
    if (batching := config.get("sequence_batching")) is not None:
        fields["sequence_batching"] = {
            "iterative_sequence": bool(batching.get("iterative_sequence"))
        }
    message = model_config_pb2.ModelConfig()
    return json_format.ParseDict(fields, message, ignore_unknown_fields=True)
