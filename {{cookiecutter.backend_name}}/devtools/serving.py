"""Runs the project's server: in the foreground, restarting on edits, or for one command."""

import contextlib
import math
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import watchfiles

from . import running, server_log
from .build_tree import same_folder
from .errors import DevError
from .guarded_process import describe_exit
from .model_folder import check_config_name, models_in
from .project import Project
from .server import Server, ServerError
from .server_args import ServerArgs

# Triton's own 30 s would be spent in full whenever a client has left a sequence open.
_EXIT_TIMEOUT = "--exit-timeout-secs=5"
_TICK_SECONDS = 0.1
_LOG_LINES = 50
_SOURCES = re.compile(r"CMakeLists\.txt|.*\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|icc|inl|ipp|cmake)")
# Triton's wide start-up tables would push the pipeline's own messages off the screen.
_TABLE_LINE = re.compile(r"^(?:I\d{4} [^]\n]*\] *|[+|].*[+|]|)\n", re.MULTILINE)


@dataclass(frozen=True)
class ServeOptions:
    project: Project
    executable: str | None = None
    repositories: Sequence[Path] = ()
    args: Sequence[str] = ()
    build: bool = True
    names_build_dir: bool = False
    """Whether the user chose the project's build folder, so that no other will do."""

    def prepare(self, ports: Sequence[str] = (), timeout: float = 600) -> Server:
        """Build, and give a server that is not yet started."""
        if self.build:
            self.project.build()
        repositories = [*self.project.repositories, *self.repositories]
        if (name := ServerArgs(tuple(self.args)).option("model-config-name")) is not None:
            check_config_name(name, models_in(repositories))
        args = [_EXIT_TIMEOUT, *ports, *self.args]
        return Server(repositories, self.executable, args, timeout=timeout)


def why_unfit(serve: running.Running, options: ServeOptions) -> str | None:
    """Why `dev serve` would not answer as a server started now with `options`. This builds."""
    if options.executable or options.repositories or options.args:
        return "`dev serve` was not started with this command's options"
    wanted = options.project.build_dir
    if options.names_build_dir and not same_folder(wanted, serve.build_dir):
        return f"`dev serve` serves {serve.build_dir}, not {wanted}"
    project = replace(options.project, build_dir=serve.build_dir)
    if options.build:
        project.build()
    if changed := serve.outdated(project):
        return (
            f"`dev serve` is out of date: {', '.join(changed)} changed after it started; "
            "restart it, or run it with --watch"
        )
    return None


@contextlib.contextmanager
def find_or_start(options: ServeOptions) -> Iterator[running.Address]:
    """The project's `dev serve`, if it serves what `options` ask for; or else a new server."""
    if serve := running.find(options.project):
        if (reason := why_unfit(serve, options)) is None:
            yield serve.address
            return
        _say(f"{reason}. Starting a server for this command alone.")
    else:
        _say("Starting a server for this command alone; `dev serve` keeps one running.")
    server = options.prepare()
    try:
        server.start()
    except ServerError as error:
        raise _with_advice(error, options.project) from error
    start_up = len(server.log_bytes())
    try:
        yield running.Address.of(server)
    finally:
        # This is the only place to see the pipeline's own messages, or where a dump went.
        lines = server.log_bytes(start_up).decode(errors="replace").splitlines()
        server.stop()
        if len(lines) > _LOG_LINES:
            _say(
                f"The last {_LOG_LINES} of the server's {len(lines)} lines; `dev serve` shows all:"
            )
        for line in lines[-_LOG_LINES:]:
            _say(line)


def serve(options: ServeOptions) -> None:
    """Until interrupted."""
    server = options.prepare(timeout=math.inf)
    with _live(options.project, server) as relay_log:
        while (status := server.poll()) is None:
            relay_log()
            time.sleep(_TICK_SECONDS)
    if status != 0:
        raise DevError(f"tritonserver {describe_exit(status)}")


