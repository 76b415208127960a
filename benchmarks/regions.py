"""Shared memory that is registered with the server. The runtime's tests use this too."""

import contextlib
import time
import uuid
from collections.abc import Callable, Iterator
from multiprocessing.shared_memory import SharedMemory
from typing import Any

from tritonclient.utils import InferenceServerException


@contextlib.contextmanager
def system_region(client: Any, size: int) -> Iterator[tuple[str, memoryview]]:
    name = f"region-{uuid.uuid4().hex}"
    region = SharedMemory(name, create=True, size=size)
    try:
        assert region.buf is not None
        client.register_system_shared_memory(name, f"/{name}", size)
        yield name, region.buf
        unregister_when_free(client.unregister_system_shared_memory, name)
    finally:
        region.unlink()
        region.close()


def unregister_when_free(unregister: Callable[[str], None], name: str) -> None:
    """The server lets go of a request's regions a moment after its client has the response."""
    deadline = time.monotonic() + 30
    while True:
        try:
            return unregister(name)
        except InferenceServerException as error:
            if "currently in use" not in str(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.01)
