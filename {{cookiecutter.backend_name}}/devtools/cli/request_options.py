"""What the commands that send requests share: where to send, and what."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import click
from click import option
from tritonclient.utils import InferenceServerException

from ..client import PROTOCOLS, Parameter
from ..errors import DevError
from ..formats.input_files import gather_inputs
from ..formats.request_dump import read_dump
from ..project.attach import find_or_start
from ..server.ports import Address
from ..tensors import Array, Signature
from .options import ServerOptions, refuse_with

PROTOCOL = click.Choice(PROTOCOLS, case_sensitive=False)
_HUNG_UP = re.compile("Socket closed|Connection reset|no answer from")


def _shapes(_: click.Context, __: click.Parameter, values: Sequence[str]) -> dict[str, list[int]]:
    shapes = {}
    for value in values:
        if not (match := re.fullmatch(r"(.+)[=:]\s*\[?(\d+(?:\s*[,x]\s*\d+)*)\]?", value)):
            raise click.BadParameter(f"expected a name and a shape such as HITS=100,3, got {value}")
        shapes[match[1]] = [int(extent) for extent in re.findall(r"\d+", match[2])]
    return shapes


def _parameters(
    _: click.Context, __: click.Parameter, values: Sequence[str]
) -> dict[str, Parameter]:
    parameters: dict[str, Parameter] = {}
    for value in values:
        key, equals, text = value.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"expected KEY=VALUE, got {value}")
        try:
            parsed = json.loads(text)
        except ValueError:
            parsed = text
        fits = not isinstance(parsed, int) or -(2**63) <= parsed < 2**63
        parameters[key] = parsed if isinstance(parsed, Parameter) and fits else text
    return parameters


@dataclass(frozen=True)
class RequestOptions(ServerOptions):
    sources: Annotated[Sequence[str], click.argument("sources", metavar="[INPUTS]...", nargs=-1)]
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
    parameters: Annotated[
        Mapping[str, Parameter],
        option(
            "-p",
            "--param",
            "parameters",
            metavar="KEY=VALUE",
            multiple=True,
            callback=_parameters,
            help="A request parameter: true, false, a number, or else text. Repeatable.",
        ),
    ]
    url: Annotated[
        str | None, option("--url", metavar="HOST:PORT", help="Default: the project's `dev serve`.")
    ]

    @contextlib.contextmanager
    def address(self) -> Iterator[Address]:
        if self.url is not None:
            refuse_with("--url", "server", "repositories", "build_dir", "model_config_name")
            try:
                yield Address(self.url, self.url)
            except InferenceServerException as error:
                if not _HUNG_UP.search(str(error)):
                    raise
                raise DevError(f"{error}\nIf the server has crashed, its log says why.") from error
        else:
            with find_or_start(self.setup()) as address:
                yield address

    def inputs(self, signature: Signature) -> dict[str, Array]:
        return gather_inputs(
            self.sources, signature, fill=self.fill, shapes=self.shapes, seed=self.seed
        )

    def parameters_to_send(self) -> dict[str, Parameter]:
        """A dump fails again only if it is sent with the parameters that it came with."""
        paths = [Path(source) for source in self.sources if os.path.lexists(source)]
        saved = [item for dump in map(read_dump, paths) if dump for item in dump.parameters.items()]
        return dict(saved, **self.parameters)
