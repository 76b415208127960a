"""What follows generation: check the new project, build it, test it, and say what comes next.

`python -m devtools.first_build [build|check]`. Standard library only, as nothing is installed yet.
"""

from __future__ import annotations

import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from .cmake.building import BuildError, build, ctest

_NEEDED = ("CMakeLists.txt", "runtime/runtime.cmake", "src/pipeline.cc", "tests/pipeline_test.cc")
_BUILD_COMMAND = "cmake -S . -B build && cmake --build build -j4"


def check_project(project: Path) -> None:
    """Catch a template that was only partly copied, before CMake trips over it."""
    config = f"model_repository/{project.name}/config.pbtxt"
    for name in (*_NEEDED, config):
        if not (project / name).is_file():
            raise BuildError(f"{name} is missing; generate again from a whole copy of the template")


def run_test(project: Path) -> bool:
    """Return whether the C++ test ran, which it does not where it needs a GPU and has none."""
    done = ctest(project / "build", "--no-tests=error")
    if done.returncode != 0:
        print(done.stdout, done.stderr, sep="", end="", file=sys.stderr)
        raise BuildError("it built, but its C++ test failed; see above")
    return "(Skipped)" not in done.stdout


def main(arguments: Sequence[str]) -> int:
    project = Path(__file__).resolve().parent.parent
    try:
        check_project(project)
        outcome = "" if "check" in arguments else _build_and_test(project)
    except (BuildError, KeyboardInterrupt) as error:
        print(
            f"\n{project.name} is generated, but not ready: {str(error) or 'interrupted'}\n"
            f"The project is kept. To build it again:\n"
            f"  cd {shlex.quote(str(project))}\n  {_BUILD_COMMAND}",
            file=sys.stderr,
        )
        return 1
    print(f"\nGenerated {project.name}{outcome}. Next:\n{_next_commands(project)}")
    return 0


def _build_and_test(project: Path) -> str:
    print(f"Building {project.name} (build=false skips this)", flush=True)
    start = time.monotonic()
    build(project)
    test = "passed" if run_test(project) else "was skipped, because there is no GPU here"
    return f" and built it in {time.monotonic() - start:.0f} s; its C++ test {test}"


def _next_commands(project: Path) -> str:
    commands = {
        "$EDITOR src/pipeline.cc": "fill in runPipeline",
        _BUILD_COMMAND: "build",
        "uv run dev serve": "serve it in a real Triton",
        "uv run dev infer": "call it, from another terminal",
    }
    lines = [f"{command:<{len(_BUILD_COMMAND)}}  # {note}" for command, note in commands.items()]
    return "\n".join(f"  {line}" for line in [f"cd {shlex.quote(str(project))}", *lines])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
