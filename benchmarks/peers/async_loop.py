"""What one would write in place of `dev infer`: tritonclient's asynchronous calls, in a loop.

Its events are in memory before it starts, and it saves nothing.
"""

import functools
import threading
from collections.abc import Sequence
from typing import Any

import tritonclient.grpc as triton


def infer_all(url: str, model: str, events: Sequence[Any], concurrency: int) -> list[Any]:
    answers: list[Any] = [None] * len(events)
    room = threading.Semaphore(concurrency)

    def done(index: int, result: Any, error: Exception | None) -> None:
        answers[index] = error or result.as_numpy("OUTPUT0")
        room.release()

    with triton.InferenceServerClient(url) as client:
        for index, event in enumerate(events):
            tensor = triton.InferInput("INPUT0", event.shape, "INT32").set_data_from_numpy(event)
            room.acquire()
            client.async_infer(model, [tensor], functools.partial(done, index))
        for _ in range(concurrency):
            room.acquire()
    return answers
