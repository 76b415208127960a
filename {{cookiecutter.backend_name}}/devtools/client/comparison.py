"""How two answers to one request differ."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import ml_dtypes
import numpy as np

from ..tensors import Array, datatype_of, format_shape

Reply = Mapping[str, Array] | str
"""One response's outputs, or an error's message."""
Answer = Sequence[Reply]
"""All that a client got, in order. A stream or a sequence has several replies."""


@dataclass(frozen=True)
class Tolerance:
    """For floats, as in `np.isclose`. All other types must be equal."""

    rtol: float | None = None
    """Default: 1e-5, or two steps of a type that is coarser than that."""
    atol: float = 1e-6
    same_errors: bool = True
    """Whether two errors must have the same text."""


@dataclass(frozen=True)
class Finding:
    """About one output, or with none about the replies themselves."""

    output: str | None
    difference: str | None = None
    """In the form "..., got A, expected B". None if they agree."""
    absolute: float | None = None
    """The largest, even within the tolerance. None where no numbers could be compared."""
    relative: float | None = None
    """To the expected value, where that is not 0."""


def errors_in(answer: Answer) -> list[str]:
    return [reply for reply in answer if isinstance(reply, str)]


def differences(got: Answer, expected: Answer, tolerance: Tolerance) -> list[str]:
    return [each.difference for each in findings(got, expected, tolerance) if each.difference]


def findings(got: Answer, expected: Answer, tolerance: Tolerance) -> list[Finding]:
    """NaN equals NaN."""
    if len(got) != len(expected):
        return [Finding(None, f"got {_summary(got)}, expected {_summary(expected)}")]
    return [
        replace(each, difference=f"reply {index}: {each.difference}")
        if len(got) > 1 and each.difference
        else each
        for index, pair in enumerate(zip(got, expected, strict=True))
        for each in _of_replies(*pair, tolerance)
    ]


def _summary(answer: Answer) -> str:
    errors = errors_in(answer)
    responses = [f"{len(answer) - len(errors)} response(s)"] if len(errors) < len(answer) else []
    return " and ".join([*responses, *(f'the error "{error}"' for error in errors)]) or "nothing"


def _of_replies(got: Reply, expected: Reply, tolerance: Tolerance) -> list[Finding]:
    if not (isinstance(got, str) or isinstance(expected, str)):
        names = {**expected, **got}
        return [_of_arrays(name, got.get(name), expected.get(name), tolerance) for name in names]
    both_failed = isinstance(got, str) and isinstance(expected, str)
    if both_failed and (got == expected or not tolerance.same_errors):
        return []
    return [Finding(None, f"got {_summary([got])}, expected {_summary([expected])}")]


def _of_arrays(
    name: str, got: Array | None, expected: Array | None, tolerance: Tolerance
) -> Finding:
    if got is None or expected is None or _form(got) != _form(expected):
        return Finding(name, f'output "{name}": got {_form(got)}, expected {_form(expected)}')
    sizes: tuple[float, ...] = ()
    if datatype_of(got) == "BYTES":
        wrong = gaps = np.asarray(got != expected)
    elif got.tobytes() == expected.tobytes():  # nearly always, and far quicker
        return Finding(name, None, 0, 0)
    else:
        gaps, scale, allowed = _gaps(got, expected, tolerance)
        wrong = gaps > allowed
        ratios = np.divide(gaps, scale, out=np.zeros(gaps.shape), where=scale > 0)
        sizes = float(gaps.max()), float(ratios.max())
    if not wrong.any():
        return Finding(name, None, *sizes)
    at = tuple(map(int, np.unravel_index(np.where(wrong, gaps, 0).argmax(), got.shape)))
    difference = (
        f'output "{name}": {np.count_nonzero(wrong)} of {got.size} values differ; '
        f"at {format_shape(at)}, got {got[at]!s}, expected {expected[at]!s}"
    )
    return Finding(name, difference, *sizes)


def _form(array: Array | None) -> str:
    return "nothing" if array is None else f"{datatype_of(array)} {format_shape(array.shape)}"


def _gaps(got: Array, expected: Array, tolerance: Tolerance) -> tuple[Array, Array, Any]:
    """For each value: how far apart the two are, what that is relative to, and what may pass."""
    with np.errstate(all="ignore"):
        ours, theirs = got.astype(np.float64), expected.astype(np.float64)
        scale = np.where(np.isfinite(theirs), np.abs(theirs), 1)
        if got.dtype.kind in "biu":
            # As doubles, neighbours beyond 2**53 would be equal.
            low, high = (side(got, expected).astype(np.uint64) for side in (np.minimum, np.maximum))
            return np.asarray(high - low, np.float64), scale, 0
        same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        apart = np.abs(ours - theirs)
        gaps = np.where(same, 0, np.where(np.isnan(apart), math.inf, apart))
    limits: Any = ml_dtypes.finfo
    rtol = max(1e-5, 2 * float(limits(got.dtype).eps)) if tolerance.rtol is None else tolerance.rtol
    return gaps, scale, tolerance.atol + rtol * scale
