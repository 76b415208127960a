"""Repeats perf_analyzer's measurements in interleaved rounds."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from ..client import Client
from ..errors import DevError, say
from ..tensors import Array, Signature
from .perf_analyzer import Load, Measurement, measure

_MIN_OUTPUT_BYTES = 1 << 20


@dataclass(frozen=True)
class Result:
    load: Load
    rounds: Sequence[Measurement]

    @property
    def median(self) -> Measurement:
        names = [field.name for field in fields(Measurement)]
        return Measurement(*(statistics.median(getattr(m, n) for m in self.rounds) for n in names))

    @property
    def extremes(self) -> tuple[float, float]:
        rates = [measurement.requests_per_second for measurement in self.rounds]
        return min(rates), max(rates)


def with_request(load: Load, inputs: Mapping[str, Array], client: Client) -> Load:
    """`load`, sending `inputs`. One trial call shows a bad request's error and sizes outputs."""
    signature = client.signature(load.model)
    if signature.streams and (load.protocol != "grpc" or load.shared_memory != "none"):
        raise DevError(
            f'"{load.model}" streams, and perf_analyzer measures streams only over gRPC with no '
            "shared memory; leave out --protocol http and --shared-memory"
        )
    call = client.stream if signature.streams else client.infer
    sequence: dict[str, Any] = signature.whole_sequence()
    answer = call(load.model, inputs, parameters=load.parameters, **sequence)
    sizes = [_wire_bytes(array) for array in answer.values()] if isinstance(answer, dict) else []
    return replace(
        load,
        inputs=_examples(inputs, signature),
        batch_size=_batch_size(inputs, signature, load.batch_size),
        streaming=signature.streams or (signature.sequences and load.protocol == "grpc"),
        output_bytes=max([_MIN_OUTPUT_BYTES, *(2 * size for size in sizes)]),
    )


def run_rounds(loads: Sequence[Load], rounds: int, executable: Path | None = None) -> list[Result]:
    """Each round measures every load once, so that a busy spell does not fall on one alone."""
    taken: list[list[Measurement]] = [[] for _ in loads]
    for number in range(1, rounds + 1):
        say(f"Round {number} of {rounds}")
        for load, measurements in zip(loads, taken, strict=True):
            measurements.append(measure(load, executable))
    return [Result(*pair) for pair in zip(loads, taken, strict=True)]


def _examples(inputs: Mapping[str, Array], signature: Signature) -> list[dict[str, Array]]:
    """perf_analyzer takes single examples, and makes each batch from those in turn."""
    if not signature.max_batch_size:
        return [dict(inputs)]
    rows = range(_batch_size(inputs, signature, 1))
    return [{name: array[row] for name, array in inputs.items()} for row in rows]


def _batch_size(inputs: Mapping[str, Array], signature: Signature, wanted: int) -> int:
    if wanted > max(signature.max_batch_size, 1):
        raise DevError(f"the batch size {wanted} is over max_batch_size {signature.max_batch_size}")
    given = len(next(iter(inputs.values()))) if signature.max_batch_size and inputs else 1
    return wanted if wanted > 1 else given


def _wire_bytes(array: Array) -> int:
    if array.dtype == object:
        return 4 * math.prod(array.shape) + sum(map(len, array.flat))
    return array.nbytes
