"""Without any one of the runtime's device selections, waits or error checks, a test fails.

A copy of the runtime is built once, in which an environment variable turns off each such call.
"""

import collections
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.runtime import building
from tests.runtime.cuda.hardware import needs_nvcc

SOURCE = building.RUNTIME / "src"
CALL = re.compile(
    r"(?:(?:[\w>().-]*[dD]evice_?(?:\(\))?|own)\.|(?<= ))"
    r"(?P<name>makeCurrent|wait|finishWork|checkLaunches|forgetError)\(\)(?=;)"
    r"|checkStatus\(cuda\(\)\.(?P<checked>setDevice|streamSynchronize)\(.*\)(?=;)"
    r"|(?:api\.|findCuda\(\)->)(?P<bare>setDevice|streamSynchronize)\(.*\)(?=;)"
)
TESTS = [
    f"tests/runtime/{name}.py"
    for name in ("device/test_gpu", "device/test_cuda_traffic", "engine/test_fatal")
]
# Calls that no test is expected to miss, and why.
SPARE = {
    "Device.Device-forgetError-1": "for an error that another backend left in the loading thread",
    "Device.~Device-setDevice-1": "the engine has just selected it",
    "Device.~Device-streamSynchronize-1": "the engine has just waited",
    "Scheduler.admit-makeCurrent-1": "the instance's last call left it current",
    "Frame.sendLocked-wait-1": "the request's end waits too",
    "use-wait-1": "for a utility that fails while a copy of ours is pending",
}


def sites_in(text):
    """Each call with its name: the function that it is in, what it calls, and a count."""
    seen = collections.Counter()
    for call in CALL.finditer(text):
        body = max(brace.start() for brace in re.finditer(r"^ *\{$", text[: call.start()], re.M))
        heading = re.sub(r"//.*", "", text[:body].rpartition("\n\n")[2])
        name = re.search(r"([\w:~]+)\(", heading)[1].replace("::", ".") + "-" + call[call.lastgroup]
        seen[name] += 1
        yield call, f"{name}-{seen[name]}"


SITES = {
    name: path.relative_to(SOURCE)
    for path in sorted(SOURCE.rglob("*.cc"))
    for _, name in sites_in(path.read_text())
}


def switchable(text):
    for call, name in reversed(list(sites_in(text))):
        switch = f'(std::getenv("WITHOUT {name}") ? void() : void({call[0]}))'
        text = text[: call.start()] + switch + text[call.end() :]
    return "#include <cstdlib>\n" + text


def failures(copy, site, mover):
    env = os.environ | {"RUNTIME_TESTS_BUILD": str(copy / "build"), f"WITHOUT {site}": "1"}
    other = {"builtin": "nvidia", "nvidia": "builtin"}[mover]
    command = [sys.executable, "-m", "pytest", "-qx", "-rfE", "--tb=no", "-m", "not gpu"]
    done = subprocess.run(
        [*command, "-k", f"not {other}", *TESTS],
        cwd=copy,
        env=env,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return re.findall(r"^(?:FAILED|ERROR) (\S+)", done.stdout, re.MULTILINE)


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mutants")
    project = building.RUNTIME.parent
    helpers = building.ROOT / "benchmarks", building.ROOT / "tests/template"
    for part in building.SOURCE, building.RUNTIME, project / "devtools", *helpers:
        shutil.copytree(part, folder / part.relative_to(building.ROOT))
    shutil.copy(building.ROOT / "pyproject.toml", folder)
    for file in set(SITES.values()):
        path = folder / SOURCE.relative_to(building.ROOT) / file
        path.write_text(switchable(path.read_text()))
    for mover in ["builtin", "nvidia"] if building.UTILS_PREFIX else ["builtin"]:
        assert failures(folder, "nothing", mover) == []
    return folder


def test_the_list_of_spare_calls_is_current():
    assert set(SPARE) < set(SITES)


@pytest.mark.slow
@needs_nvcc
@pytest.mark.parametrize("site", SITES)
def test_a_test_misses(copy, site):
    mover = "nvidia" if SITES[site].name == "nvidia.cc" else "builtin"
    if site in SPARE:
        pytest.skip(SPARE[site])
    if mover == "nvidia" and not building.UTILS_PREFIX:
        pytest.skip("TRITON_UTILS_PREFIX names no installed copy of NVIDIA's backend utilities")
    failed = failures(copy, site, mover)
    print(site, "is missed by", *failed[:1])
    assert failed
