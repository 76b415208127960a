"""`dev publish`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import click
from click import argument, option

from ..project import publishing
from .command import command
from .options import BuildOptions


@dataclass(frozen=True)
class PublishOptions(BuildOptions):
    repository: Annotated[
        Path, argument("repository", type=click.Path(file_okay=False, path_type=Path))
    ]
    models: Annotated[
        Sequence[str], option("-m", "--model", "models", multiple=True, help="Default: all.")
    ]


@command(PublishOptions)
def publish(options: PublishOptions) -> None:
    """Add the next version of each model to a live model REPOSITORY.

    A server that polls takes it by itself. With explicit model control, load the model again.
    """
    releases = publishing.publish(options.built_project(), options.repository, options.models)
    for name, release in releases.items():
        if not release:
            click.echo(f"{name}: unchanged")
            continue
        build = f", build {release.build}" if release.build else ""
        click.echo(f"{name}: published version {release.version}{build}")
        if release.version == 1:
            continue
        if release.changed:
            files = ", ".join(map(str, release.changed))
            click.echo(f"  These files, which all versions share, have changed too: {files}")
        if not release.tensors_checked:
            click.echo(
                "  Its tensors were not compared with the last version's: no config has them"
            )
        click.echo(f"  To go back: {release.way_back()}")
