"""How the answers to one case differ."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from ..client import comparison
from ..client.comparison import Tolerance
from ..client.events import Reply, errors_in, responses_in
from ..formats.output_files import parameters_of
from ..tensors import Array
from .cases import is_real
from .runs import Answers

Differences = dict[str, str]
"""By output, the first. The key `WHOLE` is for errors, and for the number of responses."""
WHOLE = "the answer"
_PARAMETER = "response parameter "


def differences(
    got: Answers,
    expected: Answers,
    tolerance: Tolerance,
    ignored: Collection[str] = (),
    strict: bool = False,
) -> Differences:
    """Only if `strict` do response parameters count, and the text of errors."""
    tolerance, found = replace(tolerance, same_errors=strict), Differences()
    for step, pair in enumerate(zip(got, expected, strict=True), 1):
        ours, theirs = (list(map(_with_parameters, each)) if strict else each for each in pair)
        for each in comparison.findings(ours, theirs, tolerance):
            if each.difference and (name := each.output or WHOLE) not in ignored:
                text = each.difference.replace(f'output "{_PARAMETER}', f'{_PARAMETER}"')
                found.setdefault(name, f"step {step}: " * (len(got) > 1) + text)
    return found


def is_parameter(name: str) -> bool:
    return name.startswith(_PARAMETER)


def first_error(answers: Answers) -> str | None:
    return next((error for answer in answers for error in errors_in(answer)), None)


def is_refused(answers: Answers) -> bool:
    return bool(first_error(answers)) and not any(map(responses_in, answers))


def outputs_in(all_answers: Iterable[Answers]) -> Iterator[tuple[str, Array]]:
    for answers in all_answers:
        for response in (each for answer in answers for each in responses_in(answer)):
            yield from response.items()


def usual_sizes(all_answers: Iterable[Answers]) -> Mapping[str, float]:
    """Of each real output. Rounding leaves an error of that size even where terms cancel."""
    largest: dict[str, list[float]] = {}
    for name, array in outputs_in(all_answers):
        if is_real(array):
            sizes = np.abs(array.astype(np.float64))
            largest.setdefault(name, []).append(sizes.max(where=np.isfinite(sizes), initial=0))
    return {name: float(np.median(sizes)) for name, sizes in largest.items()}


def _with_parameters(reply: Reply) -> Reply:
    if isinstance(reply, str):
        return reply
    return dict(reply) | {
        _PARAMETER + key: np.array([v]) if type(v) is float else np.array([str(v).encode()], object)
        for key, v in parameters_of(reply).items()
    }
