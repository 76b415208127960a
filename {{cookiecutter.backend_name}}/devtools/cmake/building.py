"""Configure, build and test the project with CMake."""

from __future__ import annotations

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..errors import DevError, say
from .build_tree import BuildTree, same_folder

_INSTALL_TOOLS = (
    "`apt install cmake g++ make` on Debian or Ubuntu, `dnf install cmake gcc-c++ make` on "
    "AlmaLinux or Fedora"
)
# Make says this of every target, even where there was nothing to do.
_UP_TO_DATE = re.compile(r"\[ *\d+%\] Built target ")
# A file that Ninja or make could not make. Make then names the target, and last `all`.
_FAILED_FILE = re.compile(r"(?:^FAILED: (?:\[.*?\] )?|\*\*\* \[(?:.*: )?(?=\S+/all\]))(\S+)", re.M)
_OF_THE_TOOLCHAIN = re.compile(r"@+(GLIBCXX|CXXABI|GLIBC|GCC|G?OMP)_\d|\b__cxa_|\b__isoc\d\d_")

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


class BuildError(DevError):
    """The project did not build. The message says what to install or fix."""


class BrokenTestError(BuildError):
    """A C++ test did not build, and everything else did."""


def build(project: Path, build_dir: Path | None = None, only: Sequence[str] = ()) -> None:
    """Build `project` in `build_dir` (default: its `build/`), or `only` those targets.

    Raises `BrokenTestError` where all has been built but some C++ tests.
    """
    build_dir = build_dir or project / "build"
    if platform.system() != "Linux":
        raise BuildError("Triton backends build on Linux; open the project in its dev container")
    if shutil.which("cmake") is None:
        raise BuildError(f"cmake is not on PATH; install CMake 3.22 or newer: {_INSTALL_TOOLS}")
    tree = BuildTree(build_dir)
    source = source_of(tree, project)
    if tree.was_made_elsewhere(source):
        say(f"{_origin(tree)}; making it anew, with the same settings")
        tree.renew(source)
    is_part = not same_folder(source, project)
    if not tree.is_configured or (is_part and not tree.backends(project)):
        status, output = _run(["cmake", "-S", str(source), "-B", str(build_dir)])
        if status != 0:
            raise BuildError(_configure_advice(output))
        tree = BuildTree(build_dir)
    command = ["cmake", "--build", str(build_dir), "--parallel", _job_count()]
    if tree.config:
        command += ["--config", tree.config]
    targets = _targets(tree, project)
    if only:
        command += ["--target", *only]
    elif is_part:  # the rest of the larger project may take hours
        if not targets:
            raise BuildError(f"{source} no longer adds {project}; name another build folder")
        command += ["--target", *targets]
    status, output = _run([*command, "--", *_keep_going(tree)])
    if is_part and _targets(tree, project) not in ([], targets):
        build(project, build_dir, only)  # CMake ran again, and found that the backends had changed
    elif status != 0:
        error = BrokenTestError if _only_tests_failed(output, build_dir) else BuildError
        raise error(_compile_advice(output))


def configure_like(
    tree: BuildTree, project: Path, folder: Path, changes: Mapping[str, str]
) -> None:
    """Make a new tree in `folder`, with the generator and the settings of another."""
    command = ["cmake", "--no-warn-unused-cli", "-S", str(source_of(tree, project))]
    command += ["-B", str(folder), "-G", tree.cache["CMAKE_GENERATOR"]]
    settings = [*tree.settings(), *((name, "STRING", value) for name, value in changes.items())]
    status, output = _run(command + [f"-D{name}:{kind}={value}" for name, kind, value in settings])
    if status != 0:
        raise BuildError(_configure_advice(output))


def ctest(build_dir: Path, *options: str) -> subprocess.CompletedProcess[str]:
    command = ["ctest", "--output-on-failure", *options]
    command += ["--build-config", BuildTree(build_dir).config or "Release"]
    return subprocess.run(command, cwd=build_dir, capture_output=True, text=True, errors="replace")


def _keep_going(tree: BuildTree) -> list[str]:
    return ["-k", "0"] if "Ninja" in tree.cache.get("CMAKE_GENERATOR", "") else ["-k"]


def _only_tests_failed(output: str, build_dir: Path) -> bool:
    # Those of triton_pipeline_add_test. Any other test may be named like a real target.
    listed = ctest(build_dir, "--show-only", "--label-regex", "^triton_pipeline$").stdout
    tests = re.findall(r"Test +#\d+: (.+)", listed)
    failed = [Path(file) for file in _FAILED_FILE.findall(output)]
    return bool(failed) and all(
        any(file.name == test or f"{test}.dir" in file.parts for test in tests) for file in failed
    )


def _targets(tree: BuildTree, project: Path) -> list[str]:
    return sorted({target for backend in tree.backends(project) for target in backend.targets})


def source_of(tree: BuildTree, project: Path) -> Path:
    """`project`, or the larger project that adds it. Refuses a folder that is not for it."""
    if (tree.path / "CMakeLists.txt").exists():
        raise BuildError(f"{tree.path} holds sources; name a build folder, such as {project}/build")
    if (source := tree.source_for(project)) is None:
        raise BuildError(
            f"{tree.path} is the build tree of {tree.made_for}, and does not build {project}; "
            "name another build folder. If that project has just added this one, run "
            f"`cmake {shlex.quote(str(tree.path))}` first"
        )
    return source


def check_last_build(project: Path, build_dir: Path) -> None:
    """Refuse to use, without building, what was compiled from another folder's sources."""
    tree = BuildTree(build_dir)
    if tree.cache and tree.was_made_elsewhere(source_of(tree, project)):
        raise BuildError(f"{_origin(tree)}; run this once without --no-build, to make it anew")


def _origin(tree: BuildTree) -> str:
    return f"{tree.path} was made for {tree.made_for}, as {tree.made_in}"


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
        if _OF_THE_TOOLCHAIN.search(missing[0]):
            return (
                f"the build failed: {missing[0].strip()}; a library that it links was made by a "
                "newer compiler or system than this one. Name that library's compiler in CXX (in "
                "conda, install gxx_linux-64), delete the build folder, and build again"
            )
        return (
            f"the build failed: {missing[0].strip()}; define it, or add its source or library to "
            "the target `pipeline` in CMakeLists.txt"
        )
    return f"the build failed: {first[0].strip()}"
