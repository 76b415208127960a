"""`dev run`."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import click
from click import argument, option

from ..config.file import ConfigFile
from ..config.model_folder import ModelFolder, check_config_name
from ..errors import DevError, say
from ..formats.request_dump import read_dump
from ..project import Project
from .options import FOLDER, UNDER, LoadOptions, command


@dataclass(frozen=True)
class RunOptions(LoadOptions):
    input_dir: Annotated[Path, argument("input_dir", type=FOLDER)]
    program_args: Annotated[
        Sequence[str], argument("program_args", nargs=-1, type=click.UNPROCESSED)
    ]
    model: Annotated[
        str | None, option("--model", help="Whose config to use. Default: the project's model.")
    ]
    under: Annotated[Sequence[str], UNDER]


@command(RunOptions, passes_on=True)
def run(options: RunOptions) -> None:
    """Run the pipeline on a folder of .npy files, with no server.

    Parameters and model files come from the model's config. PROGRAM_ARGS go to run_pipeline:
    -o DIR, --param KEY=VALUE, --repeat N. INPUT_DIR may be a request saved by
    dump_failed_requests.
    """
    words = [*options.under, *_program(options.built_project(), options), *options.program_args]
    say(shlex.join(words))
    try:
        os.execvp(words[0], words)
    except OSError as error:
        raise DevError(f"cannot run {words[0]}: {error.strerror}") from error


def _program(project: Project, options: RunOptions) -> list[str]:
    """A dump replays with the settings that it was saved with, unless a config is named."""
    model, config_name = options.model, options.model_config_name
    dump = None if model else read_dump(options.input_dir)
    if dump and project.model(dump.model).path.is_dir():
        model = dump.model
    elif dump:
        say(f'This project has no model "{dump.model}"; using its own')
    model = model or project.default_model()
    folder = project.model(model).path
    if config_name is not None:
        check_config_name(config_name, [folder])
        dump = None
    config = project.own_configs(model)[0] if dump else project.own_config(model, config_name)
    words = [str(project.program_for(config)), str(options.input_dir), "--model-dir", str(folder)]
    if dump:
        return words
    if config.path.exists():
        words += ["--config", str(config.path)]
    return [*words, "--model-version", str(_served_version(config))]


def _served_version(config: ConfigFile) -> int:
    """The version that a request naming none would get."""
    allowed = config.message.version_policy.specific.versions
    entries = ModelFolder.of(config).path.iterdir()
    versions = [int(path.name) for path in entries if path.is_dir() and path.name.isdecimal()]
    return max((version for version in versions if version in allowed or not allowed), default=1)
