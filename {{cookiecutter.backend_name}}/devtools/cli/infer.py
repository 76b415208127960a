"""`dev infer`."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import click
from click import option
from tritonclient.utils import InferenceServerException

from ..client import Response
from ..client.events import Event, Step, responses_in
from ..client.sender import Sender
from ..errors import say
from ..formats.data_set import DataSet
from ..tensors import Signature
from .command import command, refuse_with
from .input_options import INPUTS_HELP
from .progress import Progress
from .request_options import SendOptions
from .saving import Keeper, SaveOptions


@dataclass(frozen=True)
class InferOptions(SaveOptions, SendOptions):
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
    if options.sequence_id is not None:
        refuse_with("--sequence-id", "sequence_column")
    elif options.start or options.end:
        raise click.UsageError("--start and --end need --sequence-id")
    with options.sender() as sender:
        data_set = DataSet(options.selection(), sender.signature)
        keeper = Keeper(options, data_set, sender.signature)
        events: Iterable[Event] = data_set
        if options.sequence_id is not None:
            sequence_id = _identifier(options.sequence_id, sender.signature)
            sender = replace(sender, options={**sender.options, "sequence_id": sequence_id})
            events = data_set if options.one_sequence else _as_steps(data_set, options)
        if not data_set.single:
            with contextlib.closing(sender(events)) as answers:
                keeper.keep_many(answers, Progress(data_set.count))
            return
        if not options.events:  # only an event out of a data set has an id
            sender = replace(sender, options={**sender.options, "request_id": ""})
        _send_one(sender, events, keeper)


def _send_one(sender: Sender, events: Iterable[Event], keeper: Keeper) -> None:
    """A stream's responses are shown as they come, and an error with its status."""
    errors: list[InferenceServerException] = []

    def watch(reply: Response | InferenceServerException) -> None:
        keeper.show(reply) if isinstance(reply, Response) else errors.append(reply)

    ((event, answer),) = replace(sender, concurrency=1, watch=watch)(events)
    if errors:
        raise errors[0]
    keeper.keep_one(event, answer)
    if sender.signature.streams:
        say(f"The stream ended after {len(responses_in(answer))} response(s).")


def _as_steps(data_set: DataSet, options: InferOptions) -> Iterator[Event]:
    """Of a sequence that other commands may have started, or may end."""
    for index, event in enumerate(each for each in data_set if each.wanted):
        is_last = index == data_set.count - 1
        yield replace(event, step=Step("0", options.start and index == 0, options.end and is_last))


def _identifier(name: str, signature: Signature) -> int | str:
    is_number = name.isdecimal() and int(name) < 2**63 and not signature.string_ids
    return int(name) if is_number else name
