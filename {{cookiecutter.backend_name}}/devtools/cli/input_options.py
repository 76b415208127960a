"""What the commands that read events share."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

import click
from click import option

from ..client import Parameter
from ..errors import DevError
from ..formats.data_set import Selection
from ..tensors import Signature
from .options import COUNT, pairs

INPUTS_HELP = """
\b
INPUTS, in any mix; with none, all inputs are random:
  event.npz  event.json  DIR     several inputs by name (DIR holds NAME.npy)
  hits.npy  hits.csv             the input of that name, or the only one
  HITS=hits.npy  'CUT=[0.5]'     one input, from a file or from JSON
  -                              a file on standard input
  run.parquet  run.root:TREE     an event in each row
  events/                        an event in each file or folder
  requests.json                  perf_analyzer's data
"""


def _shapes(_: click.Context, __: click.Parameter, values: Sequence[str]) -> dict[str, list[int]]:
    shapes = {}
    for value in values:
        if not (match := re.fullmatch(r"(.+)[=:]\s*\[?(\d+(?:\s*[,x]\s*\d+)*)\]?", value)):
            raise click.BadParameter(f"expected a name and a shape such as HITS=100,3, got {value}")
        shapes[match[1]] = [int(extent) for extent in re.findall(r"\d+", match[2])]
    return shapes


def _columns(
    context: click.Context, parameter: click.Parameter, values: Sequence[str]
) -> dict[str, list[str]]:
    given = pairs(context, parameter, values)
    if len(given) < len(values):
        raise click.BadParameter("an input is named twice; list its columns as in HITS=x,y,z")
    return {name: [column.strip() for column in text.split(",")] for name, text in given.items()}


def typed_pairs(
    context: click.Context, parameter: click.Parameter, values: Sequence[str]
) -> dict[str, Parameter]:
    parameters: dict[str, Parameter] = {}
    for key, text in pairs(context, parameter, values).items():
        try:
            parsed = json.loads(text)
        except ValueError:
            parsed = text
        fits = not isinstance(parsed, int) or -(2**63) <= parsed < 2**63
        parameters[key] = parsed if isinstance(parsed, Parameter) and fits else text
    return parameters


ONE_SEQUENCE = option(
    "--one-sequence", is_flag=True, help="The events are its steps. Default: each is a whole one."
)


@dataclass(frozen=True)
class InputOptions:
    sources: Annotated[Sequence[str], click.argument("sources", metavar="[INPUTS]...", nargs=-1)]
    columns: Annotated[
        Mapping[str, Sequence[str]],
        option(
            "--column",
            "columns",
            metavar="NAME=A,B",
            multiple=True,
            callback=_columns,
            help="Make that input of these columns. Repeatable.",
        ),
    ]
    files: Annotated[
        Mapping[str, str],
        option(
            "--bytes",
            "files",
            metavar="NAME=FILE",
            multiple=True,
            callback=pairs,
            help="Send a file's bytes; of a folder, each file's as an event.",
        ),
    ]
    limit: Annotated[
        int | None, option("--limit", metavar="N", type=COUNT, help="Only the first N events.")
    ]
    events: Annotated[
        Sequence[str],
        option("--event", "events", metavar="NAME", multiple=True, help="Only this. Repeatable."),
    ]
    fill: Annotated[
        bool, option("--random", "fill", is_flag=True, help="Fill inputs that are not given.")
    ]
    shapes: Annotated[
        Mapping[str, Sequence[int]],
        option(
            "--shape",
            "shapes",
            metavar="NAME=D1,D2",
            multiple=True,
            callback=_shapes,
            help="Send random values of this shape. Repeatable.",
        ),
    ]
    seed: Annotated[
        int, option("--seed", type=click.IntRange(min=0), default=0, help="Of random inputs.")
    ]

    def selection(self, signature: Signature, one_sequence: bool = False) -> Selection:
        if one_sequence and not signature.sequences:
            raise DevError("--one-sequence is for a model whose config has sequence_batching")
        return Selection(
            self.sources,
            self.columns,
            self.files,
            self.fill,
            self.shapes,
            self.seed,
            self.limit,
            self.events,
            (True, True) if one_sequence else None,
        )
