"""How two answers to one request differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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


def differences(got: Answer, expected: Answer, tolerance: Tolerance) -> list[str]:
    """Each in the form "..., got A, expected B". NaN equals NaN."""
    if len(got) != len(expected):
        return [f"got {_summary(got)}, expected {_summary(expected)}"]
    return [
        f"reply {index}: {text}" if len(got) > 1 else text
        for index, pair in enumerate(zip(got, expected, strict=True))
        for text in _of_replies(*pair, tolerance)
    ]


def _summary(answer: Answer) -> str:
    errors = [reply for reply in answer if isinstance(reply, str)]
    responses = [f"{len(answer) - len(errors)} response(s)"] if len(errors) < len(answer) else []
    return " and ".join([*responses, *(f'the error "{error}"' for error in errors)]) or "nothing"


def _of_replies(got: Reply, expected: Reply, tolerance: Tolerance) -> list[str]:
    if isinstance(got, str) or isinstance(expected, str):
        return (
            [] if got == expected else [f"got {_summary([got])}, expected {_summary([expected])}"]
        )
    return [
        f'output "{name}": {text}'
        for name in {**expected, **got}
        if (text := _of_arrays(got.get(name), expected.get(name), tolerance))
    ]


def _of_arrays(got: Array | None, expected: Array | None, tolerance: Tolerance) -> str | None:
    if got is None or expected is None or _form(got) != _form(expected):
        return f"got {_form(got)}, expected {_form(expected)}"
    unequal = np.argwhere(~_agree(got, expected, tolerance))
    if len(unequal) == 0:
        return None
    at = tuple(map(int, unequal[0]))
    return (
        f"{len(unequal)} of {got.size} values differ; at {format_shape(at)}, "
        f"got {got[at]!s}, expected {expected[at]!s}"
    )


def _form(array: Array | None) -> str:
    return "nothing" if array is None else f"{datatype_of(array)} {format_shape(array.shape)}"


def _agree(got: Array, expected: Array, tolerance: Tolerance) -> Array:
    if datatype_of(got) not in {"FP16", "BF16", "FP32", "FP64"}:
        return np.asarray(got == expected)
    limits: Any = ml_dtypes.finfo
    rtol = max(1e-5, 2 * float(limits(got.dtype).eps)) if tolerance.rtol is None else tolerance.rtol
    wide = got.astype(np.float64), expected.astype(np.float64)
    return np.asarray(np.isclose(*wide, rtol=rtol, atol=tolerance.atol, equal_nan=True))
