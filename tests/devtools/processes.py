"""The tools as separate processes, and bounded waits for what they do."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import devtools
from devtools.project import Project, serve_record

ENV = {**os.environ, "PYTHONPATH": str(Path(devtools.__file__).parent.parent)}


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def python(*args, cwd=None, env=ENV):
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600)


def address_in(root):
    """Where the `dev serve` of that project listens."""
    return serve_record.read(Project.find(root)).address


@contextlib.contextmanager
def dev_serve(root, *args):
    """Gives the process and the file that holds its output."""
    output = root / "serve.log"
    with output.open("w") as file:
        command = [sys.executable, "-m", "devtools", "serve", *map(str, args)]
        process = subprocess.Popen(command, cwd=root, env=ENV, stdout=file, stderr=file)
    try:
        eventually(lambda: "Ready." in output.read_text() or process.poll() is not None)
        assert process.poll() is None, output.read_text()
        yield process, output
    finally:
        process.terminate()
        process.wait(60)
