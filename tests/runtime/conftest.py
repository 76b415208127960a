import contextlib

import pytest

from tests.runtime import building
from tests.runtime.gates import Gate
from tests.runtime.wire import Wire


@pytest.fixture(scope="module", params=["builtin", "nvidia"])
def mover(request):
    """The same tests run on both ways of moving tensors."""
    if request.param == "nvidia" and not building.UTILS_PREFIX:
        pytest.skip("TRITON_UTILS_PREFIX names no installed copy of NVIDIA's backend utilities")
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