def serve_and_watch(options: ServeOptions) -> None:
    """Until interrupted. Ports stay the same, and a failed build leaves the last server up."""
    edits = _edits(options)
    next(edits)  # start watching now, so that no edit during the first build is missed
    ports: list[str] = []
    with contextlib.ExitStack() as current:
        server: Server | None = None
        edited = True
        while True:
            try:
                if edited:
                    fresh = options.prepare(ports, math.inf)
                    server = None
                    current.close()
                    relay_log = current.enter_context(_live(options.project, fresh))
                    server, ports = fresh, _port_arguments(fresh)
                if server:
                    relay_log()
                    if (status := server.poll()) is not None:
                        server = None
                        current.close()
                        raise DevError(f"tritonserver {describe_exit(status)}")
            except DevError as error:
                still = "The last good build is still served. " if server else ""
                _say(f"Error: {error}\n{still}Waiting for an edit.")
            if edited := bool(changed := next(edits)):
                _say(f"Changed: {', '.join(sorted({Path(path).name for _, path in changed}))}")


def _edits(options: ServeOptions) -> Iterator[set[tuple[watchfiles.Change, str]]]:
    """Yields at every tick, mostly an empty set."""
    project = options.project
    root, build_dir = project.root.resolve(), project.build_dir.resolve()
    # With --no-build, only what someone else builds can change what is served.
    own = [each.models for each in project.backends()] if options.build else project.repositories
    repositories = [path.resolve() for path in [*own, *options.repositories] if path.is_dir()]
    is_users_file = watchfiles.DefaultFilter()

    def matters(change: watchfiles.Change, name: str) -> bool:
        path = Path(name)
        if not is_users_file(change, name) or path.name.startswith("."):
            return False
        if any(map(path.is_relative_to, repositories)):
            return True
        is_built = path.is_relative_to(root / "build") or path.is_relative_to(build_dir)
        return options.build and not is_built and bool(_SOURCES.fullmatch(path.name))

    return watchfiles.watch(
        root,
        *repositories,
        watch_filter=matters,
        rust_timeout=int(_TICK_SECONDS * 1000),
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )


@contextlib.contextmanager
def _live(project: Project, server: Server) -> Iterator[Callable[[], None]]:
    """Start and announce `server`; gives a function that prints what is new in its log."""
    shown, pid, ready = 0, 0, False

    def relay_log() -> None:
        nonlocal shown, pid
        if pid != server.pid:  # a lost port means a new process and a new log
            shown, pid = 0, server.pid
        fresh = server.log_bytes(shown)
        lines = fresh[: fresh.rfind(b"\n") + 1]
        text = lines.decode(errors="replace")
        print(text if ready else _TABLE_LINE.sub("", text), end="", file=sys.stderr, flush=True)
        shown += len(lines)

    stamps = running.stamps_of(project, server.repositories)
    try:
        server.start(while_waiting=relay_log)
    except ServerError as error:
        relay_log()
        raise _with_advice(error, project) from error
    try:
        with running.announced(project, server, stamps):
            relay_log()
            ready = True
            if server_log.saw_no_gpu(server.log()):
                _say("There is no usable GPU; the CUDA and NVML errors above mean only that.")
            print(
                f"Serving with {server.installation}\n  gRPC     {server.grpc_url}\n"
                f"  HTTP     {server.http_url}\n  metrics  http://{server.metrics_url}/metrics\n"
                "Ready. Call it with `dev infer`; stop it with Ctrl-C.",
                flush=True,
            )
            yield relay_log
    finally:
        server.stop()
        relay_log()


def _with_advice(error: ServerError, project: Project) -> DevError:
    lines = [str(error)]
    for backend in project.backends():
        if str(backend.repository) in error.reason and "libtriton_" not in error.reason:
            lines.append(f"That is the build's copy, which it overwrites; edit {backend.models}.")
    return DevError("\n".join([*dict.fromkeys(lines), "`dev doctor` may say more."]))


def _port_arguments(server: Server) -> list[str]:
    urls = {"grpc": server.grpc_url, "http": server.http_url, "metrics": server.metrics_url}
    return [f"--{service}-port={url.rpartition(':')[2]}" for service, url in urls.items()]


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
