"""`dev serve`: the project's server in the foreground, restarted on edits if asked."""

import contextlib
import math
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import click
import watchfiles

from ..errors import DevError, say
from ..project import Project, serve_record
from ..project.server_setup import ServerSetup, with_advice
from ..server import Server, ServerError, startup_log, witness
from ..server.allocators import ALLOCATORS
from ..server.guarded_process import describe_exit
from .command import command
from .options import UNDER, ServerOptions

_TICK_SECONDS = 0.1
_SOURCES = re.compile(r"CMakeLists\.txt|.*\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|icc|inl|ipp|cmake)")
# Triton's wide start-up tables would push the pipeline's own messages off the screen.
_TABLE_LINE = re.compile(r"^(?:I\d{4} [^]\n]*\] *|[+|].*[+|]|)\n", re.MULTILINE)

_FOLLOW_WORKERS = {
    "gdb": ["-x", str(Path(__file__).parents[1] / "server/workers.gdb")],
    "valgrind": ["--trace-children=yes"],
}


@dataclass(frozen=True)
class ServeOptions(ServerOptions):
    watch: Annotated[
        bool,
        click.option(
            "--watch", is_flag=True, help="Rebuild and restart when a source or model changes."
        ),
    ]
    allocator: Annotated[
        str | None,
        click.option(
            "--allocator",
            type=click.Choice(list(ALLOCATORS)),
            help="Preload this in place of glibc's malloc, for large tensors over the network.",
        ),
    ]
    under: Annotated[Sequence[str], UNDER]
    server_args: Annotated[
        Sequence[str], click.argument("server_args", nargs=-1, type=click.UNPROCESSED)
    ]


@command(ServeOptions, passes_on=True)
def serve(options: ServeOptions) -> None:
    """Build, then serve on free local ports.

    SERVER_ARGS go to tritonserver, as in `dev serve --grpc-port=8001 --log-verbose=1`.
    """
    if options.under and options.watch:
        raise click.UsageError("'--watch' would end '--under' at every edit; leave one of them out")
    setup = options.setup(options.server_args)
    setup = replace(setup, under=_following_workers(options.under), allocator=options.allocator)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        (_serve_and_watch if options.watch else _serve)(setup)


def _following_workers(under: Sequence[str]) -> Sequence[str]:
    """The user's own options come last, and so win."""
    for tool, options in _FOLLOW_WORKERS.items():
        if under and under[0].endswith(tool):
            return [under[0], *options, *under[1:]]
    return under


def _serve(setup: ServerSetup) -> None:
    """Until interrupted."""
    server = setup.prepare(timeout=math.inf)
    if setup.under:
        # Ctrl-C is for that program. Unlike SIG_IGN, a handler is not inherited.
        signal.signal(signal.SIGINT, lambda *_: None)
    try:
        with _live(setup.project, server) as relay_log:
            while server.poll() is None:
                relay_log()
                time.sleep(_TICK_SECONDS)
    except DevError as error:
        # One may quit a debugger before the server is ready, and any failure has been seen.
        if not (setup.under and isinstance(error.__cause__, ServerError)):
            raise
    if status := server.poll():
        raise DevError(f"{[*setup.under, 'tritonserver'][0]} {describe_exit(status)}")


def _serve_and_watch(setup: ServerSetup) -> None:
    """Until interrupted. Ports stay the same, and a failed build leaves the last server up."""
    edits = _edits(setup)
    next(edits)  # start watching now, so that no edit during the first build is missed
    ports: list[str] = []
    with contextlib.ExitStack() as current:
        server: Server | None = None
        edited = True
        while True:
            try:
                if edited:
                    fresh = setup.prepare(ports, math.inf)
                    server = None
                    current.close()
                    relay_log = current.enter_context(_live(setup.project, fresh))
                    server, ports = fresh, fresh.port_arguments()
                if server:
                    relay_log()
                    if (status := server.poll()) is not None:
                        server = None
                        current.close()
                        raise DevError(witness.ending(status))
            except DevError as error:
                still = "The last good build is still served. " if server else ""
                say(f"Error: {error}\n{still}Waiting for an edit.")
            if edited := bool(changed := next(edits)):
                say(f"Changed: {', '.join(sorted({Path(path).name for _, path in changed}))}")


def _edits(setup: ServerSetup) -> Iterator[set[tuple[watchfiles.Change, str]]]:
    """Yields at every tick, mostly an empty set."""
    project = setup.project
    root, build_dir = project.root.resolve(), project.build_dir.resolve()
    # With --no-build, only what someone else builds can change what is served.
    own = [each.models for each in project.backends()] if setup.build else project.repositories
    repositories = [path.resolve() for path in [*own, *setup.repositories] if path.is_dir()]
    is_users_file = watchfiles.DefaultFilter()

    def matters(change: watchfiles.Change, name: str) -> bool:
        path = Path(name)
        if not is_users_file(change, name) or path.name.startswith("."):
            return False
        if any(map(path.is_relative_to, repositories)):
            return True
        is_built = path.is_relative_to(root / "build") or path.is_relative_to(build_dir)
        return setup.build and not is_built and bool(_SOURCES.fullmatch(path.name))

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
    """Start `server` and write its record; gives a function that prints what is new in its log."""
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

    stamps = serve_record.stamps_of(project, server.repositories)
    try:
        server.start(while_waiting=relay_log)
    except ServerError as error:
        relay_log()
        raise with_advice(error, project) from error
    try:
        with serve_record.written(project, server, stamps):
            relay_log()
            ready = True
            if startup_log.saw_no_gpu(server.log()):
                say("There is no usable GPU; the CUDA and NVML errors above mean only that.")
            print(
                f"Serving with {server.installation}\n  gRPC     {server.grpc_url}\n"
                f"  HTTP     {server.http_url}\n  metrics  http://{server.metrics_url}/metrics\n"
                "Ready. Call it with `dev infer`; stop it with Ctrl-C.",
                flush=True,
            )
            yield relay_log
    finally:
        if (status := server.poll()) is None:
            server.stop()
            relay_log()
        else:
            relay_log()
            witness.leave_ending(server.log_path, status)
            server.stop()
