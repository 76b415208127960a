"""Makes empty, single, extreme and large inputs out of an ordinary one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import ml_dtypes
import numpy as np

from ..client.events import Event
from ..tensors import Array, Signature, Tensor
from .cases import Case, is_real, most_open_axes, open_axes, resized

_MOST_COLUMNS = 8
# Each is just past a power of two, as fixed buffers and narrow counters end there.
_LARGE = tuple(4**power + 1 for power in range(4, 11))
_MOST_LARGE_BYTES = 32 << 20
_MOST_ROWS = 1024


def small(base: Case, signature: Signature) -> Iterator[Case]:
    for how, event in _changes(base.events[0], signature):
        yield _as_case(base, how, event)


def large(base: Case, signature: Signature) -> Iterator[Case]:
    """Each has four times the values of the one before."""
    if not (axes := most_open_axes(signature)):
        return
    for count in _LARGE:
        extent = int(np.ceil(count ** (1 / axes)))
        event = _with_extent(base.events[0], signature, extent)
        yield _as_case(base, f"a length of {extent:,}", event)
        if 4 * sum(array.nbytes for array in event.inputs.values()) > _MOST_LARGE_BYTES:
            return


def _as_case(base: Case, how: str, event: Event) -> Case:
    """In a sequence, it comes both before and after an ordinary step."""
    events = [event, base.events[0], event] if event.step else [event]
    return base.with_events(events, f"{base.name} with {how}").renamed(f" with {how}")


def _with_extent(event: Event, signature: Signature, extent: int, only: str = "") -> Event:
    inputs = dict(event.inputs)
    for name in [only] if only else event.inputs:
        axes = open_axes(signature.inputs[name])
        inputs[name] = resized(inputs[name], dict.fromkeys(axes, extent))
    return replace(event, inputs=inputs)


def _changes(event: Event, signature: Signature) -> Iterator[tuple[str, Event]]:
    tensors = [signature.inputs[name] for name in event.inputs]
    varying = [tensor.name for tensor in tensors if open_axes(tensor)]
    for extent in (0, 1, 2) if varying else ():
        yield f"a length of {extent}", _with_extent(event, signature, extent)
        for name in varying if len(varying) > 1 else ():
            yield f'a length of {extent} for "{name}"', _with_extent(event, signature, extent, name)
    for tensor in tensors:
        if tensor.optional and len(tensors) > 1:
            others = {name: a for name, a in event.inputs.items() if name != tensor.name}
            yield f'no "{tensor.name}"', replace(event, inputs=others)
    if event.parameters:
        yield "no request parameters", replace(event, parameters={})
    if (rows := min(signature.max_batch_size, _MOST_ROWS)) > 1 and not signature.sequences:
        inputs = {name: resized(array, {0: rows}) for name, array in event.inputs.items()}
        yield f"{rows} rows", replace(event, inputs=inputs)
    for tensor in tensors:
        array = event.inputs[tensor.name]
        for label, value in _values(array).items():
            for place, index in _places(array, tensor).items():
                changed = array.copy()
                changed.flat[index] = np.array(value, array.dtype)
                how = f'{label} {place} "{tensor.name}"'
                yield how, replace(event, inputs={**event.inputs, tensor.name: changed})


def _values(array: Array) -> dict[str, Any]:
    if array.dtype == object:
        return {"no text": b"", "100 kB of text": b"x" * 100_000, "binary text": b"\0\xff%s\n"}
    if array.dtype == bool:
        return {"false": False, "true": True}
    if is_real(array):
        finfo: Any = ml_dtypes.finfo
        limits = finfo(array.dtype)
        extremes = limits.max, limits.min, limits.smallest_subnormal
        reals = np.nan, np.inf, -np.inf, 0, 1, -1, 1000, *extremes
        return {f"{float(value):g}".replace("nan", "NaN"): value for value in reals}
    low, high = np.iinfo(array.dtype).min, np.iinfo(array.dtype).max
    return {str(value): value for value in (0, -1, 1000, high, low) if low <= value <= high}


def _places(array: Array, tensor: Tensor) -> dict[str, slice]:
    """In the flat array. One column alone gets past the checks of the others."""
    if array.size < 2:
        return {"as": slice(None)} if array.size else {}
    width = tensor.dims[-1] if 0 < tensor.dims[-1] <= _MOST_COLUMNS else 1
    middle = array.size // width // 2 * width
    places = {f"at index {i} of": slice(i, i + 1) for i in range(middle, middle + width)}
    some = {"in every other value of": slice(None, None, 2)} if array.size > 2 else {}
    return {**places, **some, "in all of": slice(None)}
