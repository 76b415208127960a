"""Uses the running `dev serve` where it would answer as a new server would."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import replace

from ..cmake.build_tree import same_folder
from ..errors import DevError, say
from ..server import ServerError, startup_log
from ..server.ports import Address
from ..server.witness import Witness
from . import serve_record
from .server_setup import ServerSetup, with_advice

_LOG_LINES = 50


def why_unfit(serve: serve_record.ServeRecord, setup: ServerSetup) -> str | None:
    """Why `dev serve` would not answer as a server started now with `setup`. This builds."""
    if setup.executable or setup.repositories or setup.args or setup.parameters:
        return "`dev serve` was not started with this command's options"
    wanted = setup.project.build_dir
    if setup.names_build_dir and not same_folder(wanted, serve.build_dir):
        return f"`dev serve` serves {serve.build_dir}, not {wanted}"
    project = replace(setup.project, build_dir=serve.build_dir)
    if setup.build:
        project.build()
    if changed := serve.outdated(project):
        return (
            f"`dev serve` is out of date: {', '.join(changed)} changed after it started; "
            "restart it, or run it with --watch"
        )
    return None


@contextlib.contextmanager
def find_or_start(setup: ServerSetup, keys: Collection[str] = ()) -> Iterator[Address]:
    """The project's `dev serve`, if it serves what `setup` asks for; or else a new server."""
    if serve := serve_record.read(setup.project):
        if (reason := why_unfit(serve, setup)) is None:
            with witnessed(serve.witness(), always=False, keys=keys):
                yield serve.address
            return
        say(f"{reason}. Starting a server for this command alone.")
    else:
        say("Starting a server for this command alone; `dev serve` keeps one running.")
    server = setup.prepare()
    try:
        server.start()
    except ServerError as error:
        raise with_advice(error, setup.project) from error
    try:
        with witnessed(server.witness(), always=True):
            yield server.address
    finally:
        server.stop()


@contextlib.contextmanager
def witnessed(witness: Witness, always: bool, keys: Collection[str] = ()) -> Iterator[None]:
    """Shows the server's log after a failure, or `always`; its death becomes the error.

    `keys` are the request parameters that are sent. The server warns of an unread one only once.
    """
    shows = always
    try:
        yield
    except Exception as error:
        shows = True
        if death := witness.death():
            raise DevError(death) from error
        raise
    finally:
        # With no `dev serve`, this is the only place to see the pipeline's own messages.
        news = witness.news()
        if shows:
            _show(news)
        earlier = startup_log.unread_parameters(witness.whole_log()) if keys else {}
        unread = {key: earlier[key] for key in keys if key in earlier}
        for warning in (unread | startup_log.unread_parameters(news)).values():
            say(f"Warning: {warning}")
        witness.close()


def _show(log: str) -> None:
    lines = [line for line in log.splitlines() if not startup_log.unread_parameters(line)]
    if len(lines) <= _LOG_LINES:
        shown = lines
    elif report := startup_log.crash_report(log):
        shown = report.splitlines()[: 2 * _LOG_LINES]
        say(f"The first crash in the server's {len(lines)} lines; `dev serve` shows all:")
    else:
        shown = lines[-_LOG_LINES:]
        say(f"The last {_LOG_LINES} of the server's {len(lines)} lines; `dev serve` shows all:")
    for line in shown:
        say(line)
