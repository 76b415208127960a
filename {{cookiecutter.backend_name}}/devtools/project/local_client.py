"""`Client.local()`: a client whose models each run in a `run_pipeline` of their own."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from tritonclient.utils import InferenceServerException

from ..client import Client, Parameter, Response
from ..config.model_folder import served_version
from ..errors import DevError
from .event_socket import Refusal, Request
from .project import Project
from .standalone import Standalone


class LocalClient(Client):
    """It runs one request at a time. A pipeline that has crashed starts again at the next."""

    def __init__(self, project: Project, timeout: float) -> None:
        super().__init__("local", timeout=timeout)
        self.dim_names = project.dim_names
        self._project = project
        self._lock = threading.RLock()
        self._processes: dict[tuple[str, str], Standalone] = {}

    @classmethod
    def of(
        cls, start: str | Path | None, build_dir: str | Path | None, build: bool, timeout: float
    ) -> "LocalClient":
        project = Project.find(*(None if p is None else Path(p) for p in (start, build_dir)))
        if build:
            project.build()
        return cls(project, timeout)

    def __reduce__(self) -> tuple[Any, ...]:
        return LocalClient, (self._project, self.timeout)

    def close(self) -> None:
        with self._lock, contextlib.ExitStack() as stack:
            for process in set(self._processes.values()):
                stack.push(process)
            self._processes.clear()

    def for_other_threads(self) -> Client:
        return self

    def is_live(self) -> bool:
        return True

    def config(self, model: str, version: str = "") -> Any:
        with self._lock:
            return self._process(model, version).config

    def infer(
        self,
        model: str,
        inputs: Mapping[str, Any],
        outputs: Iterable[str] | None = None,
        parameters: Mapping[str, Parameter] | None = None,
        sequence_id: int | str = 0,
        start: bool = False,
        end: bool = False,
        *,
        version: str = "",
        request_id: str = "",
    ) -> Response:
        if self.config(model, version).model_transaction_policy.decoupled:
            message = f'"{model}" sends a stream; call it with stream()'
            raise InferenceServerException(message, "StatusCode.UNIMPLEMENTED")
        arguments = model, inputs, outputs, parameters, sequence_id, start, end
        return self.stream(*arguments, version=version, request_id=request_id)[0]

    def stream(
        self,
        model: str,
        inputs: Mapping[str, Any],
        outputs: Iterable[str] | None = None,
        parameters: Mapping[str, Parameter] | None = None,
        sequence_id: int | str = 0,
        start: bool = False,
        end: bool = False,
        *,
        version: str = "",
        request_id: str = "",
        on_response: Callable[[Response], None] | None = None,
        on_error: Callable[[InferenceServerException], None] | None = None,
    ) -> list[Response]:
        """The responses all come when the request has ended."""
        arrays, step = self._typed(model, version, inputs), (sequence_id, start, end)
        request = Request(request_id, arrays, parameters or {}, list(outputs or ()), step)
        with self._lock:
            process = self._process(model, version)
            if process.signature.keeps_state and not sequence_id:
                message = f'"{model}" takes sequences; give a sequence_id'
                raise InferenceServerException(message, "StatusCode.INVALID_ARGUMENT")
            replies = process.ask(request, self.timeout)
        errors: list[InferenceServerException] = []
        responses = []
        for reply in replies:
            if isinstance(reply, Refusal):
                (on_error or errors.append)(InferenceServerException(reply, reply.status))
            else:
                responses.append(_as_configured(reply, process))
                if on_response:
                    on_response(responses[-1])
        if errors:
            raise errors[0]
        return responses

    def _connect(self) -> Any:
        raise DevError("a local client has no server, and so no tritonclient")

    def _process(self, model: str, version: str) -> Standalone:
        if (model, version) not in self._processes:
            folder = self._project.model(model).path
            if model not in self._project.models() or not (folder / version).is_dir():
                known = ", ".join(self._project.models())
                message = f"there is no {folder / version} that this code serves, only {known}"
                raise InferenceServerException(message, "StatusCode.NOT_FOUND")
            config = self._project.own_config(model)
            number = version or str(served_version(config))
            if (model, number) not in self._processes:
                words = "--model-dir", folder, "--model-version", number, "--quiet"
                command = list(map(str, (self._project.program_for(config), *words)))
                self._processes[model, number] = Standalone(command, {}, detached=True).__enter__()
            self._processes[model, version] = self._processes[model, number]
        return self._processes[model, version]


def _as_configured(response: Response, process: Standalone) -> Response:
    """run_pipeline gives the declared shapes, and a server those before any reshape."""
    for name, array in response.items():
        tensor = process.signature.outputs[name]
        response[name] = array.reshape(tensor.before_reshape(array.shape))
    return response
