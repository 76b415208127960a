import contextlib

import pytest

from tests.runtime import building
from tests.runtime.gates import Gate
from tests.runtime.sanitizers import reporting
from tests.runtime.wire import Wire

if building.SANITIZER:
    collect_ignore = [
        "engine/test_heap.py",  # replaces malloc, as a sanitizer does
        # These run no code of the instrumented runtime.
        "cmake",
        "include",
        "test_layers.py",
        "hosts/triton/test_nvidia_headers.py",
        "hosts/triton/test_nvidia_project.py",
    ]


def pytest_runtest_setup(item):
    if item.get_closest_marker("nvidia_utils") and not building.UTILS_PREFIX:
        pytest.skip("TRITON_UTILS_PREFIX names no installed copy of NVIDIA's backend utilities")


@pytest.fixture(scope="module", autouse=bool(building.SANITIZER))
def no_sanitizer_report(tmp_path_factory):
    """Catches a report from any program, even where the test expected that program to fail."""
    folder = tmp_path_factory.mktemp("sanitizer")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in reporting.options(folder).items():
            patch.setenv(name, value)
        yield
    if reports := reporting.reports_in(folder):
        pytest.fail(reports[:20_000], pytrace=False)


@pytest.fixture(
    scope="module", params=["builtin", pytest.param("nvidia", marks=pytest.mark.nvidia_utils)]
)
def mover(request):
    """The same tests run on both ways of moving tensors."""
    return request.param


@pytest.fixture(params=["grpc", "http"])
def protocol(request):
    return request.param


@pytest.fixture
def wire(served):
    with contextlib.closing(Wire(served)) as wire:
        yield wire


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path)
    yield gate
    gate.open()
