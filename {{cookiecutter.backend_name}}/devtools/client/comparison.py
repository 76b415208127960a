"""How two answers to one request differ."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import ml_dtypes
import numpy as np

from ..errors import DevError
from ..tensors import Array, datatype_of, format_shape
from .events import Answer, Reply, errors_in, is_breakdown

Comparer = Callable[[Array, Array], bool]
"""Whether an output agrees with the reference's, which comes second."""
DEFAULT_RTOL = 1e-5
DEFAULT_ATOL = 1e-6
_BYTES_SHOWN = 30


@dataclass(frozen=True)
class Tolerance:
    """For floats, as in `np.isclose`. All other types must be equal."""

    rtol: float | None = None
    """Default: 1e-5, or two steps of a type that is coarser than that."""
    atol: float | None = None
    """Default: 1e-5 of the expected tensor's largest finite magnitude, and at most 1e-6."""
    same_errors: bool = True
    """Whether two refusals must have the same text."""
    comparers: Mapping[str, Comparer] = field(default_factory=dict)
    """By output. Each takes the place of all other checks of its type, shape and values."""
    scales: Mapping[str, float] = field(default_factory=dict)
    """By output, the usual size of its values. The default `atol` is then 1e-5 of that."""

    def __post_init__(self) -> None:
        for name, value in ("rtol", self.rtol), ("atol", self.atol):
            if not 0 <= (value or 0) < math.inf:
                raise DevError(f"{name}: expected a finite number, 0 or more, got {value}")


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


def differences(got: Answer, expected: Answer, tolerance: Tolerance) -> list[str]:
    return [each.difference for each in findings(got, expected, tolerance) if each.difference]


def findings(got: Answer, expected: Answer, tolerance: Tolerance) -> list[Finding]:
    """NaN equals NaN. A crash, a time-out or a lost connection agrees with nothing."""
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
    both_refused = all(isinstance(each, str) and not is_breakdown(each) for each in (got, expected))
    if both_refused and (got == expected or not tolerance.same_errors):
        return []
    return [Finding(None, f"got {_summary([got])}, expected {_summary([expected])}")]


def _of_arrays(
    name: str, got: Array | None, expected: Array | None, tolerance: Tolerance
) -> Finding:
    if name in tolerance.comparers and got is not None and expected is not None:
        return Finding(name, _by_comparer(name, got, expected, tolerance.comparers[name]))
    if got is None or expected is None or _form(got) != _form(expected):
        return Finding(name, f'output "{name}": got {_form(got)}, expected {_form(expected)}')
    sizes: tuple[float, ...] = ()
    if datatype_of(got) == "BYTES":
        wrong = gaps = np.asarray(got != expected)
    elif got.tobytes() == expected.tobytes():  # nearly always, and far quicker
        return Finding(name, None, 0, 0)
    else:
        gaps, scale, allowed = _gaps(name, got, expected, tolerance)
        wrong = gaps > allowed
        ratios = np.divide(gaps, scale, out=np.zeros(gaps.shape), where=scale > 0)
        sizes = float(gaps.max()), float(ratios.max())
    if not wrong.any():
        return Finding(name, None, *sizes)
    at = tuple(map(int, np.unravel_index(np.where(wrong, gaps, 0).argmax(), got.shape)))
    difference = (
        f'output "{name}": {np.count_nonzero(wrong)} of {got.size} values differ; '
        f"at {format_shape(at)}, {_two_values(got[at], expected[at])}"
    )
    return Finding(name, difference, *sizes)


def _by_comparer(name: str, got: Array, expected: Array, comparer: Comparer) -> str | None:
    try:
        agrees = comparer(got, expected)
    except AssertionError as error:
        return f'output "{name}": {error}'
    if not isinstance(agrees, bool | np.bool_):
        raise DevError(f'the function for output "{name}" must return True or False, not {agrees}')
    forms = f"got {_form(got)}, expected {_form(expected)}"
    return None if agrees else f'output "{name}": its function finds a difference; {forms}'


def _two_values(got: Any, expected: Any) -> str:
    """Long strings are shown from just before their first difference."""
    if not isinstance(got, bytes) or max(len(got), len(expected)) <= 2 * _BYTES_SHOWN:
        return f"got {got!s}, expected {expected!s}"
    shorter = min(len(got), len(expected))
    equal = np.equal(*(np.frombuffer(each, np.uint8)[:shorter] for each in (got, expected)))
    start = max(int(np.append(equal, False).argmin()) - _BYTES_SHOWN, 0)
    part = slice(start, start + 2 * _BYTES_SHOWN)
    return f"from byte {start}, got {got[part]!r}, expected {expected[part]!r}"


def _form(array: Array | None) -> str:
    return "nothing" if array is None else f"{datatype_of(array)} {format_shape(array.shape)}"


def _gaps(name: str, got: Array, expected: Array, tolerance: Tolerance) -> tuple[Array, Array, Any]:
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
    rtol, atol = tolerance.rtol, tolerance.atol
    if rtol is None:
        limits: Any = ml_dtypes.finfo
        rtol = max(DEFAULT_RTOL, 2 * float(limits(got.dtype).eps))
    if atol is None:
        largest, usual = scale.max(where=np.isfinite(theirs), initial=0), tolerance.scales.get(name)
        atol = DEFAULT_RTOL * max(largest, usual or 0)
        atol = min(DEFAULT_ATOL, atol) if usual is None else atol
    with np.errstate(over="ignore"):  # no tolerance is so wide that an infinite gap passes
        return gaps, scale, np.minimum(atol + rtol * scale, np.finfo(np.float64).max)
