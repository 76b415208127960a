"""`dev infer`."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import click
from click import option

from ..client import Response
from ..client.events import Event, Sender
from ..errors import say
from ..formats import output_files
from ..formats.data_set import DataSet
from ..tensors import Signature
from . import saving
from .command import command
from .input_options import INPUTS_HELP
from .progress import Progress
from .request_options import SendOptions


@dataclass(frozen=True)
class InferOptions(SendOptions):
    save: Annotated[
        Path | None,
        option(
            "-o",
            "--save",
            type=click.Path(path_type=Path),
            help="Save to a folder or a .parquet file; one event also to .npz, .npy or .json.",
        ),
    ]
    as_json: Annotated[
        bool, option("--json", "as_json", is_flag=True, help="Print every value, as JSON.")
    ]
    sequence_id: Annotated[
        str | None, option("--sequence-id", help="Send the events as steps of this sequence.")
    ]
    start: Annotated[
        bool, option("--start", is_flag=True, help="The first request of --sequence-id.")
    ]
    end: Annotated[bool, option("--end", is_flag=True, help="The last request of --sequence-id.")]


@command(InferOptions, more_help=INPUTS_HELP)
def infer(options: InferOptions) -> None:
    """Send one event or many, and print or save the answers."""
    if options.sequence_id is None and (options.start or options.end):
        raise click.UsageError("--start and --end need --sequence-id")
    with options.sender() as sender:
        signature = sender.signature
        selection = options.selection(signature, options.one_sequence)
        if options.sequence_id is not None:
            sender = replace(sender, sequence_id=_identifier(options.sequence_id, signature))
            selection = replace(
                selection, sequence=selection.sequence or (options.start, options.end)
            )
        events = DataSet(selection, signature)
        if not events.single:
            saving.refuse_overwriting(options.save, [*options.sources, *options.files.values()])
            progress = Progress(events.count)
            saving.keep_answers(sender(events), progress, signature, options.save, options.as_json)
            return
        event = events.first()
        responses = _send(sender, event, options)
    if options.as_json:
        click.echo(output_files.to_json(responses, signature.streams))
    if options.save:
        saving.keep_answer(responses, signature, options.save, event.name)


def _send(sender: Sender, event: Event, options: InferOptions) -> list[Response]:
    streams, numbers = sender.signature.streams, itertools.count()
    # Only an event out of a data set has an id.
    keywords = {**sender.options(event), "request_id": "".join(options.events)}

    def show(response: Response) -> None:
        if not (options.save or options.as_json):
            if streams:
                click.echo(f"-- response {next(numbers)}")
            click.echo(output_files.describe(response))
            for key, value in response.parameters.items():
                click.echo(f"parameter {key} = {value!r}")

    if streams:
        responses = sender.client.stream(sender.model, event.inputs, **keywords, on_response=show)
        say(f"The stream ended after {len(responses)} response(s).")
    else:
        responses = [sender.client.infer(sender.model, event.inputs, **keywords)]
        show(responses[0])
    return responses


def _identifier(name: str, signature: Signature) -> int | str:
    is_number = name.isdecimal() and int(name) < 2**63 and not signature.string_ids
    return int(name) if is_number else name
