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
from pathlib import Path
from typing import Any

from google.protobuf import json_format
from tritonclient.grpc import model_config_pb2

from ..client import Parameter, Response
from ..client.events import Answer, Answered, Event, Reply
from ..errors import DevError, say
from ..formats.request_dump import parameters_from
from ..server.guarded_process import describe_exit
from ..tensors import Signature, datatype_of, from_wire, to_wire

_KINDS = {str: "string", int: "integer", bool: "bool", float: "double"}
_STANDARD_ERROR = 2


class Standalone:
    """An `Answering`. After a crash it starts the program again, unless that is `wrapped`."""

    signature: Signature

    def __init__(
        self,
        command: Sequence[str],
        parameters: Mapping[str, Parameter],
        outputs: Sequence[str] = (),
        wrapped: bool = False,
        quiet: bool = False,
    ) -> None:
        """With `quiet`, what the program prints goes to standard error."""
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

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            command = [*self._command, "--events", str(theirs.fileno())]
            try:
                self._process = subprocess.Popen(
                    command, stdout=self._stdout, pass_fds=[theirs.fileno()]
                )
            except OSError as error:
                raise DevError(f"cannot run {command[0]}: {error.strerror}") from error
            self._channel = ours.makefile("rwb")
            self._socket = ours.dup()
        threading.Thread(target=_hang_up, args=[self._process, self._socket], daemon=True).start()
        self._running = True
        try:
            greeting, _ = self._receive()
        except (EOFError, OSError):
            raise DevError(f"before the first event, {self._ending(self._stop())}") from None
        self.signature = _signature(greeting["config"], greeting["stream"])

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
            self._start()
        replies: list[Reply] = []
        self._busy = True
        try:
            self._send(event)
            while "last" not in (message := self._receive())[0]:
                replies.append(message[0].get("error", message[1]))
        except (EOFError, OSError):
            self._busy = False
            where = f"; --event {shlex.quote(event.name)} --under gdb shows where"
            ending = self._ending(self._stop())
            return [f"it ended the pipeline: {ending}{'' if self._wrapped else where}"]
        except KeyboardInterrupt:
            say(f"\nEvent {event.name} was running.")
            raise
        self._busy = False
        last = message[0]
        if last.get("fatal"):
            self._stop()
        return [*replies, last["error"]] if "error" in last else replies

    def _send(self, event: Event) -> None:
        raw = {name: to_wire(array) for name, array in event.inputs.items()}
        header: dict[str, Any] = {
            "id": event.name,
            "parameters": [
                _parameter(*item) for item in {**event.parameters, **self._parameters}.items()
            ],
            "outputs": self._outputs,
            "tensors": [
                {"name": name, "type": datatype_of(a), "shape": a.shape, "bytes": len(raw[name])}
                for name, a in event.inputs.items()
            ],
        }
        if step := event.step:
            # Numbers, which fit a control of any type.
            number = self._sequences.pop(step.sequence, 0) or next(self._numbers)
            self._sequences |= {} if step.end else {step.sequence: number}
            header |= {"sequence": number, "start": step.start, "end": step.end}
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


def _signature(config: Mapping[str, Any], streams: bool) -> Signature:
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
    return Signature.of(json_format.ParseDict(fields, message, ignore_unknown_fields=True))
