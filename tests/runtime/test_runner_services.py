"""With no server, tp::Runner stands in for other models and runs streams and sequences."""

import subprocess

import pytest

from tests.runtime import building

CHECKS = ["stand_in", "failing_stand_in", "streams", "deferring", "sequences", "metrics"]


@pytest.mark.parametrize("check", CHECKS)
def test_runner(check):
    command = [building.built("runner_services"), check]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
