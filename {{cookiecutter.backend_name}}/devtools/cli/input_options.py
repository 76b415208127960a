"""What the commands that read events share."""

import codecs
import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import click
from click import option

from ..client import Parameter
from ..formats.csv_files import Dialect
from ..formats.event_sources import Keys
from ..formats.kinds import ONE_EVENT, TABLES, kind_of
from ..formats.selection import Selection
from .command import refuse_with
from .options import COUNT, pairs, repeatable

INPUTS_HELP = """
\b
INPUTS, in any mix; with none, all inputs are random. These hold events:
  event.npz  event.json  DIR     one, with inputs by name (DIR holds NAME.npy)
  event.npy  event.csv           one, for a model with one required input
  run.parquet  run.root:TREE     one in each row
  events/                        one in each file or folder
  requests.json                  perf_analyzer's data
  -                              a file on standard input, with --format
These give one input to every event:
  HITS=hits.npy  'CUT=[0.5]'     from a file or from JSON
  HITS.npy  HITS.csv             from a file that is named after it
"""


def _shapes(_: click.Context, __: click.Parameter, values: Sequence[str]) -> dict[str, list[int]]:
    shapes = {}
    for value in values:
        if not (match := re.fullmatch(r"(.+)=(\d+(,\d+)*)", value)):
            raise click.BadParameter(f"expected a name and a shape such as HITS=100,3, got {value}")
        shapes[match[1]] = list(map(int, match[2].split(",")))
    return shapes


def column_lists(
    context: click.Context, parameter: click.Parameter, values: Sequence[str]
) -> dict[str, list[str]]:
    given = pairs(context, parameter, values)
    if len(given) < len(values):
        raise click.BadParameter("a tensor is named twice; list its columns as in HITS=x,y,z")
    return {name: [column.strip() for column in text.split(",")] for name, text in given.items()}


def _typed_pairs(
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


def _names(_: click.Context, __: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name]


def _encoding(_: click.Context, __: click.Parameter, name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise click.BadParameter(f"expected one such as cp1252 or utf-16, got {name}") from None
    return Dialect.encoding if codecs.lookup(name).name == "utf-8" else name


def _delimiter(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    if text is not None and text != "tab" and (len(text) != 1 or text in '"\r\n'):
        raise click.BadParameter(f"expected one character, or the word tab, got {text!r}")
    return "\t" if text == "tab" else text


def _key_option(name: str, help: str) -> Any:
    return option(name, metavar="A,B", callback=_names, help=help)


OUTPUTS = option("--output", "outputs", metavar="NAME", multiple=True, help="Ask for these only.")


@dataclass(frozen=True)
class InputOptions:
    sources: Annotated[Sequence[str], click.argument("sources", metavar="[INPUTS]...", nargs=-1)]
    columns: Annotated[
        Mapping[str, Sequence[str]],
        repeatable(
            "--column",
            "columns",
            form="NAME=A,B",
            parse=column_lists,
            help="Make that input of these columns.",
        ),
    ]
    files: Annotated[
        Mapping[str, str],
        repeatable(
            "--bytes",
            "files",
            form="NAME=FILE",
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
    event_column: Annotated[
        Sequence[str] | None, _key_option("--event-column", "Name a table's events by these.")
    ]
    sequence_column: Annotated[
        Sequence[str] | None,
        _key_option("--sequence-column", "Rows that agree in these are one sequence."),
    ]
    one_sequence: Annotated[
        bool, option("--one-sequence", is_flag=True, help="The events are the steps of one.")
    ]
    fill: Annotated[
        bool, option("--random", "fill", is_flag=True, help="Fill inputs that are not given.")
    ]
    shapes: Annotated[
        Mapping[str, Sequence[int]],
        repeatable(
            "--shape",
            "shapes",
            form="NAME=D1,D2",
            parse=_shapes,
            help="Send random values of this shape.",
        ),
    ]
    seed: Annotated[
        int, option("--seed", type=click.IntRange(min=0), default=0, help="Of random inputs.")
    ]
    parameters: Annotated[
        Mapping[str, Parameter],
        repeatable(
            "-p",
            "--request-param",
            "parameters",
            form="KEY=VALUE",
            parse=_typed_pairs,
            help="A request parameter: true, false, a number, or else text.",
        ),
    ]
    format: Annotated[
        str | None,
        option(
            "--format",
            type=click.Choice(ONE_EVENT + TABLES),
            help="Of standard input, and of files with other extensions.",
        ),
    ]
    skip_rows: Annotated[
        int | None,
        option("--skip-rows", type=click.IntRange(min=0), help="CSV: pass over the first N lines."),
    ]
    delimiter: Annotated[
        str | None,
        option("--delimiter", callback=_delimiter, help="CSV: default, the first row's."),
    ]
    decimal: Annotated[
        str | None,
        option("--decimal", type=click.Choice([".", ","]), help="CSV: the decimal mark."),
    ]
    encoding: Annotated[
        str, option("--encoding", default="utf-8", callback=_encoding, help="CSV: default, UTF-8.")
    ]

    def selection(self) -> Selection:
        if self.one_sequence:
            refuse_with("--one-sequence", "sequence_column")
        return Selection(
            [self._copy_of_pipe(source) if _is_pipe(source) else source for source in self.sources],
            self.columns,
            self.files,
            self.fill,
            self.shapes,
            self.seed,
            self.limit,
            self.events,
            Keys(self.event_column, self.sequence_column),
            self.one_sequence,
            self.format,
            Dialect(self.encoding, self.skip_rows, self.delimiter, self.decimal),
        )

    @property
    def reads_a_pipe(self) -> bool:
        return any(map(_is_pipe, self.sources))

    def _copy_of_pipe(self, source: str) -> str:
        """A pipe can be read only once, and only from its start."""
        if not (kind := kind_of(source) or self.format):
            raise click.UsageError(f"say what {source} holds, as in --format json")
        folder = click.get_current_context().with_resource(tempfile.TemporaryDirectory())
        copy = Path(folder, "standard input" if source == "-" else "pipe", f"0.{kind}")
        copy.parent.mkdir()
        with click.open_file(source, "rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        return str(copy)


def _is_pipe(source: str) -> bool:
    return source == "-" or (os.path.exists(source) and Path(source).is_fifo())  # noqa: PTH110 (a long text)
