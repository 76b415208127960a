"""Whether empty, single, large or extreme inputs crash the pipeline, or hang it."""

from .answers import is_refused
from .findings import Outcome
from .subject import Subject


def check(subject: Subject) -> Outcome:
    """The subject keeps the crashes, which are reported with those that other checks meet."""
    survivors = [*subject.edges, *subject.large]
    refused = sum(is_refused(subject.answers[case]) for case in survivors)
    summary = f"{len(survivors) - refused:,} answered, {refused:,} refused"
    if subject.has_given_up:
        summary += "; stopped early, so check again after a fix"
    return Outcome(summary)
