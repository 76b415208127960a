"""A test's side of journal.h: what a preloaded library saw, and what it should fail."""

import contextlib
import os
from pathlib import Path

from tests.runtime import building


class Preloaded:
    def __init__(self, folder, *targets):
        self.folder = Path(folder)
        self._journal = self.folder / "journal"
        self._journal.touch()
        # A sanitizer's library has to stay first.
        libraries = [os.environ.get("LD_PRELOAD", ""), *(str(building.built(t)) for t in targets)]
        self.env = {"LD_PRELOAD": " ".join(libraries).strip(), "PRELOAD_FOLDER": str(folder)}

    def events(self, *kinds, since=0):
        """The lines of these kinds so far, each as a tuple of words."""
        lines = (
            tuple(line.split()) for line in self._journal.read_bytes()[since:].decode().splitlines()
        )
        return [line for line in lines if line[0] in kinds]

    @contextlib.contextmanager
    def recording(self, *kinds):
        """A list that afterwards holds the events of the block."""
        since = self._journal.stat().st_size
        events = []
        yield events
        events += self.events(*kinds, since=since)

    @contextlib.contextmanager
    def failing(self, call, status):
        """The next `call` gives `status`, and the block must make that call."""
        link = self.folder / f"fail-{call}"
        link.symlink_to(str(status))
        try:
            yield
            assert not link.is_symlink(), f"nothing called {call}"
        finally:
            link.unlink(missing_ok=True)

    @contextlib.contextmanager
    def always_failing(self, call, status):
        link = self.folder / f"fail-{call}"
        link.symlink_to(f"+{status}")
        try:
            yield
        finally:
            link.unlink()
