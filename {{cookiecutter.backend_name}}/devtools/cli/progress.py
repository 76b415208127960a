"""Follows a run over many events: a progress bar, and Ctrl-C."""

import contextlib
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

import click

INTERRUPTED = 128 + signal.SIGINT
_Item = TypeVar("_Item")
_REDRAW_SECONDS = 0.1
_CLEAR_LINE = "\r\033[K"


class Progress:
    """Ctrl-C ends `over`, but never in the middle of what its caller does with an item."""

    def __init__(self, count: int, owns_terminal: bool = True) -> None:
        self.count, self.done, self.interrupted = count, 0, False
        self._owns_terminal = owns_terminal
        self._draws = owns_terminal and sys.stderr.isatty()
        self._waiting = False
        self._exits = contextlib.ExitStack()

    def __enter__(self) -> "Progress":
        # A batch system's SIGTERM and a closed terminal's SIGHUP keep what is done too, unless
        # under nohup. Under a debugger, Ctrl-C is not ours.
        hangs_up = signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
        others = [signal.SIGHUP] * hangs_up + [signal.SIGINT] * self._owns_terminal
        for number in [signal.SIGTERM, *others]:
            self._exits.callback(signal.signal, number, signal.signal(number, self._interrupt))
        self._start = time.monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def over(self, items: Iterable[_Item]) -> Iterator[_Item]:
        bar = click.progressbar(length=self.count, show_pos=True, file=sys.stderr, width=0)
        drawn = 0.0
        try:
            self._waiting = True
            for item in items:
                self._waiting = False
                self.done += 1
                yield item
                if self._draws and (now := time.monotonic()) > drawn + _REDRAW_SECONDS:
                    bar.update(self.done - bar.pos)
                    drawn = now
                self._waiting = True
                if self.interrupted:
                    break
        except KeyboardInterrupt:
            self.interrupted = True
        finally:
            self._waiting = False
            self.seconds = time.monotonic() - self._start
            if self._draws:
                click.echo(f"{_CLEAR_LINE}\033[?25h", err=True, nl=False)  # with the cursor

    def tell(self, line: str, err: bool = True) -> None:
        if self._draws:
            click.echo(_CLEAR_LINE, err=True, nl=False)
        click.echo(line, err=err)

    def _interrupt(self, *_: object) -> None:
        self.interrupted = True
        if self._waiting:
            raise KeyboardInterrupt
