"""The timeout finds a process that spins or sleeps, and spares one that a busy machine slows."""

import contextlib
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from devtools.check.runs import Launcher, Run

SPINS = "while time.process_time() < {}: pass"


def python(code):
    return sys.executable, "-S", "-c", f"import time\n{code}"


@pytest.fixture
def busy_core():
    with contextlib.ExitStack() as stack:
        core = {max(os.sched_getaffinity(0))}
        for _ in range(3):
            rival = stack.enter_context(subprocess.Popen(python(SPINS.format(60))))
            stack.callback(rival.kill)
            os.sched_setaffinity(rival.pid, core)
        yield core


@pytest.mark.parametrize(
    ("code", "status"),
    [
        (SPINS.format(0.3), 0),
        (SPINS.format(5), -signal.SIGABRT),
        ("time.sleep(60)", -signal.SIGABRT),
    ],
    ids=["slowed", "spinning", "sleeping"],
)
def test_only_its_own_time_makes_a_hang(busy_core, code, status):
    no_callees = SimpleNamespace(names=(), is_starting=False)
    with contextlib.closing(Run(Launcher(None, python(code), no_callees, timeout=0.5), 1)) as run:
        os.sched_setaffinity(run.process.popen.pid, busy_core)
        run.finish()
        assert run.process.popen.returncode == status
