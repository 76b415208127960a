"""One echo request that can be sent again and again, for what perf_analyzer cannot count."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tritonclient.grpc as triton

from devtools.client import Client
from devtools.server import Server
from devtools.tensors import Array

from .regions import system_region

TRANSPORTS = ("grpc", "shm", "misaligned shm")


class WrongAnswerError(Exception):
    """A contender that answers wrongly must not be measured."""


@contextlib.contextmanager
def echo_call(
    server: Server, model: str, size: int, transport: str
) -> Iterator[Callable[[], None]]:
    """Gives a function that sends `size` bytes. On exit, checks the last answer."""
    values = np.arange(1, size // 4 + 1, dtype=np.int32)
    sent = triton.InferInput("INPUT0", values.shape, "INT32")
    wanted = triton.InferRequestedOutput("OUTPUT0")
    last: list[Any] = []
    with contextlib.ExitStack() as stack:
        client = stack.enter_context(Client(server.grpc_url)).triton
        if transport == "grpc":
            sent.set_data_from_numpy(values)
        else:
            offset = int(transport == "misaligned shm")
            name, memory = stack.enter_context(system_region(client, offset + 2 * size))
            memory[offset : offset + size] = values.data.cast("B")
            sent.set_shared_memory(name, size, offset)
            wanted.set_shared_memory(name, size, offset + size)

        def call() -> None:
            last[:] = [client.infer(model, [sent], outputs=[wanted], client_timeout=120)]

        yield call
        if transport == "grpc":
            check_echo(model, values, last[0].as_numpy("OUTPUT0"))
        else:
            check_echo(model, values, np.frombuffer(bytes(memory[offset + size :]), np.int32))


def check_echo(model: str, sent: Array, answer: Array) -> None:
    if not np.array_equal(sent, answer):
        raise WrongAnswerError(f'"{model}": expected its input {sent}, got {answer}')
