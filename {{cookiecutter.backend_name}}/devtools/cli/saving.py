"""What `dev infer` and `dev run` do with the answers."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import click
from click import option

from ..client.events import Answer, Answered, Event, errors_in, responses_in
from ..errors import DevError, say
from ..formats import output_files
from ..formats.data_set import DataSet
from ..formats.overlap import refuse_overlap
from ..formats.results import Writer
from ..tensors import Signature
from .progress import INTERRUPTED, Progress


@dataclass(frozen=True)
class SaveOptions:
    save: Annotated[
        Path | None,
        option(
            "-o",
            "--save",
            type=click.Path(path_type=Path),
            help="Save to a folder, .parquet or .root; one event also to .npz, .npy or .json.",
        ),
    ]
    as_json: Annotated[
        bool, option("--json", "as_json", is_flag=True, help="Print every value, as JSON.")
    ]


class Keeper:
    """Made before anything is sent, so that a wrong `-o` is refused at once."""

    def __init__(self, options: SaveOptions, events: DataSet, signature: Signature) -> None:
        # Standard input may be a file too.
        refuse_overlap(options.save, [*events.contents.paths, "/dev/stdin"])
        self._writer = options.save and Writer(options.save, signature, events.single)
        self._as_json, self._streams, self._shown = options.as_json, signature.streams, 0

    def show(self, response: output_files.Outputs) -> None:
        """One of a single event's, unless they go elsewhere."""
        if not (self._writer or self._as_json):
            heading = f"-- response {self._shown}\n" if self._streams else ""
            click.echo(heading + output_files.describe(response))
            self._shown += 1

    def keep_one(self, event: Event, answer: Answer) -> None:
        if errors := errors_in(answer):
            raise DevError(errors[0] if event.problem else f"event {event.name}: {errors[0]}")
        if self._as_json:
            click.echo(output_files.to_json(responses_in(answer), self._streams))
        if self._writer:
            with Progress(1), self._writer as writer:  # so that a signal waits for it
                writer.add(event, answer)
            say(f"Saved {writer.path}{', a folder of .npy files' * writer.path.is_dir()}")

    def keep_many(self, answers: Iterable[Answered], progress: Progress) -> None:
        """Saves or prints each, and lists the events that failed. Raises if any did."""
        failed = 0
        with progress, self._writer or contextlib.nullcontext() as writer:
            for event, answer in progress.over(answers):
                if writer:
                    writer.add(event, answer)
                if self._as_json:
                    progress.tell(output_files.json_line(event, answer, self._streams), err=False)
                if errors := errors_in(answer):
                    failed += 1
                    progress.tell(f"Event {event.name} failed: {' '.join(errors[0].split())}")
        if not (progress.done or progress.interrupted):
            raise DevError("the data set holds no events")
        kept = "" if self._as_json else "; -o saves their answers"
        if writer:
            kept = f"; saved {writer.path}" if writer.saved else f"; {writer.path} is as it was"
        rate = progress.done / progress.seconds
        say(f"{progress.done:,} event(s) in {progress.seconds:.2f} s, {rate:,.0f} a second{kept}")
        if progress.interrupted:
            say(f"Interrupted, with {progress.count - progress.done:,} still to do.")
            raise click.exceptions.Exit(INTERRUPTED)
        if failed:
            raise DevError(f"{failed:,} of {progress.done:,} events failed")
