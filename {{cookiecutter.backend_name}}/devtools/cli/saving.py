"""What `dev infer` and `dev run` do with the answers."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from ..client.comparison import errors_in
from ..client.events import Answered
from ..errors import DevError, say
from ..formats import output_files, results
from ..tensors import Signature
from .progress import INTERRUPTED, Progress


def refuse_overwriting(path: Path | None, sources: Sequence[str]) -> None:
    """Events are still being read as their answers are written."""
    if path and path.exists() and any(map(path.samefile, filter(os.path.exists, sources))):
        raise DevError(f"{path} holds the events; save their answers elsewhere")


def keep_answers(
    answers: Iterable[Answered],
    progress: Progress,
    signature: Signature,
    path: Path | None,
    as_json: bool = False,
) -> None:
    """Saves or prints each, and lists the events that failed. Raises if any did."""
    failed = 0
    with progress, results.writer(path, signature) if path else contextlib.nullcontext() as save:
        for event, answer in progress.over(answers):
            if save:
                save(event.name, answer)
            if as_json:
                progress.tell(output_files.json_line(event.name, answer, signature.streams), False)
            if errors := errors_in(answer):
                failed += 1
                progress.tell(f"Event {event.name} failed: {' '.join(errors[0].split())}")
    if not (progress.done or progress.interrupted):
        raise DevError("the data set holds no events")
    kept = f"; saved {path}" if path else "" if as_json else "; -o saves their answers"
    rate = progress.done / progress.seconds
    say(f"{progress.done:,} event(s) in {progress.seconds:.2f} s, {rate:,.0f} a second{kept}")
    if progress.interrupted:
        say(f"Interrupted, with {progress.count - progress.done:,} still to do.")
        raise click.exceptions.Exit(INTERRUPTED)
    if failed:
        raise DevError(f"{failed:,} of {progress.done:,} events failed")


def keep_answer(
    responses: Sequence[output_files.Outputs], signature: Signature, path: Path, name: str
) -> None:
    """For a command that was given one event."""
    if results.is_parquet(path):
        with results.writer(path, signature) as save:
            save(name, responses)
        others = []
    else:
        others = output_files.save(responses, signature.streams, path)
    looks_like_a_file = path.suffix and path.is_dir()
    say(f"Saved {path}{', a folder of .npy files' if looks_like_a_file else ''}")
    if others:
        say(f"Not from this run, and left in {path}: {', '.join(others)}")
