"""Tidy the new project, then let its own devtools check, build and test it."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

MODE = "{{ cookiecutter | first_build_mode }}"


def remove_caches() -> None:
    # pip compiles the template's Python files, and Cookiecutter copies whatever it finds.
    for cache in list(Path().rglob("__pycache__")):
        shutil.rmtree(cache)
    for name in (".mypy_cache", ".pytest_cache", ".ruff_cache"):
        shutil.rmtree(name, ignore_errors=True)


if __name__ == "__main__":
    # Ctrl-C reaches the build too, which then says how to go on. Unlike SIG_IGN, a handler is not
    # inherited.
    signal.signal(signal.SIGINT, lambda *_: None)
    remove_caches()
    if MODE != "none":
        # The status is dropped, because Cookiecutter deletes the project when a hook fails.
        subprocess.run([sys.executable, "-B", "-m", "devtools.first_build", MODE], check=False)
