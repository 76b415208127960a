import pytest

from tests.runtime import building


@pytest.fixture(scope="module", params=["builtin", "nvidia"])
def mover(request):
    """The same tests run on both ways of moving tensors."""
    if request.param == "nvidia" and not building.UTILS_PREFIX:
        pytest.skip("TRITON_UTILS_PREFIX names no installed copy of NVIDIA's backend utilities")
    return request.param


@pytest.fixture(params=["grpc", "http"])
def protocol(request):
    return request.param
