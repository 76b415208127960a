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
import numpy as np

from ..client.events import responses_in
from ..config.declaration import describe
from ..config.model_folder import check_config_name
from ..errors import DevError, say
from ..formats import event_sources, npy_files
from ..formats.data_set import DataSet
from ..formats.kinds import kind_of
from ..formats.overlap import refuse_overlap
from ..formats.request_dump import is_dump, read_dump
from ..project import Project
from ..project.event_socket import parameter_text
from ..project.pipeline_process import model_arguments
from ..project.standalone import Standalone
from ..tensors import Tensor, fits
from .command import command
from .input_options import INPUTS_HELP, OUTPUTS, InputOptions
from .options import UNDER, LoadOptions
from .progress import Progress
from .saving import Keeper, SaveOptions

_OUTPUTS = Path("outputs")
"""Where the answer to a folder of .npy files goes by default, as for run_pipeline."""


@dataclass(frozen=True)
class RunOptions(SaveOptions, InputOptions, LoadOptions):
    model: Annotated[
        str | None,
        click.option("-m", "--model", help="Whose config to use. Default: the project's model."),
    ]
    outputs: Annotated[Sequence[str], OUTPUTS]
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
        *options.sources[len(sources) :],
    ]
    options, project = replace(options, sources=sources), options.built_project()
    folder = _lone_folder(options)
    if folder and not is_dump(folder):
        tensors, files = _inputs(project, options), npy_files.in_folder(folder)
        is_one_event = event_sources.is_one_event(folder, tensors)
        options = replace(options, save=options.save or (_OUTPUTS if is_one_event else None))
        is_ready = all(_is_ready(file, tensors[n]) for n, file in files.items() if n in tensors)
        folder = folder if is_one_event and is_ready else None
    words = [*options.under, *_program(project, options, folder), *passed_on]
    if folder is None:
        _run_events(project, words, options)
        return
    refuse_overlap(options.save or _OUTPUTS, [folder])
    words += [f"--request-param={k}={parameter_text(v)}" for k, v in options.parameters.items()]
    words += ["-o", str(options.save)] if options.save else []
    say(shlex.join(words))
    try:
        os.execvp(words[0], words)
    except OSError as error:
        raise DevError(f"cannot run {words[0]}: {error.strerror}") from error


def _lone_folder(options: RunOptions) -> Path | None:
    """The folder of inputs, if the command asks for nothing that run_pipeline lacks."""
    chooses = options.columns, options.files, options.shapes, options.fill, options.events
    prints = options.as_json, options.outputs, options.save and kind_of(options.save)
    keys = options.event_column, options.sequence_column
    if len(options.sources) != 1 or any([*chooses, *prints, *keys]):
        return None
    return Path(options.sources[0]) if os.path.isdir(options.sources[0]) else None  # noqa: PTH112


def _inputs(project: Project, options: RunOptions) -> dict[str, Tensor]:
    """As the config lists them, or else as C++ declares them."""
    model = options.model or project.default_model()
    if options.model_config_name is not None:
        check_config_name(options.model_config_name, [project.model(model).path])
    config = project.own_config(model, options.model_config_name)
    declared = [tensor for each in describe(project.program_for(config)) for tensor in each.inputs]
    listed = [Tensor.of(entry, config.message.max_batch_size > 0) for entry in config.message.input]
    return {tensor.name: tensor for tensor in [*declared, *listed]}


def _is_ready(file: Path, tensor: Tensor) -> bool:
    """Whether run_pipeline, which converts nothing, can take it as it is."""
    try:
        array = np.lib.format.open_memmap(file, "r")
    except Exception:  # reading it as an event says why
        return False
    kinds = {"BYTES": "SU", "BF16": "V"}.get(tensor.datatype, "")
    is_typed = array.dtype.kind in kinds or array.dtype.newbyteorder("=") == tensor.dtype
    return is_typed and fits(array.shape, (-1,) * tensor.batched + (tensor.served_dims or (1,)))


def _run_events(project: Project, words: Sequence[str], options: RunOptions) -> None:
    if options.under:
        # Ctrl-C is for that program. Unlike SIG_IGN, a handler is not inherited.
        signal.signal(signal.SIGINT, lambda *_: None)
    selection, wrapped = options.selection(), bool(options.under)
    with Standalone(
        words, options.parameters, options.outputs, wrapped, options.as_json
    ) as pipeline:
        model = options.model or project.default_model()
        signature = pipeline.signature.with_outputs(options.outputs)
        signature = replace(signature, dim_names=cache(lambda: project.dim_names(model)))
        events = DataSet(selection, signature)
        keeper = Keeper(options, events, signature)
        if not events.single:
            keeper.keep_many(pipeline(events), Progress(events.count, owns_terminal=not wrapped))
            return
        ((event, answer),) = pipeline(events)
    for response in responses_in(answer):
        keeper.show(response)
    keeper.keep_one(event, answer)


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
    return [*words, *(["--model-dir", str(folder)] if dump else model_arguments(config))]
