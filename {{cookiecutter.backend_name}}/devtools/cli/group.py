"""Gathers the commands, and turns their failures into messages."""

from typing import Any

import click
from tritonclient.utils import InferenceServerException

from .. import __version__
from ..errors import DevError
from .add_model import add_model
from .bench import bench
from .check import check
from .client import client
from .compare import compare
from .config import config
from .doctor import doctor
from .infer import infer
from .publish import publish
from .run import run
from .serve import serve


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except (DevError, InferenceServerException, OSError) as error:
            raise click.ClickException(str(error)) from error


main = _Commands(
    "dev",
    [serve, infer, run, check, compare, config, add_model, doctor, bench, client, publish],
    help="Build, serve, call and debug this Triton backend.",
    context_settings={"help_option_names": ["-h", "--help"]},
)
click.version_option(__version__)(main)
