"""Runs many events through one `run_pipeline`. Its event_socket.h says how the two talk."""

import contextlib
import json
import shlex
import signal
import socket
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from google.protobuf import json_format
from tritonclient.grpc import model_config_pb2

from ..client import Parameter
from ..client.comparison import Answer, Reply
from ..client.events import Answered, Event
from ..errors import DevError, say
from ..server.guarded_process import describe_exit
from ..tensors import Array, Signature, datatype_of, from_wire, to_wire

_KINDS = {str: "string", int: "integer", bool: "bool", float: "double"}


class Standalone:
    """An `Answering`. After a crash it starts the program again, unless that is `wrapped`."""

    signature: Signature

    def __init__(self, command: Sequence[str], wrapped: bool = False) -> None:
        self._command, self._wrapped = command, wrapped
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
            yield event, [event.problem] if event.problem else self._answer(event)

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            command = [*self._command, "--events", str(theirs.fileno())]
            try:
                self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()])
            except OSError as error:
                raise DevError(f"cannot run {command[0]}: {error.strerror}") from error
            self._channel = ours.makefile("rwb")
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
        header = {
            "id": event.name,
            "parameters": [_parameter(*item) for item in event.parameters.items()],
            "tensors": [
                {"name": name, "type": datatype_of(a), "shape": a.shape, "bytes": len(raw[name])}
                for name, a in event.inputs.items()
            ],
            **dict(zip(("start", "end"), event.step or (), strict=False)),
        }
        self._channel.writelines([json.dumps(header).encode(), b"\n", *raw.values()])
        self._channel.flush()

    def _receive(self) -> tuple[dict[str, Any], Mapping[str, Array]]:
        if not (line := self._channel.readline()).endswith(b"\n"):
            raise EOFError
        header, arrays = json.loads(line), {}
        for tensor in header["tensors"]:
            if len(raw := self._channel.read(tensor["bytes"])) < tensor["bytes"]:
                raise EOFError
            arrays[tensor["name"]] = from_wire(raw, tensor["type"], tensor["shape"])
        return header, arrays


def _parameter(key: str, value: Parameter) -> dict[str, str]:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return {"key": key, "kind": _KINDS[type(value)], "value": text}


def _signature(config: Mapping[str, Any], streams: bool) -> Signature:
    """Of these fields only, as the others may be spelt in ways that only the text format allows."""

    def tensor(entry: Mapping[str, Any]) -> dict[str, Any]:
        kept = {key: entry[key] for key in ("name", "data_type", "dims", "reshape") if key in entry}
        return {**kept, "optional": bool(entry.get("optional"))}

    fields = {
        **{side: list(map(tensor, config.get(side) or ())) for side in ("input", "output")},
        "max_batch_size": config["max_batch_size"],
        "model_transaction_policy": {"decoupled": streams},
        "sequence_batching": {} if "sequence_batching" in config else None,
    }
    message = model_config_pb2.ModelConfig()
    return Signature.of(json_format.ParseDict(fields, message, ignore_unknown_fields=True))
