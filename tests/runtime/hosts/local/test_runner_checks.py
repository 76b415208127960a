"""The checks are in the programs, each of which lists its own in main."""

import re
import subprocess

import pytest

from tests.runtime import building

SUBJECTS = ("config", "handles", "services", "steps", "tensors")
CHECKS = [
    (program, check)
    for program in (f"runner_{name}" for name in SUBJECTS)
    for check in re.findall(
        r'\{"(\w+)", \w+\}',
        (building.SOURCE / f"programs/{program}.cc").read_text().partition("int main(")[2],
    )
]


@pytest.mark.parametrize(("program", "check"), CHECKS)
def test_check(program, check, tmp_path):
    command = [building.built(program), check]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=120, cwd=tmp_path, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
