"""`dev run`."""

import itertools
import os
import shlex
import signal
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated

import click
from click import option

from ..client.comparison import errors_in
from ..config.declaration import describe
from ..config.file import ConfigFile
from ..config.model_folder import ModelFolder, check_config_name
from ..errors import DevError, say
from ..formats import event_sources, output_files, results
from ..formats.data_set import DataSet
from ..formats.request_dump import is_dump, read_dump
from ..project import Project
from ..project.standalone import Standalone
from . import saving
from .command import command
from .input_options import INPUTS_HELP, ONE_SEQUENCE, InputOptions
from .options import UNDER, LoadOptions
from .progress import Progress


@dataclass(frozen=True)
class RunOptions(InputOptions, LoadOptions):
    model: Annotated[
        str | None,
        option("-m", "--model", help="Whose config to use. Default: the project's model."),
    ]
    save: Annotated[
        Path | None,
        option(
            "-o",
            "--output",
            "--save",
            "save",
            type=click.Path(path_type=Path),
            help="Save to a folder or a .parquet file; one event also to .npz, .npy or .json.",
        ),
    ]
    parameters: Annotated[
        Sequence[str],
        option(
            "-p",
            "--request-param",
            "parameters",
            metavar="KEY=VALUE",
            multiple=True,
            help="A request parameter. Repeatable.",
        ),
    ]
    one_sequence: Annotated[bool, ONE_SEQUENCE]
    under: Annotated[Sequence[str], UNDER]


@command(RunOptions, passes_on=True, more_help=INPUTS_HELP)
def run(options: RunOptions) -> None:
    """Run the pipeline on one event or many, with no server.

    Parameters and model files come from the model's config. Other options, after the INPUTS, go
    to run_pipeline, such as --repeat N.
    """
    sources = list(itertools.takewhile(lambda s: s == "-" or s[:1] != "-", options.sources))
    passed_on = [
        *(f"--param={key}={value}" for key, value in options.model_parameters.items()),
        *(f"--request-param={pair}" for pair in options.parameters),
        *options.sources[len(sources) :],
    ]
    options, project = replace(options, sources=sources), options.built_project()
    folder = _plain_folder(project, options)
    words = [*options.under, *_program(project, options, folder), *passed_on]
    if folder is None:
        _run_events(project, words, options)
        return
    words += ["-o", str(options.save)] if options.save else []
    say(shlex.join(words))
    try:
        os.execvp(words[0], words)
    except OSError as error:
        raise DevError(f"cannot run {words[0]}: {error.strerror}") from error


def _plain_folder(project: Project, options: RunOptions) -> Path | None:
    """The one event's folder, if that is all there is: run_pipeline reads it with no help."""
    more = options.columns, options.files, options.shapes, options.fill, options.events
    if len(options.sources) != 1 or any(more) or not os.path.isdir(source := options.sources[0]):  # noqa: PTH112
        return None
    if options.save and results.is_file_name(options.save):
        return None
    if is_dump(Path(source)):
        return Path(source)
    config = project.own_configs(options.model or project.default_model())[0]
    declared = [tensor for each in describe(project.program_for(config)) for tensor in each.inputs]
    names = [tensor.name for tensor in [*config.message.input, *declared]]
    return None if event_sources.holds_events(source, names) else Path(source)


def _run_events(project: Project, words: Sequence[str], options: RunOptions) -> None:
    if options.under:
        # Ctrl-C is for that program. Unlike SIG_IGN, a handler is not inherited.
        signal.signal(signal.SIGINT, lambda *_: None)
    with Standalone(words, wrapped=bool(options.under)) as pipeline:
        model = options.model or project.default_model()
        signature = replace(pipeline.signature, dim_names=cache(lambda: project.dim_names(model)))
        events = DataSet(options.selection(signature, options.one_sequence), signature)
        if not events.single:
            saving.refuse_overwriting(options.save, [*options.sources, *options.files.values()])
            progress = Progress(events.count, owns_terminal=not options.under)
            saving.keep_answers(pipeline(events), progress, signature, options.save)
            return
        ((event, answer),) = pipeline([events.first()])
    responses = [reply for reply in answer if not isinstance(reply, str)]
    for index, response in enumerate(() if options.save else responses):
        click.echo(f"-- response {index}\n" * signature.streams + output_files.describe(response))
    if errors := errors_in(answer):
        raise DevError(f"event {event.name}: {errors[0]}")
    if options.save:
        saving.keep_answer(responses, signature, options.save, event.name)


def _program(project: Project, options: RunOptions, inputs: Path | None) -> list[str]:
    """A dump replays with the settings that it was saved with, unless a config is named."""
    model, config_name = options.model, options.model_config_name
    dump = read_dump(inputs) if inputs and not model else None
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
    words = [str(project.program_for(config)), *[str(inputs)] * bool(inputs)]
    words += ["--model-dir", str(folder)]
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
