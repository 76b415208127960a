"""The checks are in programs/runner_basics.cc."""

import re
import subprocess

from tests.runtime import building


def run(*arguments):
    command = [building.built("runner_basics"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def test_a_pipeline_runs_with_no_server():
    done = run()
    assert done.returncode == 0, done.stderr


def test_a_failed_check_says_where():
    done = run("fail")
    assert done.returncode == 1
    assert re.search(r"runner_basics.cc:\d+: not true: count == 1", done.stderr)
