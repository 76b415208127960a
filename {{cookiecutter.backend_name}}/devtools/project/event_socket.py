"""Our end of a socket to `run_pipeline`. Its event_socket.h and events.h say how the two talk."""

import contextlib
import json
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..client import Parameter, Response
from ..formats.request_dump import parameters_from
from ..tensors import Array, datatype_of, from_wire, to_wire

Header = dict[str, Any]
_KINDS = {str: "string", int: "integer", bool: "bool", float: "double"}
# In the order of tp::ErrorCode.
STATUSES = (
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


class EventSocket:
    """Raises EOFError or OSError once the other end has gone."""

    def __init__(self) -> None:
        self._socket, self.other_end = socket.socketpair()
        self._file = self._socket.makefile("rwb")
        self.set_timeout = self._socket.settimeout

    def hang_up(self) -> None:
        """Any thread may. What has come can still be read."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        with contextlib.suppress(OSError), self._socket:  # what could not be sent
            self._file.close()

    def send(self, header: Header, arrays: Mapping[str, Array]) -> None:
        raw = {name: to_wire(array) for name, array in arrays.items()}
        tensors = [
            {"name": name, "type": datatype_of(a), "shape": a.shape, "bytes": len(raw[name])}
            for name, a in arrays.items()
        ]
        line = json.dumps({**header, "tensors": tensors}).encode()
        self._file.writelines([line, b"\n", *raw.values()])
        self._file.flush()

    def receive(self) -> tuple[Header, Response]:
        if not (line := self._file.readline()).endswith(b"\n"):
            raise EOFError
        header, arrays = json.loads(line), Response()
        arrays.parameters = parameters_from(header.get("parameters", ()))
        for tensor in header["tensors"]:
            if len(raw := self._file.read(tensor["bytes"])) < tensor["bytes"]:
                raise EOFError
            arrays[tensor["name"]] = from_wire(raw, tensor["type"], tensor["shape"])
        return header, arrays

    def send_request(self, request: Request, **more: Any) -> None:
        parameters = [
            {"key": key, "kind": _KINDS[type(value)], "value": parameter_text(value)}
            for key, value in request.parameters.items()
        ]
        header = {"id": request.id, "parameters": parameters, "outputs": request.outputs, **more}
        if request.step:
            header |= dict(zip(("sequence", "start", "end"), request.step, strict=True))
        self.send(header, request.inputs)

    def receive_answer(self) -> tuple[list[Response | Refusal], Header]:
        """With the header of its last message."""
        replies: list[Response | Refusal] = []
        while True:
            header, response = self.receive()
            if "error" in header:
                replies.append(Refusal.of(header["error"], STATUSES[header["code"]]))
            elif "last" not in header:
                replies.append(response)
            if "last" in header:
                return replies, header


def parameter_text(value: Parameter) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
