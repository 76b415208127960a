"""Runs a test pipeline's standalone program."""

import subprocess

from tests.runtime import building


def run_pipeline(library, *arguments, cwd=None):
    command = [building.built(f"run_{library}"), *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=120, cwd=cwd, check=False
    )
