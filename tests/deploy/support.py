"""Generating a project, and running the programs that check it."""

import os
import re
import shutil
import sys
import time
from pathlib import Path

import pytest
from cookiecutter.main import cookiecutter

from tests.template import support
from tests.template.support import ROOT

SEARCH_PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])


def generate(folder, **answers):
    return Path(
        cookiecutter(
            str(ROOT),
            no_input=True,
            extra_context={"build": "false", **answers},
            output_dir=str(folder),
            default_config={"replay_dir": str(folder / "replay")},
        )
    )


def program(name):
    return shutil.which(name, path=SEARCH_PATH) or pytest.skip(f"{name} is not installed")


def run(*command, env=None, check=True, **options):
    """`env` is added to ours."""
    env = {**os.environ, "PATH": SEARCH_PATH, **(env or {})}
    return support.run(*command, env=env, check=check, **options)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def replaced(text, changes):
    """Like `str.replace`, but what is to be replaced must be there."""
    for old, new in changes.items():
        assert old in text, f"{old!r} is not in:\n{text}"
        text = text.replace(old, str(new))
    return text


def documented(page, heading):
    """The first code block under that heading of a page in docs/."""
    text = (ROOT / "docs" / page).read_text()
    pattern = rf"^#+ {re.escape(heading)}\n.*?^```\w*\n(.*?)^```"
    return re.search(pattern, text, re.MULTILINE | re.DOTALL)[1]
