"""Which tests are selected and in what order, and which skips `.ci/run` does not allow."""

import os
import signal
from collections import Counter

import pytest

from benchmarks.machine import HAS_GPU

# Tests with these marks are selected where the machine has what they need, or where -m names them.
AVAILABLE = {
    "gpu": HAS_GPU,
    "nvidia_utils": bool(os.environ.get("TRITON_UTILS_PREFIX")),
}
NOT_INSTALLED_BY_CI = ("julia",)
# These take minutes, so a parallel run that began one late would end with idle cores.
LONGEST = (
    "tests/template/test_stub.py",
    "tests/examples/",
    "tests/devtools/check/",
    "tests/frozen/",
    "tests/template/test_update_from_release.py",
    "tests/runtime/faults/test_faults.py",
    "tests/site/test_conda.py",
)


def pytest_configure(config):
    for mark, available in AVAILABLE.items():
        if not available and mark not in (given := config.option.markexpr):
            config.option.markexpr = f"({given}) and not {mark}" if given else f"not {mark}"
    # A run that was started in the background ignores SIGINT, and so would its children.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(LONGEST))


def reason_of(report):
    return report.longrepr[2].removeprefix("Skipped: ")


def forbid_skipping_an_extra(report):
    """A test that lacks a program skips with "NAME is not installed"."""
    if os.environ.get("EXTRAS_INSTALLED") and report.skipped and not hasattr(report, "wasxfail"):
        reason = reason_of(report)
        if "is not installed" in reason and not reason.startswith(NOT_INSTALLED_BY_CI):
            report.outcome = "failed"
            report.longrepr = f"{reason}, though EXTRAS_INSTALLED is set; add it to .ci/run"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return forbid_skipping_an_extra((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return forbid_skipping_an_extra((yield))


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.line(f"Selected: {config.option.markexpr}; see docs/testing.md")
    if reasons := Counter(map(reason_of, terminalreporter.stats.get("skipped", ()))):
        terminalreporter.section("skipped, by reason (-rs lists each test)")
        for reason, count in reasons.most_common():
            terminalreporter.line(f"{count:5}  {reason}")
