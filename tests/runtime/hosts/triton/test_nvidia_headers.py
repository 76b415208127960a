"""Our declarations of Triton's C interface agree with NVIDIA's headers."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.runtime import building

pytestmark = pytest.mark.nvidia_utils

# Our enumerators, each with the name of theirs.
NUMBERS = {
    "DataType": {
        **{
            f"{kind}{bits}": f"TYPE_{kind.upper()}{bits}"
            for kind in ("Int", "UInt")
            for bits in (8, 16, 32, 64)
        },
        **{f"Float{bits}": f"TYPE_FP{bits}" for bits in (16, 32, 64)},
        "Bool": "TYPE_BOOL",
        "Bytes": "TYPE_BYTES",
        "BFloat16": "TYPE_BF16",
    },
    "ErrorCode": {
        **{
            name: f"ERROR_{name.upper()}"
            for name in ("Unknown", "Internal", "Unavailable", "Unsupported", "Cancelled")
        },
        "NotFound": "ERROR_NOT_FOUND",
        "InvalidArgument": "ERROR_INVALID_ARG",
        "AlreadyExists": "ERROR_ALREADY_EXISTS",
    },
    "LogLevel": {
        "Info": "LOG_INFO",
        "Warning": "LOG_WARN",
        "Error": "LOG_ERROR",
        "Verbose": "LOG_VERBOSE",
    },
}
MISTAKES = {
    "an argument": (
        "src/hosts/triton/api.h",
        "TRITONBACKEND_Model*, uint64_t*)",
        "TRITONBACKEND_Model*, int64_t*)",
        "TRITONBACKEND_ModelVersion",
    ),
    "a name": (
        "src/hosts/triton/api.h",
        "TRITONSERVER_MetricSet(",
        "TRITONSERVER_MetricPut(",
        "TRITONSERVER_MetricPut",
    ),
    "a constant": (
        "src/hosts/triton/api_types.h",
        "MEMORY_GPU = 2",
        "MEMORY_GPU = 3",
        "TRITONSERVER_MEMORY_GPU",
    ),
    "a callback": (
        "src/hosts/triton/api_types.h",
        "Request*, uint32_t flags",
        "Request*, uint64_t flags",
        "RequestReleaseFn_t",
    ),
    "a data type": (
        "include/triton_pipeline/types.h",
        "Bool = 1",
        "Bool = 0",
        "TRITONSERVER_TYPE_BOOL",
    ),
    "an error code": (
        "include/triton_pipeline/errors.h",
        "  Unknown,",
        "  Unknown = 9,",
        "TRITONSERVER_ERROR_UNKNOWN",
    ),
    "a log level": (
        "include/triton_pipeline/log.h",
        "Info, Warning",
        "Warning, Info",
        "TRITONSERVER_LOG_WARN",
    ),
}


def comparison(runtime):
    """C++ that compiles only if the two agree. C linkage allows a function one signature."""
    api, types = (
        (runtime / "src/hosts/triton" / name).read_text() for name in ("api.h", "api_types.h")
    )
    public = "".join(path.read_text() for path in (runtime / "include").rglob("*.h"))
    functions = re.findall(r"\b(TRITON(?:SERVER|BACKEND)_\w+)\(", api)
    constants = re.findall(r"^ +(TRITON\w+) = (\d+)", types, re.MULTILINE)
    callbacks = re.findall(r"^using .*?;", types, re.MULTILINE | re.DOTALL)
    assert len(functions) > 80
    assert len(constants) == len(re.findall(r"^ +TRITON\w+ =", types, re.MULTILINE)) > 0
    assert callbacks
    for enum, names in NUMBERS.items():
        body = re.search(rf"enum class {enum}\b.*?\{{(.*?)\}}", public, re.DOTALL)[1]
        assert set(re.findall(r"[A-Z]\w+", body)) == set(names)
        constants += [
            (f"TRITONSERVER_{theirs}", f"int(triton_pipeline::{enum}::{ours})")
            for ours, theirs in names.items()
        ]
    return "\n".join(
        [
            "#include <triton/core/tritonbackend.h>",
            *(f"using Known{name} = decltype({name});" for name in functions),
            *callbacks,
            "#define TP_NVIDIA_HEADERS",
            '#include "hosts/triton/entry_points.cc"',
            *(f'static_assert({name} == {value}, "{name}");' for name, value in constants),
        ]
    )


def disagreements(runtime):
    includes = [runtime / "include", runtime / "src", Path(building.UTILS_PREFIX, "include")]
    command = [os.environ.get("CXX", "c++"), "-std=c++17", "-fsyntax-only", "-xc++", "-"]
    done = subprocess.run(
        [*command, *(f"-I{folder}" for folder in includes)],
        input=comparison(runtime),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0 or "error" in done.stderr
    return [line for line in done.stderr.splitlines() if "error" in line]


def test_functions_callbacks_and_numbers_agree():
    assert disagreements(building.RUNTIME) == []


def test_the_comparison_finds_each_kind_of_mistake(tmp_path):
    runtime = shutil.copytree(building.RUNTIME, tmp_path / "runtime")
    for file, right, wrong, _ in MISTAKES.values():
        text = (runtime / file).read_text()
        assert right in text
        (runtime / file).write_text(text.replace(right, wrong))
    found = "\n".join(disagreements(runtime))
    assert [kind for kind, (*_, name) in MISTAKES.items() if name not in found] == []
