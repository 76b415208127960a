"""A real Triton server on free loopback ports, for as long as a `with` block lasts."""

import contextlib
import itertools
import os
import shlex
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from ..config.model_folder import models_in
from ..errors import DevError, say
from . import allocators, ports, preload, python_backend, startup_log
from .arguments import ServerArgs
from .elf import Loader
from .guarded_process import GuardedProcess
from .installation import find_server
from .witness import Witness, ending

_SERVICES = ("http", "grpc", "metrics")
_ATTEMPTS = 5
_POLL_SECONDS = 0.02


class ServerError(DevError):
    """The server did not start. `reason` is Triton's own explanation, `log` all that it wrote."""

    def __init__(self, summary: str, log: str, reason: str = "") -> None:
        self.log = log
        self.reason = reason or startup_log.failure_reason(log)
        super().__init__(f"{summary}:\n{self.reason}" if self.reason else summary)


class Server:
    """Entering returns once every model has loaded, or raises `ServerError` with the reason.

    `executable` is anything that `dev serve --server` takes. `args` override the defaults, ports
    included. `env` is added for the server alone. `wrapper` goes before the server's command
    line, as in `["valgrind", "--tool=callgrind"]`. With `terminal`, that command has this
    process's input and output, and there is no log to read. `allocator` is one of
    `ALLOCATORS`, for the server and its workers.
    """

    http_url: str
    grpc_url: str
    metrics_url: str
    _process: GuardedProcess

    def __init__(
        self,
        repositories: str | Path | Iterable[str | Path],
        executable: str | Path | None = None,
        args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        *,
        wrapper: Sequence[str] = (),
        timeout: float = 300,
        terminal: bool = False,
        allocator: str | None = None,
    ) -> None:
        if isinstance(repositories, str | Path):
            repositories = [repositories]
        self.repositories = [Path(repository).absolute() for repository in repositories]
        for repository in self.repositories:
            if not repository.is_dir():
                raise DevError(f"the model repository {repository} is not a folder")
        self.installation = find_server(executable)
        self._args = ServerArgs(tuple(args))
        self.name = self._args.option("id") or f"triton-{uuid.uuid4().hex[:12]}"
        self._env = dict(env or {})
        self._wrapper = list(wrapper)
        self._timeout = timeout
        self._terminal = terminal
        self._allocator = allocator
        self._links = contextlib.ExitStack()

    def __enter__(self) -> "Server":
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def address(self) -> ports.Address:
        return ports.Address(self.grpc_url, self.http_url, self.metrics_url)

    @property
    def log_path(self) -> str:
        return self._process.output_path

    def port_arguments(self) -> list[str]:
        """What makes another server listen where this one does."""
        urls = {"grpc": self.grpc_url, "http": self.http_url, "metrics": self.metrics_url}
        return [f"--{service}-port={url.rpartition(':')[2]}" for service, url in urls.items()]

    def witness(self) -> Witness:
        return Witness(self.address, self.name, self.log_path, self.poll)

    def poll(self) -> int | None:
        """The exit status, or None while the server runs."""
        return self._process.poll()

    def log(self) -> str:
        """All that the server has written; still readable after it stops."""
        return self.log_bytes().decode(errors="replace")

    def log_bytes(self, offset: int = 0) -> bytes:
        return self._process.output(offset) if hasattr(self, "_process") else b""

    def start(self, while_waiting: Callable[[], None] = lambda: None) -> "Server":
        environment = self._environment()
        libraries = self._newer_libraries(environment)
        if self._allocator:
            prefix = self.installation.prefix()
            libraries.append(Path(allocators.library_of(self._allocator, prefix)))
        attempts_left = _ATTEMPTS
        while True:
            attempts_left -= 1
            try:
                self._start_once(
                    environment | self._preloading(libraries, environment), while_waiting
                )
            except ServerError as error:
                if not (attempts_left and self._lost_a_free_port(error)):
                    raise
            else:
                return self

    def stop(self, timeout: float = 40) -> int:
        """Ask the server to finish, kill it after `timeout` seconds, and give its exit status."""
        with self._links:
            return self._process.stop(timeout)

    def restart(self) -> None:
        """On the same ports, with a new log."""
        self.stop()
        self._args = ServerArgs((*self._args.words, *self.port_arguments()))
        self.start()

    def _start_once(self, environment: dict[str, str], while_waiting: Callable[[], None]) -> None:
        with contextlib.ExitStack() as reservations:
            chosen = {s: self._args.port(s) or ports.reserve(reservations) for s in _SERVICES}
            self.http_url, self.grpc_url, self.metrics_url = (
                f"{self._args.host(service)}:{port}" for service, port in chosen.items()
            )
            self._process = GuardedProcess(self._command(chosen), environment, self._terminal)
            try:
                self._wait_until_ready(while_waiting)
            except BaseException:
                self.stop(timeout=0)
                raise

    def _command(self, chosen: Mapping[str, str]) -> list[str]:
        defaults = [
            f"--id={self.name}",
            # Metrics follow the HTTP address; 23.04 has no option of their own.
            f"--http-address={ports.LOOPBACK}",
            f"--grpc-address={ports.LOOPBACK}",
            *(f"--{service}-port={port}" for service, port in chosen.items()),
            *self.installation.default_arguments(),
        ]
        return [
            *self.installation.server_prefix(self.repositories),
            *self._wrapper,
            str(self.installation.executable),
            *(f"--model-repository={self._shell_safe(folder)}" for folder in self.repositories),
            *defaults,
            *self._args.words,  # Triton keeps an option's last value
        ]

    def _shell_safe(self, repository: Path) -> Path:
        """The Python backend gives a model's path to a shell unquoted, and hangs on a space."""
        if shlex.quote(str(repository)) == str(repository) or not _has_python_model(repository):
            return repository
        return self._link_to(repository)

    def _link_to(self, path: Path) -> Path:
        link = Path(self._links.enter_context(tempfile.TemporaryDirectory()), "link")
        link.symlink_to(path)
        return link

    def _environment(self) -> dict[str, str]:
        environment = {**os.environ, **self.installation.variables(self._env)}
        environment.pop("AIP_MODE", None)  # would open a Vertex AI endpoint on every interface
        home = self.installation.home
        if self.installation.image is None and python_backend.has_launcher(home):
            needed = any(map(_has_python_model, self.repositories))
            loads_later = self._args.loads_models_later()
            if needed or loads_later:
                try:
                    environment |= python_backend.environment(
                        home, environment.get("PYTHONPATH", "")
                    )
                except DevError:
                    if not loads_later:
                        raise
        return environment

    def _newer_libraries(self, environment: Mapping[str, str]) -> list[Path]:
        backends = self._args.option("backend-directory")
        binaries = preload.binaries_in(self.repositories, Path(backends) if backends else None)
        loader = Loader(self.installation.prefix(self.repositories), environment)
        libraries = list(preload.needed(binaries, self.installation, loader).values())
        if libraries:
            say(
                "The backend's C++ runtime is newer than the server's, so the server starts, as it "
                f"must in production, with {preload.setting(self.installation, libraries)}"
            )
        return libraries

    def _preloading(self, libraries: Sequence[Path], env: Mapping[str, str]) -> dict[str, str]:
        if not libraries:
            return {}
        # Ours come last, since a sanitizer must be first. The variable cannot quote a space.
        ours = [self._link_to(path) if " " in str(path) else path for path in libraries]
        paths = [*preload.already(self.installation, env), *ours]
        return self.installation.variables({"LD_PRELOAD": ":".join(map(str, paths))})

    def _wait_until_ready(self, while_waiting: Callable[[], None]) -> None:
        # Triton opens its ports only after loading its models, and exits if one fails.
        deadline = time.monotonic() + self._timeout
        while not self._listening():
            if (status := self.poll()) is not None:
                raise ServerError(ending(status), self.log(), self._twins())
            if time.monotonic() > deadline:
                raise ServerError(f"tritonserver was not ready in {self._timeout:g} s", self.log())
            while_waiting()
            time.sleep(_POLL_SECONDS)

    def _twins(self) -> str:
        """Triton does not say where the models of one name are."""
        if not startup_log.met_a_name_twice(self.log()):
            return ""
        models = models_in(self.repositories)
        return "\n".join(
            f'{one} and {other} are both the model "{one.name}"; rename one, leave its repository '
            "out, or pass --model-namespacing=true"
            for one, other in itertools.combinations(models, 2)
            if one.name == other.name
        )

    def _listening(self) -> bool:
        if self._args.enables("http") and ports.server_name(self.http_url) != self.name:
            return False
        urls = {"grpc": self.grpc_url, "metrics": self.metrics_url}
        if not all(ports.accepts(url) for name, url in urls.items() if self._args.enables(name)):
            return False
        # What accepted may be whoever took the port, so give the server a moment to say so.
        time.sleep(_POLL_SECONDS)
        return self.poll() is None and not startup_log.lost_port(self.log())

    def _lost_a_free_port(self, error: ServerError) -> bool:
        fixed = filter(None, map(self._args.port, _SERVICES))
        return startup_log.lost_port(error.log) and not any(f":{p}" in error.reason for p in fixed)


def _has_python_model(repository: Path) -> bool:
    return any(repository.glob("*/*/*.py"))
