"""The ways to die that pipelines/deaths.cc knows, and what is said of each."""

import enum
import json
import re

import pytest

from tests.runtime import building
from tests.runtime.serving import Model

BATCHED = "max_batch_size: 8 "
unsanitized = pytest.mark.skipif(
    building.SANITIZER != "", reason="a sanitizer would report the deliberate crashes itself"
)

_NAMES = "SEGFAULT ABORT EXIT OVERFLOW DIVISION TERMINATE THREAD THREAD_EXIT DOUBLE_FREE HANG FATAL"
Death = enum.IntEnum(
    "Death", f"{_NAMES} KILLED QUICK_EXIT STOPPED CLOSES TRUNCATES FORKS POOL_EXIT"
)

CAUSES = {
    Death.SEGFAULT: "died of SIGSEGV",
    Death.ABORT: "died of SIGABRT",
    Death.EXIT: "called exit(0)",
    Death.OVERFLOW: "died of SIGSEGV",
    Death.DIVISION: "died of SIGFPE",
    Death.TERMINATE: "died of std::terminate (SIGABRT)",
    Death.THREAD: "died of SIGSEGV",
    Death.THREAD_EXIT: "called exit(4)",
    Death.DOUBLE_FREE: "died of SIGABRT",
    Death.POOL_EXIT: "called exit(0)",
}
_SOURCE = (building.SOURCE / "pipelines/deaths.cc").read_text()
SEGFAULT_LINE = f"deaths.cc:{_SOURCE.partition('the line of the segfault')[0].count(chr(10)) + 1}"


def mortal(isolation, config="", pipeline="Mortal", **parameters):
    return Model("deaths", pipeline, BATCHED + config, parameters, isolation=isolation)


def send(served, model, x, **options):
    return served.grpc.infer(model, {"X": [[int(x)]]}, **options)


def manifests(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("*/request.json"))]


def has_frame(log, function):
    return bool(re.search(rf"{function}.* at deaths\.cc:\d+", log))
