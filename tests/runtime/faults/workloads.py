"""Models of workloads.cc, and clients that know the right answers."""

import queue

import numpy as np
import tritonclient.grpc
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.runtime.serving import OPT_IN, Model

PATIENCE = 60
REFUSAL = "the pipeline takes no negative numbers"
DECOUPLED = "model_transaction_policy { decoupled: true }"
SEQUENCES = "sequence_batching { max_sequence_idle_microseconds: 60000000 oldest { %s } }"
SEQUENCES %= "max_candidate_sequences: 64"


def model(library, pipeline, config="", instances=1, **parameters):
    group = f"instance_group {{ kind: KIND_CPU count: {instances} }}"
    return Model(library, pipeline, f"{group}\n{config}", parameters)


def batching(rows, wait_microseconds):
    queueing = f"preferred_batch_size: {rows} max_queue_delay_microseconds: {wait_microseconds}"
    return f"max_batch_size: {rows} dynamic_batching {{ {queueing} }}\n{OPT_IN}"


def tensor(values):
    array = np.array(values)
    array = array.astype(object if array.dtype.kind == "S" else np.int32)
    wire = tritonclient.grpc.InferInput("X", array.shape, np_to_triton_dtype(array.dtype))
    wire.set_data_from_numpy(array)
    return wire


def overlong_prefix():
    wire = tensor([b"abc"])
    wire._raw_content = b"\x09\0\0\0abc"
    return wire


def ask(triton, name, values, **options):
    """Y as a list, or the error. A request that hangs fails the test."""
    given = values if isinstance(values, tritonclient.grpc.InferInput) else tensor(values)
    try:
        result = triton.infer(name, [given], client_timeout=PATIENCE, **options)
    except InferenceServerException as error:
        return outcome(name, None, error)
    return outcome(name, result, None)


def ask_together(triton, name, requests):
    outcomes = [queue.SimpleQueue() for _ in requests]
    for values, box in zip(requests, outcomes, strict=True):

        def receive(result, error, box=box):
            box.put((result, error))

        triton.async_infer(name, [tensor(values)], receive, client_timeout=PATIENCE)
    return [outcome(name, *box.get(timeout=2 * PATIENCE)) for box in outcomes]


def ask_stream(triton, name, values, cancel_after=None):
    """Each response's Y or error, up to the end of the stream."""
    box = queue.SimpleQueue()
    triton.start_stream(lambda result, error: box.put((result, error)), stream_timeout=PATIENCE)
    received = []
    try:
        triton.async_stream_infer(name, [tensor(values)])
        while cancel_after and len(received) < cancel_after and not any(map(failed, received)):
            received.append(outcome(name, *box.get(timeout=2 * PATIENCE)))
    finally:
        triton.stop_stream(cancel_requests=bool(cancel_after))
    while not cancel_after and not box.empty():
        received.append(outcome(name, *box.get()))
    return received


def outcome(name, result, error):
    if error is not None:
        assert error.status() != "StatusCode.DEADLINE_EXCEEDED", f"a request to {name} hung"
        return error
    y = result.as_numpy("Y")
    assert y is not None, "a response had neither an error nor Y"
    return y.tolist()


def failed(answer):
    return isinstance(answer, InferenceServerException)


def refused_by_pipeline(answer):
    return failed(answer) and REFUSAL in answer.message()
