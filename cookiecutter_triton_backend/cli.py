"""The `cookiecutter-triton-backend` command."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from . import generation, origin
from .config_import.importer import Adapted, adapt_config, import_config
from .scaffold import ANSWER_KEYS, RefusalError, read_assignments, read_project


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cookiecutter-triton-backend")
def main() -> None:
    """Generate C++ and CUDA backends for NVIDIA Triton Inference Server."""


@main.command()
@click.option(
    "--from-config",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Take the tensors, batching, device and the rest from a model's config.pbtxt.",
)
@click.option("--no-input", is_flag=True, help="Ask nothing; use the defaults.")
@click.option(
    "-o",
    "--output-dir",
    type=click.Path(path_type=Path, file_okay=False),
    default=".",
    metavar="DIR",
    help="Where to make the project's folder.  [default: .]",
)
@click.argument("answers", nargs=-1, metavar="[KEY=VALUE]...")
def new(from_config: Path | None, no_input: bool, output_dir: Path, answers: Sequence[str]) -> None:
    """Generate a backend project, build it and run its C++ test.

    \b
    Examples of the answers, which win over the config's:
      backend_name=my_backend
      description='One line of text'
      inputs='HITS:float32[N,3], WEIGHTS:fp32[N]?'|any
      outputs='LABELS:int64[N], TRACKS:fp32[-1,4]'|any
      max_batch_size=0
      serving=request|stream|sequence|stream_sequence
      device=cpu|cuda
      isolation=process|none
      backend_utils=builtin|nvidia
      triton_release=26.09
      build=true|false

    Exits with 1 if an answer or the config is refused, or if the build fails.
    """
    try:
        given = read_assignments(answers, ANSWER_KEYS)
        context, adapted = _settle(given, from_config, prompt=not no_input)
        if files := adapted.files if adapted else {}:
            size = sum(path.stat().st_size for path in files.values())
            click.echo(f"Copying {len(files):,} file(s) of the old model, {size / 1e6:,.1f} MB.")
        project = generation.write(context, output_dir, files)
    except RefusalError as error:
        sys.exit(f"error: {error}")
    if adapted and adapted.notices:
        click.echo(f"Changed from {from_config}:")
        click.echo("".join(f"  - {notice}\n" for notice in adapted.notices))
    _link_to_template(project, context)
    mode = "build" if context["build"] == "true" else "check"
    first_build = [sys.executable, "-B", "-m", "devtools.first_build", mode]
    status = subprocess.run(first_build, cwd=project, check=False).returncode
    if adapted and adapted.compare_command:
        click.echo("\nThen check it against the old model, on random events or on those you add:")
        click.echo(f"  {adapted.compare_command}")
    sys.exit(status)


def _settle(
    given: Mapping[str, str], config: Path | None, prompt: bool
) -> tuple[dict[str, Any], Adapted | None]:
    """Return the finished context, and what became of `config`."""
    if config is None:
        return _ask(given, prompt), None
    imported = import_config(config / "config.pbtxt" if config.is_dir() else config)
    context = _ask({**imported.answers, **given}, prompt)
    adapted = adapt_config(imported, read_project(context))
    context.update(
        _imported_config=adapted.text, _imported_inputs=adapted.wire_inputs, _imported=adapted.facts
    )
    return context, adapted


def _ask(given: Mapping[str, str], prompt: bool) -> dict[str, Any]:
    try:
        return generation.ask(given, prompt)
    except EOFError:
        click.echo()
        raise RefusalError("the input ended before the last answer; pass --no-input") from None


def _link_to_template(project: Path, answers: Mapping[str, object]) -> None:
    if found := origin.find_origin():
        origin.write_cruft_state(project, answers, found)
    else:
        click.echo(
            "This install does not know its commit. To take template updates later, run this in "
            f"the project:\n  {origin.link_command(answers)}\n"
        )
