"""CUDA shared memory from the client's side, through the CUDA runtime or its double."""

import base64
import contextlib
import ctypes
import math

import numpy as np
from tritonclient.grpc import InferInput, InferRequestedOutput

from benchmarks.regions import unregister_when_free

REGION_BYTES = 2 << 20  # CUDA shares whole blocks of this size
_ANY_DIRECTION = 4


class Cudart:
    def __init__(self, library):
        self.library = ctypes.CDLL(str(library))
        self.library.cudaGetErrorString.restype = ctypes.c_char_p

    def call(self, name, *arguments):
        if status := getattr(self.library, name)(*arguments):
            raise RuntimeError(f"{name}: {self.library.cudaGetErrorString(status).decode()}")

    def device_count(self):
        count = ctypes.c_int()
        self.call("cudaGetDeviceCount", ctypes.byref(count))
        return count.value


class Region:
    """GPU memory that a server has registered under `name`."""

    def __init__(self, cudart, device, name):
        self.name = name
        self._cudart = cudart
        self._device = device
        self._data = ctypes.c_void_p()
        self._call("cudaMalloc", ctypes.byref(self._data), ctypes.c_size_t(REGION_BYTES))

    def handle(self):
        handle = ctypes.create_string_buffer(64)
        self._call("cudaIpcGetMemHandle", handle, self._data)
        return base64.b64encode(handle.raw)

    def write(self, array, offset=0):
        self._copy(self._data.value + offset, array.ctypes.data, array.nbytes)

    def read(self, shape, offset=0, dtype=np.int32):
        array = np.empty(shape, dtype)
        self._copy(array.ctypes.data, self._data.value + offset, array.nbytes)
        return array

    def free(self):
        self._call("cudaFree", self._data)

    def _copy(self, to, source, size):
        addresses = ctypes.c_void_p(to), ctypes.c_void_p(source)
        self._call("cudaMemcpy", *addresses, ctypes.c_size_t(size), _ANY_DIRECTION)
        self._call("cudaDeviceSynchronize")

    def _call(self, name, *arguments):
        self._cudart.call("cudaSetDevice", self._device)
        self._cudart.call(name, *arguments)


@contextlib.contextmanager
def shared_region(client, cudart, device, name):
    region = Region(cudart, device, name)
    client.triton.register_cuda_shared_memory(name, region.handle(), device, REGION_BYTES)
    yield region
    unregister_when_free(client.triton.unregister_cuda_shared_memory, name)
    region.free()


def infer_through(client, model, x, source=None, target=None, offset=0, room=None, **parameters):
    """Y for X, each through a region at `offset` where one is given. Y has `room` bytes."""
    given, wanted = InferInput("X", list(x.shape), "INT32"), InferRequestedOutput("Y")
    if source:
        source.write(x, offset)
        given.set_shared_memory(source.name, x.nbytes, offset)
    else:
        given.set_data_from_numpy(x)
    if target:
        if target is not source:
            target.write(np.full(math.prod(x.shape), -77, np.int32), offset)
        wanted.set_shared_memory(target.name, room or x.nbytes, offset)
    result = client.triton.infer(
        model, [given], outputs=[wanted], parameters=parameters or None, client_timeout=60
    )
    return target.read(x.shape, offset) if target else result.as_numpy("Y")
