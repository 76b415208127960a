"""A machine without the extras skips and says why; under `.ci/run` it may not."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.template.support import ROOT, run, tool

SKIPPING_TESTS = """
import pytest

@pytest.fixture
def balancer():
    pytest.skip("haproxy is not installed")

def test_one(balancer): ...
def test_two(balancer): ...

@pytest.mark.skipif(True, reason="nvcc is not installed")
def test_kernel(): ...

@pytest.mark.parametrize("reason", ["julia is not installed", "needs an NVIDIA GPU"])
def test_what_ci_lacks_too(reason):
    pytest.skip(reason)

@pytest.mark.nvidia_utils
def test_their_mover(): ...
"""


def environment(strict, **more):
    return {**os.environ, "EXTRAS_INSTALLED": "1" * strict, **more}


def run_skipping_tests(folder, strict, *words, utilities=""):
    shutil.copy(ROOT / "tests/conftest.py", folder)
    shutil.copy(ROOT / "pyproject.toml", folder)
    (folder / "test_it.py").write_text(SKIPPING_TESTS)
    env = environment(strict, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTHONPATH=str(ROOT), CI="true")
    env["TRITON_UTILS_PREFIX"] = utilities
    return run(
        sys.executable, "-m", "pytest", "test_it.py", *words, cwd=folder, env=env, check=False
    )


def test_skips_are_summed_up_by_reason(tmp_path):
    done = run_skipping_tests(tmp_path, strict=False)
    assert done.returncode == 0
    said = [line.strip() for line in done.stdout.splitlines() if "haproxy" in line]
    assert said == ["2  haproxy is not installed"]


def test_what_needs_nvidias_utilities_is_selected_where_they_are(tmp_path):
    assert "5 skipped, 1 deselected" in run_skipping_tests(tmp_path, False).stdout
    assert "1 passed, 5 skipped" in run_skipping_tests(tmp_path, False, utilities="/opt").stdout
    assert "1 passed, 5 deselected" in run_skipping_tests(tmp_path, False, "-mnvidia_utils").stdout


def test_ci_may_skip_only_what_it_does_not_install(tmp_path):
    assert "2 skipped, 1 deselected, 3 errors" in run_skipping_tests(tmp_path, strict=True).stdout


def tidy(folder, name, header, strict):
    (folder / name).write_text(f"#include <{header}>\n")
    path = f"{Path(tool('clang-tidy')).parent}:{os.environ['PATH']}"
    env = environment(strict, PATH=path, CUDA_HOME=str(folder), TRITON_UTILS_PREFIX="")
    return run(sys.executable, ROOT / "scripts/tidy.py", name, cwd=folder, env=env, check=False)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("name", "header", "reason", "ci_installs_it"),
    [
        ("jets.cc", "fastjet/OnNoMachine.hh", "libfastjet-dev", True),
        ("cuda.cc", "cuda_runtime_api.h", "CUDA_HOME", True),
        ("mover.cc", "triton/backend/backend_common.h", "TRITON_UTILS_PREFIX", False),
    ],
)
def test_clang_tidy_skips_a_file_that_lacks_its_headers(
    tmp_path, name, header, reason, ci_installs_it, strict
):
    done = tidy(tmp_path, name, header, strict)
    assert done.stdout.startswith(f"skipped 1 ({name}): ")
    assert reason in done.stdout
    assert done.returncode == (strict and ci_installs_it)


def test_clang_tidy_objects_to_a_misspelt_header_of_ours(tmp_path):
    done = tidy(tmp_path, "typo.cc", "triton_pipeline/pipelines.h", strict=False)
    assert done.returncode == 1
    assert "objects to typo.cc" in done.stdout
