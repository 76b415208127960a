"""Holds a pipeline at a known point; pipelines/gate.h is the other side."""

import tempfile
from pathlib import Path

from tests.runtime.serving import wait_for


class Gate:
    """A request with `parameters` stops at the gate until it opens or the request is cancelled."""

    def __init__(self, parent):
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.parameters = {name: str(self.folder / name) for name in ("reached", "opened")}

    def reached(self):
        return (self.folder / "reached").exists()

    def wait_until_reached(self):
        wait_for(self.reached, "a request at the gate")

    def wait_until_cancelled(self):
        wait_for((self.folder / "reached.cancelled").exists, "the cancellation")

    def open(self):
        (self.folder / "opened").touch()
