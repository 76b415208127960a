"""The server that a command wants for the project."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..config.model_folder import check_config_name, models_in
from ..errors import DevError
from ..server import Server, ServerError
from ..server.arguments import ServerArgs
from .project import Project

# Triton's own 30 s would be spent in full whenever a client has left a sequence open.
EXIT_TIMEOUT = "--exit-timeout-secs=5"


@dataclass(frozen=True)
class ServerSetup:
    project: Project
    executable: str | None = None
    repositories: Sequence[Path] = ()
    args: Sequence[str] = ()
    build: bool = True
    names_build_dir: bool = False
    """Whether the user chose the project's build folder, so that no other will do."""
    under: Sequence[str] = ()
    """A debugger or the like, which runs the server and has the terminal."""
    parameters: Mapping[str, str] = field(default_factory=dict)
    """These win over the configs' parameters, in every model of the project's backends."""
    allocator: str | None = None

    def prepare(self, ports: Sequence[str] = (), timeout: float = 600) -> Server:
        """Build, and give a server that is not yet started."""
        if self.build:
            self.project.build()
        repositories = [*self.project.repositories, *self.repositories]
        if (name := ServerArgs(tuple(self.args)).option("model-config-name")) is not None:
            check_config_name(name, models_in(repositories))
        overrides = [
            f"--backend-config={backend.name},{key}={value}"
            for backend in self.project.backends()
            for key, value in self.parameters.items()
        ]
        args = [EXIT_TIMEOUT, *ports, *overrides, *self.args]
        under = self.under
        return Server(
            repositories,
            self.executable,
            args,
            wrapper=under,
            timeout=timeout,
            terminal=bool(under),
            allocator=self.allocator,
        )


def with_advice(error: ServerError, project: Project) -> DevError:
    lines = [str(error)]
    for backend in project.backends():
        if str(backend.repository) in error.reason and "libtriton_" not in error.reason:
            lines.append(f"That is the build's copy, which it overwrites; edit {backend.models}.")
    return DevError("\n".join([*dict.fromkeys(lines), "`dev doctor` may say more."]))
