"""A real Triton server on free loopback ports, for as long as a `with` block lasts."""

import contextlib
import http.client
import json
import os
import shlex
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from . import python_backend, server_log
from .errors import DevError
from .launch import find_server

LOOPBACK = "127.0.0.1"
_SERVICES = ("http", "grpc", "metrics")
_ATTEMPTS = 5
_POLL_SECONDS = 0.02
# Its input closes when this process ends, however it ends. (The kernel's parent-death signal
# would not do: it fires when the starting *thread* ends.)
_GUARD = """
read -r _
kill -s TERM -- "$1"
for _ in 1 2 3 4 5 6 7 8 9 10; do kill -s 0 -- "-$1" || exit; sleep 0.5; done
kill -s KILL -- "-$1"
"""


class ServerError(DevError):
    """The server did not start. `reason` is Triton's own explanation, `log` all that it wrote."""

    def __init__(self, summary: str, log: str) -> None:
        self.log = log
        self.reason = server_log.failure_reason(log)
        super().__init__(f"{summary}:\n{self.reason}")


class Server:
    """Entering returns once every model has loaded, or raises `ServerError` with the reason.

    `executable` is anything that `dev serve --server` takes. `args` override the defaults, ports
    included. `env` is added for the server alone. `wrapper` goes before the server's command
    line, as in `["valgrind", "--tool=callgrind"]`.
    """

    http_url: str
    grpc_url: str
    metrics_url: str
    _process: subprocess.Popen[bytes]

    def __init__(
        self,
        repositories: str | Path | Iterable[str | Path],
        executable: str | Path | None = None,
        args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        *,
        wrapper: Sequence[str] = (),
        timeout: float = 300,
    ) -> None:
        if isinstance(repositories, str | Path):
            repositories = [repositories]
        self.repositories = [Path(repository).absolute() for repository in repositories]
        for repository in self.repositories:
            if not repository.is_dir():
                raise DevError(f"the model repository {repository} is not a folder")
        self.installation = find_server(executable)
        self.name = self._option(args, "id") or f"triton-{uuid.uuid4().hex[:12]}"
        self._args = list(args)
        self._env = dict(env or {})
        self._wrapper = list(wrapper)
        self._timeout = timeout
        self._guard: subprocess.Popen[bytes] | None = None
        self._final_log = b""
        self._links = contextlib.ExitStack()

    def __enter__(self) -> "Server":
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        return self._process.pid

    def poll(self) -> int | None:
        """The exit status, or None while the server runs."""
        return self._process.poll()

    def log(self) -> str:
        """All that the server has written; still readable after it stops."""
        return self.log_bytes().decode(errors="replace")

    def log_bytes(self, offset: int = 0) -> bytes:
        if self._guard is None:
            return self._final_log[offset:]
        descriptor = self._log.fileno()
        return os.pread(descriptor, max(os.fstat(descriptor).st_size - offset, 0), offset)

    def start(self, while_waiting: Callable[[], None] = lambda: None) -> "Server":
        environment = self._environment()
        attempts_left = _ATTEMPTS
        while True:
            attempts_left -= 1
            try:
                self._start_once(environment, while_waiting)
            except ServerError as error:
                if not (attempts_left and self._lost_a_free_port(error)):
                    raise
            else:
                return self

    def stop(self, timeout: float = 40) -> int:
        """Ask the server to finish, kill it after `timeout` seconds, and give its exit status."""
        if self._guard is not None:
            try:
                self._process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(timeout)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self.pid, signal.SIGKILL)  # Python models are processes of their own
                self._process.wait()
                self._guard.kill()
                self._guard.communicate()
                self._final_log = self.log_bytes()
                self._guard = None
                self._log.close()
                self._links.close()
        return self._process.returncode

    def _start_once(self, environment: dict[str, str], while_waiting: Callable[[], None]) -> None:
        with contextlib.ExitStack() as reservations:
            ports = {
                service: self._option(self._args, f"{service}-port") or _reserve_port(reservations)
                for service in _SERVICES
            }
            self.http_url, self.grpc_url, self.metrics_url = (
                f"{self._host(service)}:{ports[service]}" for service in _SERVICES
            )
            self._spawn(self._command(ports), environment)
            try:
                self._wait_until_ready(while_waiting)
            except BaseException:
                self.stop(timeout=0)
                raise

    def _command(self, ports: Mapping[str, str]) -> list[str]:
        defaults = [
            f"--id={self.name}",
            # Metrics follow the HTTP address; 23.04 has no option of their own.
            f"--http-address={LOOPBACK}",
            f"--grpc-address={LOOPBACK}",
            *(f"--{service}-port={port}" for service, port in ports.items()),
            *self.installation.default_arguments(),
        ]
        return [
            *self.installation.prefix(self.repositories),
            *self._wrapper,
            str(self.installation.executable),
            *(f"--model-repository={self._shell_safe(folder)}" for folder in self.repositories),
            *defaults,
            *self._args,  # Triton keeps an option's last value
        ]

    def _shell_safe(self, repository: Path) -> Path:
        """The Python backend gives a model's path to a shell unquoted, and hangs on a space."""
        if shlex.quote(str(repository)) == str(repository) or not _has_python_model(repository):
            return repository
        link = Path(self._links.enter_context(tempfile.TemporaryDirectory()), "models")
        link.symlink_to(repository)
        return link

    def _environment(self) -> dict[str, str]:
        environment = {**os.environ, **self.installation.variables(self._env)}
        environment.pop("AIP_MODE", None)  # would open a Vertex AI endpoint on every interface
        home = self.installation.home
        if self.installation.image is None and python_backend.has_launcher(home):
            needed = any(map(_has_python_model, self.repositories))
            loads_later = self._option(self._args, "model-control-mode") in {"explicit", "poll"}
            if needed or loads_later:
                try:
                    environment |= python_backend.environment(
                        home, environment.get("PYTHONPATH", "")
                    )
                except DevError:
                    if not loads_later:
                        raise
        return environment

    def _spawn(self, command: list[str], environment: dict[str, str]) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (stop closes it)
        try:
            # In a session of its own, Ctrl-C reaches only us, and we stop the server in order.
            self._process = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            raise DevError(f"cannot run {command[0]}: {error.strerror}") from error
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "guard", str(self.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _wait_until_ready(self, while_waiting: Callable[[], None]) -> None:
        # Triton opens its ports only after loading its models, and exits if one fails.
        deadline = time.monotonic() + self._timeout
        while not self._listening():
            if (status := self.poll()) is not None:
                raise ServerError(f"tritonserver {describe_exit(status)}", self.log())
            if time.monotonic() > deadline:
                raise ServerError(f"tritonserver was not ready in {self._timeout:g} s", self.log())
            while_waiting()
            time.sleep(_POLL_SECONDS)

    def _listening(self) -> bool:
        if self._enabled("http") and server_name(self.http_url) != self.name:
            return False
        urls = {"grpc": self.grpc_url, "metrics": self.metrics_url}
        if not all(_accepts(url) for service, url in urls.items() if self._enabled(service)):
            return False
        # What accepted may be whoever took the port, so give the server a moment to say so.
        time.sleep(_POLL_SECONDS)
        return self.poll() is None and not server_log.lost_port(self.log())

    def _lost_a_free_port(self, error: ServerError) -> bool:
        fixed = filter(None, (self._option(self._args, f"{s}-port") for s in _SERVICES))
        return server_log.lost_port(error.log) and not any(f":{p}" in error.reason for p in fixed)

    def _enabled(self, service: str) -> bool:
        value = self._option(self._args, f"allow-{service}") or "true"
        return value.lower() in {"true", "on", "1"}

    def _host(self, service: str) -> str:
        address = self._option(self._args, f"{service}-address")
        if address is None and service == "metrics":
            return self._host("http")
        return LOOPBACK if address in {None, "0.0.0.0"} else str(address)

    @staticmethod
    def _option(args: Sequence[str], name: str) -> str | None:
        value = None
        for argument, following in zip(args, [*args[1:], None], strict=False):
            key, equals, attached = argument.partition("=")
            if key == f"--{name}":
                value = attached if equals else following
        return value


def describe_exit(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


def server_name(http_url: str) -> str | None:
    """The `--id` of the Triton that answers there, which tells one server from another."""
    try:
        with contextlib.closing(http.client.HTTPConnection(http_url, timeout=2)) as connection:
            connection.request("GET", "/v2")
            return str(json.load(connection.getresponse())["name"])
    except (OSError, http.client.HTTPException, ValueError, LookupError, TypeError):
        return None


def _has_python_model(repository: Path) -> bool:
    return any(repository.glob("*/*/*.py"))


def _accepts(url: str) -> bool:
    host, _, port = url.rpartition(":")
    try:
        socket.create_connection((host, int(port)), timeout=2).close()
    except (OSError, ValueError, OverflowError):
        return False
    return True


def _reserve_port(reservations: contextlib.ExitStack) -> str:
    """Bound but not listening: the kernel offers the port to nobody else, yet Triton can bind."""
    holder = reservations.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((LOOPBACK, 0))
    return str(holder.getsockname()[1])
