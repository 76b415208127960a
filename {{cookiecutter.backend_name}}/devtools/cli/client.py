"""`dev client`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import click
from click import option

from ..project import client_project
from .command import command
from .options import BuildOptions
from .remote_options import RemoteOptions


@dataclass(frozen=True)
class ClientOptions(RemoteOptions, BuildOptions):
    folder: Annotated[
        Path,
        option(
            "-o",
            "folder",
            type=click.Path(file_okay=False, path_type=Path),
            required=True,
            help="Where to write it. An earlier client there is brought up to date.",
        ),
    ]
    models: Annotated[
        Sequence[str],
        option("-m", "--model", "models", multiple=True, help="Default: the project's own."),
    ]


@command(ClientOptions)
def client(options: ClientOptions) -> None:
    """Write a CMake project that has a typed C++ client alone.

    It is for this project's models, or with --url for any model that a Triton serves.
    """
    client_project.check_folder(options.folder)
    with options.reaching():
        if options.url is None:
            project = options.built_project()
            name, description = (
                project.backend,
                client_project.describe_own(project, options.models),
            )
        elif options.models:
            with options.remote_client(options.url) as served:
                signatures = {model: served.signature(model) for model in options.models}
            name, description = options.models[0], client_project.describe_served(signatures)
        else:
            raise click.UsageError("with --url, name the model with -m")
    client_project.write(options.folder, name, description)
    click.echo(f"Wrote {options.folder}. Its CMakeLists.txt says how to use it.")
