"""Builds the targets of CMakeLists.txt, each when a test first asks for it."""

import contextlib
import fcntl
import functools
import os
import shutil
import subprocess
from pathlib import Path

from tests.template.cached_compiler import LAUNCHER

SOURCE = Path(__file__).parent
ROOT = SOURCE.parents[1]
RUNTIME = ROOT / "{{cookiecutter.backend_name}}" / "runtime"
UTILS_PREFIX = os.environ.get("TRITON_UTILS_PREFIX", "")
# CXX and CXXFLAGS count only when a folder is first configured, so each toolchain needs its own.
BUILD = Path(os.environ.get("RUNTIME_TESTS_BUILD", ROOT / "build" / "runtime")).absolute()
SANITIZER = os.environ.get("RUNTIME_TESTS_SANITIZER", "")
SANITIZER_FLAGS = {
    "address": "-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS",
    "thread": "-fsanitize=thread",
    "fuzzer": "-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all",  # Clang
}
if SANITIZER:
    BUILD = BUILD.with_name(f"{BUILD.name}-{SANITIZER}")
# Where the pipelines run, unless a test says: `nox` runs the tests of behaviour both ways.
ISOLATION = os.environ.get("RUNTIME_TESTS_ISOLATION", "none")
NVCC = shutil.which("nvcc") or shutil.which("nvcc", path="/usr/local/cuda/bin")


@contextlib.contextmanager
def locked(folder=BUILD):
    """pytest's workers share the build folder."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _cmake(*arguments):
    with locked():
        done = subprocess.run(
            ["cmake", *map(str, arguments)], capture_output=True, text=True, check=False
        )
    assert done.returncode == 0, done.stdout + done.stderr


@functools.cache
def configure():
    options = [
        f"-DTRITON_BACKEND_UTILS={'ON' if UTILS_PREFIX else 'OFF'}",
        f"-DTRITON_PIPELINE_CUDA={'ON' if NVCC else 'OFF'}",
        # Or CMake would keep the utilities that an earlier TRITON_UTILS_PREFIX named.
        "-UTriton*_DIR",
        "-UTRITON_CORE_INCLUDE_DIR",
    ]
    if SANITIZER:
        options.append(
            f"-DCMAKE_CXX_FLAGS={SANITIZER_FLAGS[SANITIZER]} -g1 -fno-omit-frame-pointer"
        )
    if shutil.which("ninja"):
        options.append("-GNinja")
    if shutil.which("ccache"):
        options.append(f"-DCMAKE_CXX_COMPILER_LAUNCHER={LAUNCHER}")
    _cmake("-S", SOURCE, "-B", BUILD, *options)


@functools.cache
def built(target):
    """The program or library that a target makes."""
    configure()
    _cmake("--build", BUILD, "--target", target, "--parallel", len(os.sched_getaffinity(0)))
    library = BUILD / "out" / f"lib{target}.so"
    return library if library.exists() else BUILD / "out" / target


def backend(library, mover="builtin"):
    return built(f"backend_{library}" + ("_nvidia" if mover == "nvidia" else ""))


def compiler_errors(source, standard=17):
    """What the compiler says of a file that includes pipeline.h; empty if it compiles."""
    prelude = "#include <triton_pipeline/pipeline.h>\nnamespace tp = triton_pipeline;\n"
    command = [os.environ.get("CXX", "c++"), f"-std=c++{standard}", "-fsyntax-only", "-xc++", "-"]
    done = subprocess.run(
        [*command, f"-I{RUNTIME / 'include'}"],
        input=prelude + source,
        capture_output=True,
        text=True,
        check=False,
    )
    return done.stderr if done.returncode else ""


def built_from(name, source):
    """A program that drives its pipelines through tp::Runner, from generated source."""
    configure()
    path = BUILD / "generated" / f"{name}.cc"
    with locked():
        path.parent.mkdir(exist_ok=True)
        if not path.exists() or path.read_text() != source:
            path.write_text(source)
    _cmake("-S", SOURCE, "-B", BUILD)
    return built(name)
