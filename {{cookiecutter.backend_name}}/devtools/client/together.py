"""Checks that a request gets, in a batch with other clients' requests, what it gets alone."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from tritonclient.utils import InferenceServerException

from ..errors import DevError
from ..tensors import Array, Signature, convert, random_inputs
from .bursts import relay_to
from .client import Client
from .comparison import Answer, Reply, Tolerance, differences

_CLIENTS = 16
_MOST_ROUNDS = 50
# Which requests share a batch is the server's choice, so one batch would show little.
_BATCHES_WANTED = 12


@dataclass(frozen=True)
class _Caller:
    """One client's part: a request, or a sequence of two steps, so that its state counts too."""

    number: int
    model: str
    signature: Signature
    inputs: Mapping[str, Array]
    options: Mapping[str, Any]

    def ask(self, client: Client) -> Answer:
        steps = [{"end": False}, {"start": False}] if self.signature.sequences else [{}]
        replies: list[Reply] = []
        for step in steps:
            options = {**self.options, **step}
            try:
                if self.signature.streams:
                    client.stream(self.model, self.inputs, **options, on_response=replies.append)
                else:
                    replies.append(client.infer(self.model, self.inputs, **options))
            except InferenceServerException as error:
                replies.append(str(error))
        return replies


def why_never_batched(config: Any) -> str | None:
    if config.max_batch_size < 2:
        return f"its max_batch_size is {config.max_batch_size}"
    if not (config.HasField("dynamic_batching") or config.HasField("sequence_batching")):
        return "its config has no dynamic_batching"
    return None


def check(
    client: Client,
    model: str,
    requests: Sequence[Mapping[str, Any]] | None,
    tolerance: Tolerance,
    **options: Any,
) -> int:
    """Give how many batches held several requests. Raises if none did, or if an answer changed."""
    version = options.get("version", "")
    callers = _callers(client, model, requests, options)
    alone = [caller.ask(client) for caller in callers]
    if all(answer and all(isinstance(reply, str) for reply in answer) for answer in alone):
        raise DevError(
            f'"{model}" refuses every request: {alone[0][0]}\nPass some that it accepts.'
        )
    rows = {len(array) for caller in callers for array in caller.inputs.values()}
    before, batches = batch_sizes(client, model, version), 0
    with relay_to(client) as new_client, ThreadPoolExecutor(4 * _CLIENTS) as pool:

        def ask(caller: _Caller) -> Answer:
            with new_client() as relayed:
                return caller.ask(relayed)

        for _ in range(_MOST_ROUNDS):
            for caller, got, expected in zip(callers, pool.map(ask, callers), alone, strict=True):
                if found := differences(got, expected, tolerance):
                    pool.shutdown()
                    repeats = not differences(caller.ask(client), expected, tolerance)
                    raise DevError(_report(caller, found, repeats))
            batches = shared_batches(batch_sizes(client, model, version) - before, rows)
            if batches >= _BATCHES_WANTED:
                break
    if batches == 0:
        raise DevError(
            f'nothing was checked: by its statistics, "{model}" batched none of '
            f"{_MOST_ROUNDS * len(callers)} requests. Pass requests of one row and of the same "
            "shapes, or set max_queue_delay_microseconds in its config."
        )
    return batches


def _callers(
    client: Client,
    model: str,
    requests: Sequence[Mapping[str, Any]] | None,
    options: Mapping[str, Any],
) -> list[_Caller]:
    signature = client.signature(model, options.get("version", ""))
    if requests is None:
        requests = [random_inputs(signature, {}, seed) for seed in range(_CLIENTS)]
    typed = [
        {
            name: value if isinstance(value, np.ndarray) else convert(value, signature.input(name))
            for name, value in request.items()
        }
        for request in requests
    ]
    if not any(differences([each], [typed[0]], Tolerance(0, 0)) for each in typed):
        raise DevError("pass two or more requests that differ: equal ones would hide a mix-up")
    numbers = itertools.islice(itertools.cycle(range(len(typed))), max(len(typed), _CLIENTS))
    return [
        _Caller(number, model, signature, typed[number], {**options, **signature.whole_sequence()})
        for number in numbers
    ]


def batch_sizes(client: Client, model: str, version: str) -> Counter[int]:
    """How many batches of each size the model has run so far."""
    as_json = {"as_json": True} if client.protocol == "grpc" else {}
    found = client.triton.get_inference_statistics(model, version, **as_json)
    sizes: Counter[int] = Counter()
    for statistics in found["model_stats"]:
        for batch in statistics.get("batch_stats", ()):
            sizes[int(batch["batch_size"])] += int(batch["compute_infer"].get("count", 0))
    return sizes


def shared_batches(sizes: Counter[int], rows: set[int]) -> int:
    """How many were of a size that no request has, and so held several."""
    return sum(count for size, count in sizes.items() if size not in rows)


def _report(caller: _Caller, found: Sequence[str], repeats: bool) -> str:
    advice = (
        "The rows of a batch come from different clients. Compute each row from its own inputs "
        'alone, or set the parameter "join_requests" to "false" in config.pbtxt.'
        if repeats
        else "Its answer also changes when it is sent alone again, so the pipeline keeps state "
        "between requests, or is random."
    )
    subject = f'"{caller.model}" answers request {caller.number} differently beside others:'
    return "\n".join([subject, *(f"  {line}" for line in found), advice])
