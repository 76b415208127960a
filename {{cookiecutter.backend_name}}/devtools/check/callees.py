"""Has a real server answer the calls that the pipeline makes to other models."""

import contextlib
import threading
from typing import Any

from tritonclient.utils import InferenceServerException

from ..client import Client, Response
from ..config.model_folder import models_in
from ..errors import DevError, say
from ..project.event_socket import STATUSES, EventSocket, Header
from ..project.server_setup import ServerSetup
from ..server import Server


class Callees:
    """The server starts at the first call, as most pipelines make none."""

    def __init__(self, setup: ServerSetup, model: str) -> None:
        folders = models_in([*setup.project.repositories, *setup.repositories])
        self.names = sorted({folder.name for folder in folders} - {model})
        self.is_starting = False
        self.failure: DevError | None = None
        """Why the server does not start."""
        self._setup, self._lock = setup, threading.Lock()
        self._server: Server | None = None
        self._streams: dict[str, bool] = {}

    def close(self) -> None:
        with self._lock:
            if self._server:
                self._client.close()
                self._server.stop(timeout=0)
                self._server = None

    def serve(self, socket: EventSocket) -> None:
        """Until the pipeline's process ends."""
        with contextlib.closing(socket), contextlib.suppress(EOFError, OSError):
            while True:
                header, inputs = socket.receive()
                last: Header = {"last": True}
                try:
                    for response in self._call(header, inputs):
                        socket.send({}, response)
                except InferenceServerException as error:
                    status = str(error.status()).removeprefix("StatusCode.")
                    code = STATUSES.index(status) if status in STATUSES else 0
                    last |= {"error": error.message(), "code": code}
                except DevError as error:
                    self.failure = error
                    last["error"] = str(error)
                socket.send(last, {})

    def _call(self, header: Header, inputs: Response) -> list[Response]:
        client, model = self._connected(), header["model"]
        options: dict[str, Any] = {"parameters": inputs.parameters}
        if "sequence" in header:
            options |= {key: header[key] for key in ("start", "end")}
            options["sequence_id"] = header["sequence"]
        if model not in self._streams:
            self._streams[model] = client.signature(model).streams
        if self._streams[model]:
            return client.stream(model, inputs, **options)
        return [client.infer(model, inputs, **options)]

    def _connected(self) -> Client:
        if self._server and self._server.poll() is not None:  # a callee has crashed it
            self.close()
        with self._lock:
            if not self._server:
                say("  starting a server, for the models that the pipeline calls")
                self.is_starting = True
                try:
                    self._server = self._setup.prepare().start()
                finally:
                    self.is_starting = False
                self._client = Client(self._server.grpc_url).for_other_threads()
            return self._client
