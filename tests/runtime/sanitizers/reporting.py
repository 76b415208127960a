"""What RUNTIME_TESTS_SANITIZER changes in the programs that tests start."""

import functools
import os
import subprocess
from pathlib import Path

from tests.runtime import building

HERE = Path(__file__).parent
EXIT_STATUS = 86  # no program of ours exits with it


def options(reports):
    """Variables that make each sanitizer write its reports into this folder."""
    common = f"log_path={reports / 'report'}:exitcode={EXIT_STATUS}:allocator_may_return_null=1"
    # GCC 12's guess at the size of a loaded library's thread-local block is now and then wild.
    common += ":intercept_tls_get_addr=0"
    return {
        "ASAN_OPTIONS": f"{common}:detect_leaks=1:suppressions='{HERE / 'server_errors.txt'}'",
        "LSAN_OPTIONS": f"suppressions='{HERE / 'server_leaks.txt'}':print_suppressions=0",
        "UBSAN_OPTIONS": f"{common}:print_stacktrace=1",
        # The server is not instrumented, so its own accesses cannot be judged.
        "TSAN_OPTIONS": f"{common}:ignore_noninstrumented_modules=1:report_signal_unsafe=0"
        f":suppressions='{HERE / 'library_races.txt'}'",
    }


@functools.cache
def _library():
    name = {"address": "libasan.so", "thread": "libtsan.so"}[building.SANITIZER]
    command = [os.environ.get("CXX", "c++"), f"-print-file-name={name}"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def preloading(env):
    """`env` for a program that was built with no sanitizer, and loads a library that has one."""
    env = dict(env or {})
    if building.SANITIZER:
        if "LD_PRELOAD" in env:
            env["KEEP_PRELOAD"] = "1"  # a worker needs the simulated GPUs too
        # Triton deletes an iterative sequencer through a base with no virtual destructor, and
        # no suppression can name that report. Our own programs keep the check.
        given = (os.environ | env).get("ASAN_OPTIONS", "")
        env["ASAN_OPTIONS"] = f"{given}:new_delete_type_mismatch=0"
        first = f"{_library()} {building.built('start_first')}"
        env["LD_PRELOAD"] = f"{first} {env.get('LD_PRELOAD', '')}".strip()
    return env


def reports_in(folder):
    return "".join(path.read_text(errors="replace") for path in sorted(folder.iterdir()))
