"""NumPy in, NumPy out, over gRPC or HTTP. Failures are tritonclient's InferenceServerException."""

import functools
import json
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import tritonclient.grpc
from google.protobuf import json_format
from tritonclient.grpc import model_config_pb2
from tritonclient.utils import InferenceServerException

from ..errors import DevError
from ..tensors import (
    Array,
    DimNames,
    Signature,
    convert,
    datatype_of,
    for_wire,
    from_wire,
    random_inputs,
)
from .headers import Headers, Token
from .tls import SCHEME, Tls

Parameter = str | int | float | bool
PROTOCOLS = ("grpc", "http")
_CHANNEL = [
    ("grpc.max_send_message_length", tritonclient.grpc.MAX_GRPC_MESSAGE_SIZE),
    ("grpc.max_receive_message_length", tritonclient.grpc.MAX_GRPC_MESSAGE_SIZE),
    # Otherwise a refused connection to a restarting server is remembered across clients.
    ("grpc.use_local_subchannel_pool", 1),
]


class Response(dict[str, Array]):
    """The outputs by name, with the response's `parameters`."""

    parameters: dict[str, Parameter]


class Client:
    """One server's client; threads may share it.

    Arrays are sent as they are. Lists and numbers are converted to the model's types.
    A `url` that starts with https:// is reached over TLS, as any is with `tls`.
    A copy that has been pickled connects anew, and has the token.
    """

    def __init__(
        self,
        url: str,
        protocol: str = "grpc",
        timeout: float = 120,
        *,
        tls: Tls | None = None,
        token: Token | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        if protocol not in PROTOCOLS:
            raise DevError(f'the protocol is "grpc" or "http", not {protocol!r}')
        if url.startswith(SCHEME):
            url, tls = url.partition("://")[2], tls or Tls()
        if tls:
            tls.context()
        self.tls = tls
        self.headers = Headers(token, dict(headers or {}))
        self.url = url.removeprefix(f"{protocol}://").rstrip("/")
        _check_address(self.url, protocol)
        self.protocol = protocol
        self.timeout = timeout
        self._local = threading.local()
        self._borrowed: Any = None
        # By model. No server tells them, so whoever knows the project sets this.
        self.dim_names: Callable[[str], DimNames] = lambda _: {}
        self._api: Any = tritonclient.grpc
        if protocol == "http":
            from tritonclient import http  # gevent is slow to import

            self._api = http

    @staticmethod
    def local(
        project: str | Path | None = None,
        *,
        build_dir: str | Path | None = None,
        build: bool = True,
        timeout: float = 120,
    ) -> "Client":
        """Runs the pipelines of the project in or around that folder, with no server."""
        from ..project.local_client import LocalClient

        return LocalClient.of(project, build_dir, build, timeout)

    def __reduce__(self) -> tuple[Any, ...]:
        make = functools.partial(Client, tls=self.tls, **self.headers.keywords())
        return make, (self.url, self.protocol, self.timeout)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if hasattr(self._local, "client"):
            self._local.client.close()
            del self._local.client

    def for_other_threads(self) -> "Client":
        """Over gRPC it borrows this thread's connection, so that they leave none open."""
        other = object.__new__(Client)
        vars(other).update(vars(self))
        other._borrowed = self.triton if self.protocol == "grpc" else None
        return other

    @property
    def triton(self) -> Any:
        """This thread's tritonclient `InferenceServerClient`: load, unload, statistics, ..."""
        if self._borrowed:
            return self._borrowed
        if not hasattr(self._local, "client"):
            self._local.client = self._connect()
        return self._local.client

    def is_live(self) -> bool:
        options = {"client_timeout": self.timeout} if self.protocol == "grpc" else {}
        try:
            return bool(self._over_http(lambda: self.triton.is_server_live(**options)))
        except (InferenceServerException, ValueError):  # the second, from a closed channel
            return False

    def config(self, model: str, version: str = "") -> Any:
        """The `ModelConfig` message in force, with all that the server filled in."""
        if self.protocol == "grpc":
            return self.triton.get_model_config(model, version, client_timeout=self.timeout).config
        found = self._over_http(lambda: self.triton.get_model_config(model, version))
        message = model_config_pb2.ModelConfig()
        return json_format.ParseDict(found, message, ignore_unknown_fields=True)

    def signature(self, model: str, version: str = "") -> Signature:
        return Signature.of(self.config(model, version), lambda: self.dim_names(model))

    def random_inputs(
        self, model: str, shapes: Mapping[str, Sequence[int]] | None = None, seed: int = 0
    ) -> dict[str, Array]:
        """A value for every input. `shapes` include the batch dim."""
        return random_inputs(self.signature(model), shapes or {}, seed)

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
        request = self._request(
            model, inputs, outputs, parameters, sequence_id, start, end, version, request_id
        )
        if self.protocol == "grpc":
            return _grpc_response(self.triton.infer(**request, client_timeout=self.timeout))
        return _http_response(self._over_http(lambda: self.triton.infer(**request)))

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
        """Every response to one request. `on_response` sees each as it arrives.

        The first error is raised when the stream has ended, unless `on_error` takes each.
        """
        if self.protocol != "grpc":
            raise DevError(
                f'this client reads the stream of "{model}" over gRPC only, because Triton\'s HTTP '
                "streams carry no shapes or types; use gRPC, or get the values as JSON with\n"
                f"  curl -N {self.url}/v2/models/{model}/generate_stream -d '{{\"INPUT\": [1, 2]}}'"
            )
        request = self._request(
            model, inputs, outputs, parameters, sequence_id, start, end, version, request_id
        )
        responses: list[Response] = []
        errors: list[Exception] = []

        def receive(result: Any, error: Exception | None) -> None:
            try:
                if error is not None and on_error:
                    on_error(error)
                    return
                if error is not None:
                    raise error
                responses.append(_grpc_response(result))
                if on_response:
                    on_response(responses[-1])
            except Exception as failure:  # raised again below, in the caller's thread
                errors.append(failure)

        # Closing our side makes the server close its own after the final response. That works
        # on releases that cannot mark a response as final.
        connection = self._connect()
        try:
            connection.start_stream(receive, stream_timeout=self.timeout)
            connection.async_stream_infer(**request)
            connection.stop_stream()
        finally:
            connection.stop_stream(cancel_requests=True)
            connection.close()
        if errors:
            raise errors[0]
        return responses

    def infer_columns(
        self,
        model: str,
        events: Any,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        outputs: Sequence[str] = (),
        parameters: Mapping[str, Parameter] | None = None,
        *,
        version: str = "",
        concurrency: int = 8,
    ) -> Any:
        """One request for each row of an Awkward or Arrow array; the answers in the same form."""
        from ..formats.array_calls import infer_rows
        from .sender import Sender

        signature = self.signature(model, version).with_outputs(outputs)
        options = {"outputs": outputs, "parameters": parameters, "version": version}
        choice = {name: [c] if isinstance(c, str) else c for name, c in (columns or {}).items()}
        return infer_rows(Sender(self, model, signature, concurrency, options), events, choice)

    def _connect(self) -> Any:
        options = self.tls.client_options(self.protocol) if self.tls else {}
        if self.protocol == "http":
            options["network_timeout"] = self.timeout
        else:
            local = self.url.startswith(("127.", "localhost:", "[::1]:"))
            options["channel_args"] = [*_CHANNEL, ("grpc.enable_http_proxy", int(not local))]
        connection = self._api.InferenceServerClient(self.url, **options)
        connection.register_plugin(self.headers)
        return connection

    def _over_http(self, call: Callable[[], Any]) -> Any:
        try:
            return call()
        except OSError as error:
            message = f"no answer from {self.url}: {error}"
            raise InferenceServerException(message, "StatusCode.UNAVAILABLE") from error
        except (HTTPException, json.JSONDecodeError) as error:
            message = f"{self.url} does not answer as Triton's HTTP port does; check the port"
            raise InferenceServerException(message, "StatusCode.UNAVAILABLE") from error

    def _request(
        self,
        model: str,
        inputs: Mapping[str, Any],
        outputs: Iterable[str] | None,
        parameters: Mapping[str, Parameter] | None,
        sequence_id: int | str,
        start: bool,
        end: bool,
        version: str,
        request_id: str,
    ) -> dict[str, Any]:
        arrays = self._typed(model, version, inputs)
        return {
            "model_name": model,
            "model_version": version,
            "inputs": [self._input(name, for_wire(array)) for name, array in arrays.items()],
            "outputs": [self._api.InferRequestedOutput(name) for name in outputs or ()] or None,
            "parameters": dict(parameters) if parameters else None,
            "request_id": request_id,
            "sequence_id": sequence_id,
            "sequence_start": start,
            "sequence_end": end,
        }

    def _typed(self, model: str, version: str, inputs: Mapping[str, Any]) -> dict[str, Array]:
        arrays = dict(inputs)
        if untyped := [name for name in arrays if not isinstance(arrays[name], np.ndarray)]:
            signature = self.signature(model, version)
            arrays.update({name: convert(arrays[name], signature.input(name)) for name in untyped})
        return arrays

    def _input(self, name: str, array: Array) -> Any:
        tensor = self._api.InferInput(name, list(array.shape), datatype_of(array))
        tensor.set_data_from_numpy(array)
        return tensor


def _check_address(url: str, protocol: str) -> None:
    if protocol == "grpc" and url.startswith(("dns:", "unix:", "unix-abstract:", "ipv4:", "ipv6:")):
        return  # gRPC's own forms
    try:
        parts = urlsplit(f"//{url}")
        fits = parts.hostname and parts.hostname.encode("idna") and parts.port != 0
    except ValueError:
        fits = False
    if not fits or "://" in url or any(map(str.isspace, url)):
        raise DevError(
            f'"{url}" is not an address for {protocol}; expected HOST:PORT, such as '
            f"127.0.0.1:{8000 if protocol == 'http' else 8001}"
        )


def _grpc_response(result: Any) -> Response:
    message = result.get_response()
    response, raw = Response(), message.raw_output_contents
    for index, output in enumerate(message.outputs):
        if index < len(raw):  # as_numpy takes twice as long
            response[output.name] = from_wire(raw[index], output.datatype, output.shape[:])
        else:
            response[output.name] = result.as_numpy(output.name)
    response.parameters = {
        key: getattr(value, value.WhichOneof("parameter_choice"))
        for key, value in message.parameters.items()
        if not key.startswith("triton_")
    }
    return response


def _http_response(result: Any) -> Response:
    message = result.get_response()
    names = [output["name"] for output in message.get("outputs", ())]
    response = Response({name: result.as_numpy(name) for name in names})
    response.parameters = message.get("parameters", {})
    return response
