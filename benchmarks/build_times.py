"""How long a new project takes to generate, build and test, and to rebuild after an edit."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from devtools.cmake.building import BuildError

_TEMPLATE = Path(__file__).parents[1]


@dataclass(frozen=True)
class BuildTime:
    first: float
    rebuild: float
    parallel_rebuild: float


def measure_build(folder: Path) -> BuildTime:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    config = folder / "cookiecutter.yaml"  # keeps the user's own defaults and replay files out
    config.write_text("replay_dir: replay\n")
    options = "--no-input", f"--config-file={config}"
    first = _timed(folder, sys.executable, "-m", "cookiecutter", *options, str(_TEMPLATE))
    project = folder / "my_backend"
    # Generation succeeds even where its build fails.
    _timed(project, "ctest", "--test-dir", "build", "--no-tests=error")
    return BuildTime(first, _rebuild(project, jobs=1), _rebuild(project, jobs=4))


def _rebuild(project: Path, jobs: int) -> float:
    with (project / "src/pipeline.cc").open("a") as source:
        source.write(f"int edited{jobs}() {{ return 1; }}\n")
    return _timed(project, "cmake", "--build", "build", f"-j{jobs}")


def _timed(folder: Path, *command: str) -> float:
    env = {name: value for name, value in os.environ.items() if "COMPILER_LAUNCHER" not in name}
    env["CCACHE_DISABLE"] = "1"  # it may also stand in for the compiler on PATH
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BuildError(f"`{' '.join(command)}` failed in {folder}:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - start
