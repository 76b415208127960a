"""Configure and build the project with CMake.

Standard library only: the post-generation hook runs this before anything is installed.
"""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

_INSTALL_TOOLS = (
    "`apt install cmake g++ make` on Debian or Ubuntu, `dnf install cmake gcc-c++ make` on "
    "AlmaLinux or Fedora"
)
# Make says this of every target, even where there was nothing to do.
_UP_TO_DATE = re.compile(r"\[ *\d+%\] Built target ")

# What CMake prints when something is missing, and what to do about it. The first match wins.
_ADVICE = (
    (
        r"CMake \S+ or higher is required",
        "this CMake is too old; install 3.22 or newer, for example with `pip install cmake`",
    ),
    (
        r"CMAKE_MAKE_PROGRAM is not set",
        f"CMake found neither make nor ninja; install one: {_INSTALL_TOOLS}",
    ),
    (
        r"CMAKE_CXX_COMPILER|environment variable CXX|The C\+\+ compiler\s",
        f"CMake found no working C++17 compiler; install one ({_INSTALL_TOOLS}), "
        "or name yours in CXX",
    ),
    (
        r"CMAKE_CUDA_COMPILER|CUDACXX|[Ff]ind nvcc|CUDAToolkit",
        "CMake found no working CUDA compiler; install the CUDA toolkit, then put nvcc on PATH "
        "or name it in CUDACXX",
    ),
    (
        r"TRITON_BACKEND_UTILS|TritonBackend",
        "CMake did not find NVIDIA's backend utilities; install them and add their prefix to "
        "CMAKE_PREFIX_PATH, or configure with -DTRITON_BACKEND_UTILS=OFF",
    ),
)


class BuildError(Exception):
    """The project did not build. The message says what to install or fix."""


def build(project: Path, build_dir: Path | None = None) -> None:
    """Build `project` in `build_dir` (default: its `build/`), showing progress on stderr."""
    build_dir = build_dir or project / "build"
    if platform.system() != "Linux":
        raise BuildError("Triton backends build on Linux; open the project in its dev container")
    if shutil.which("cmake") is None:
        raise BuildError(f"cmake is not on PATH; install CMake 3.22 or newer: {_INSTALL_TOOLS}")
    if not _is_configured(build_dir):
        status, output = _run(["cmake", "-S", str(project), "-B", str(build_dir)])
        if status != 0:
            raise BuildError(_configure_advice(output))
    status, output = _run(["cmake", "--build", str(build_dir), "--parallel", _job_count()])
    if status != 0:
        raise BuildError(_compile_advice(output))


def _is_configured(build_dir: Path) -> bool:
    # A failed configure leaves a cache behind, but no build file.
    return any((build_dir / name).is_file() for name in ("Makefile", "build.ninja"))


def _job_count() -> str:
    # Capped, because a shared login node shows far more cores than one user should take.
    available = min(len(os.sched_getaffinity(0)), 16)
    return os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(available)


def _run(command: Sequence[str]) -> tuple[int, str]:
    """Return the exit status and output of `command`, echoing the output as it comes."""
    lines = []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as process:
        for line in process.stdout or ():
            if not _UP_TO_DATE.match(line):
                print(line, end="", file=sys.stderr, flush=True)
            lines.append(line)
    return process.returncode, "".join(lines)


def _configure_advice(output: str) -> str:
    errors = output.partition("CMake Error")[2]
    for pattern, advice in _ADVICE:
        if re.search(pattern, errors):
            return advice
    return "CMake could not configure the project; fix the first error above"


def _compile_advice(output: str) -> str:
    # GNU ld does not call its errors errors, and the summary after them names no cause.
    cause = r"\berror\b ?:|undefined (?:reference|symbol)|multiple definition|cannot find|-fPIC"
    first = re.search(rf"^.*(?:{cause}).*$", output, re.MULTILINE)
    if first is None:
        return "the build failed; see above"
    if missing := re.search(r"undefined (?:reference|symbol).*", first[0]):
        return (
            f"the build failed: {missing[0].strip()}; define it, or add its source or library to "
            "the target `pipeline` in CMakeLists.txt"
        )
    return f"the build failed: {first[0].strip()}"
