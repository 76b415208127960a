"""What the user asked `dev check` for."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..client import Parameter
from ..client.comparison import Tolerance
from ..errors import DevError
from ..project.server_setup import ServerSetup
from ..server.arguments import ServerArgs

CHECKS = ("repeats", "order", "instances", "joining", "edges", "memory", "growth")
DEFAULT_TIMEOUT = 10.0


@dataclass(frozen=True)
class Settings:
    setup: ServerSetup
    """The project and its parameters. A server is started only for calls to other models."""
    model: str
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    """Of each request."""
    tolerance: Tolerance = field(default_factory=Tolerance)
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    timeout: float = DEFAULT_TIMEOUT

    def __post_init__(self) -> None:
        if unknown := [name for name in (*self.only, *self.skip) if name not in CHECKS]:
            raise DevError(f'there is no check "{unknown[0]}"; expected {", ".join(CHECKS)}')
        if not any(map(self.runs, CHECKS)):
            raise DevError("every check is skipped; leave at least one")

    def runs(self, check: str) -> bool:
        return check in (self.only or CHECKS) and check not in self.skip

    @property
    def config_name(self) -> str | None:
        return ServerArgs(tuple(self.setup.args)).option("model-config-name")

    def command(self, check: str, events: Path, parameters: Mapping[str, Parameter]) -> str:
        """The line that runs one check again, on saved events with these request parameters."""
        setup, tolerance = self.setup, self.tolerance
        options = [
            ("-m", self.model),
            ("--only", check),
            *(
                ("--skip", name)
                for name in self.skip
                if name in ("repeats", "edges") and name != check
            ),
            *(("-p", f"{key}={json.dumps(value)}") for key, value in parameters.items()),
            *(("--param", f"{key}={value}") for key, value in setup.parameters.items()),
            *(("-r", _short(folder)) for folder in setup.repositories),
            ("--model-config-name", self.config_name),
            ("--server", setup.executable),
            ("--build-dir", _short(setup.project.build_dir) if setup.names_build_dir else None),
            ("--rtol", tolerance.rtol),
            ("--atol", tolerance.atol),
            ("--timeout", None if self.timeout == DEFAULT_TIMEOUT else self.timeout),
        ]
        words = [str(word) for option in options if option[1] is not None for word in option]
        return shlex.join(["dev", "check", _short(events), *words])


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
