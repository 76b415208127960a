"""`dev infer`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import click
from click import option

from ..client import Client, Response
from ..errors import say
from ..formats import output_files
from ..tensors import Signature
from .options import command
from .request_options import PROTOCOL, RequestOptions


@dataclass(frozen=True)
class InferOptions(RequestOptions):
    model: Annotated[str | None, option("-m", "--model", help="Default: the project's.")]
    model_version: Annotated[
        str, option("--model-version", default="", help="Default: the latest.")
    ]
    protocol: Annotated[str, option("--protocol", type=PROTOCOL, default="grpc")]
    outputs: Annotated[
        Sequence[str],
        option("--output", "outputs", metavar="NAME", multiple=True, help="Ask for these only."),
    ]
    save: Annotated[
        Path | None,
        option(
            "-o",
            "--save",
            type=click.Path(path_type=Path),
            help="Save to a .npz, .npy or .json file, or as .npy files in a folder.",
        ),
    ]
    as_json: Annotated[
        bool, option("--json", "as_json", is_flag=True, help="Print every value, as JSON.")
    ]
    sequence_id: Annotated[
        str | None, option("--sequence-id", help="Default: the request is a whole sequence.")
    ]
    start: Annotated[
        bool, option("--start", is_flag=True, help="The first request of --sequence-id.")
    ]
    end: Annotated[bool, option("--end", is_flag=True, help="The last request of --sequence-id.")]
    timeout: Annotated[
        float,
        option("--timeout", type=click.FloatRange(0, min_open=True), default=120, help="Seconds."),
    ]


@command(InferOptions)
def infer(options: InferOptions) -> None:
    """Send one request, and print or save the answer.

    \b
    INPUTS, in any mix; with none, all inputs are random:
      event.npz  event.json  DIR     several inputs by name (DIR holds NAME.npy)
      hits.npy                       the input of that name, or the only one
      HITS=hits.npy  'CUT=[0.5]'     one input, from a file or from JSON
      -                              a file on standard input
    """
    with (
        options.address() as address,
        Client(address.url(options.protocol), options.protocol, options.timeout) as client,
    ):
        model = options.model or options.project().default_model()
        signature = client.signature(model, options.model_version)
        responses = _send(client, model, signature, options)
    if options.as_json:
        click.echo(output_files.to_json(responses, signature.streams))
    if path := options.save:
        others = output_files.save(responses, signature.streams, path)
        say(f"Saved {path}")
        if others:
            say(f"Not from this run, and left in {path}: {', '.join(others)}")


def _send(
    client: Client, model: str, signature: Signature, options: InferOptions
) -> list[Response]:
    inputs = options.inputs(signature)
    keywords = {
        "outputs": options.outputs,
        "parameters": options.parameters_to_send(),
        "version": options.model_version,
        **_sequence(options, signature),
    }
    numbers = itertools.count()

    def show(response: Response) -> None:
        if not (options.save or options.as_json):
            if signature.streams:
                click.echo(f"-- response {next(numbers)}")
            click.echo(output_files.describe(response))
            for key, value in response.parameters.items():
                click.echo(f"parameter {key} = {value!r}")

    if signature.streams:
        responses = client.stream(model, inputs, **keywords, on_response=show)
        say(f"The stream ended after {len(responses)} response(s).")
    else:
        responses = [client.infer(model, inputs, **keywords)]
        show(responses[0])
    return responses


def _sequence(options: InferOptions, signature: Signature) -> dict[str, Any]:
    name = options.sequence_id
    if name is None:
        if options.start or options.end:
            raise click.UsageError("--start and --end need --sequence-id")
        return signature.whole_sequence()
    is_number = name.isdecimal() and int(name) < 2**63 and not signature.string_ids
    identifier = int(name) if is_number else name
    return {"sequence_id": identifier, "start": options.start, "end": options.end}
