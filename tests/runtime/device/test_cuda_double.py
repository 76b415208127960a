"""The double is as strict as the other tests take it to be."""

import ctypes
import signal
import subprocess
import sys

import pytest

from tests.runtime import building

HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2
INVALID_VALUE, INVALID_HANDLE = 1, 400
FOUR = ctypes.c_size_t(4)


@pytest.fixture
def cuda():
    double = ctypes.CDLL(str(building.built("cuda_double")))
    assert double.cudaSetDevice(1) == 0
    return double


def made(function, *arguments):
    handle = ctypes.c_void_p()
    assert function(ctypes.byref(handle), *arguments) == 0
    return handle


def test_a_copy_lands_only_when_its_own_stream_is_awaited(cuda):
    stream, another = made(cuda.cudaStreamCreate), made(cuda.cudaStreamCreate)
    memory, seen = made(cuda.cudaMalloc, FOUR), ctypes.create_string_buffer(b"old!", 4)
    assert cuda.cudaMemcpyAsync(seen, memory, FOUR, DEVICE_TO_HOST, stream) == 0
    assert cuda.cudaStreamSynchronize(another) == 0
    assert seen.raw == b"old!"
    assert cuda.cudaStreamSynchronize(stream) == 0
    assert seen.raw == b"\xcd" * 4  # new memory holds garbage


def test_a_stream_is_refused_on_the_wrong_device(cuda):
    stream = made(cuda.cudaStreamCreate)
    assert cuda.cudaSetDevice(0) == 0
    assert cuda.cudaStreamSynchronize(stream) == INVALID_HANDLE
    assert (cuda.cudaGetLastError(), cuda.cudaGetLastError()) == (INVALID_HANDLE, 0)


def test_bad_copies_and_frees_are_refused(cuda):
    memory, host = made(cuda.cudaMalloc, FOUR), ctypes.create_string_buffer(8)
    assert cuda.cudaMemcpy(host, memory, ctypes.c_size_t(5), DEVICE_TO_HOST) == INVALID_VALUE
    assert cuda.cudaMemcpy(host, memory, FOUR, HOST_TO_DEVICE) == INVALID_VALUE
    assert cuda.cudaFreeHost(memory) == INVALID_VALUE
    assert (cuda.cudaFree(memory), cuda.cudaFree(memory)) == (0, INVALID_VALUE)


@pytest.mark.parametrize(
    ("allocator", "status"), [("cudaMallocHost", 0), ("cudaMalloc", -signal.SIGSEGV)]
)
def test_host_code_faults_on_gpu_memory(allocator, status):
    program = f"""
import ctypes, resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
memory = ctypes.c_void_p()
assert ctypes.CDLL(sys.argv[1]).{allocator}(ctypes.byref(memory), ctypes.c_size_t(4)) == 0
ctypes.string_at(memory, 4)
"""
    command = [sys.executable, "-IS", "-c", program, building.built("cuda_double")]
    assert subprocess.run(command, check=False).returncode == status
