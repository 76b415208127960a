"""`dev config`."""

import difflib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import click
from click import option

from ..config import sync
from .command import command
from .options import BuildOptions


@dataclass(frozen=True)
class ConfigOptions(BuildOptions):
    check: Annotated[
        bool,
        option(
            "--check/--write", default=True, help="Show the differences (default), or fix them."
        ),
    ]
    models: Annotated[
        Sequence[str],
        option(
            "-m", "--model", "models", multiple=True, help="Default: all that use this backend."
        ),
    ]


@command(ConfigOptions)
def config(options: ConfigOptions) -> None:
    """Bring config.pbtxt and configs/*.pbtxt in line with the tensors declared in C++.

    Exits with 1 if anything is left to fix.
    """
    project = options.built_project()
    unsettled = False
    models = options.models or project.models() or [project.default_model()]
    for file, declaration in project.declared_configs(models):
        name = os.path.relpath(file.path)
        if not file.path.exists():
            if needed := declaration.any_inputs or declaration.any_outputs:
                click.echo(f"{name} does not exist; add it: {declaration.name} takes its tensors")
            else:
                click.echo(f"{name} does not exist, so the server takes the tensors from C++")
            unsettled |= needed
            continue
        plan = sync.plan(file, declaration)
        for problem in [*(difference.message for difference in plan.differences), *plan.obstacles]:
            click.echo(f"{name}: {problem}")
        if plan.differences:
            lines = file.text.splitlines(), plan.text.splitlines()
            for line in difflib.unified_diff(*lines, name, name, lineterm=""):
                click.echo(line.encode(errors="replace"))
            if options.check:
                click.echo("`dev config --write` makes this edit.")
            else:
                file.write(plan.text)
                click.echo(f"Wrote {name}")
        elif not (plan.obstacles or declaration.declared_sides()):
            click.echo(f"{name} declares the tensors, and {declaration.name} takes any")
        elif not plan.obstacles:
            click.echo(f"{name} agrees with the C++ declaration")
        unsettled |= bool(plan.obstacles or (options.check and plan.differences))
    raise SystemExit(int(unsettled))
