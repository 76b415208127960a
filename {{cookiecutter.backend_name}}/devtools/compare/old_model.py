"""Serves a model's folder from a server of its own, so that its name can be that of ours."""

import contextlib
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from google.protobuf import text_format

from ..config.model_folder import ModelFolder, models_in
from ..errors import DevError
from ..project.attach import witnessed
from ..project.server_setup import EXIT_TIMEOUT
from ..server import Server, ServerError
from ..server.ports import Address


@dataclass(frozen=True)
class Hosting:
    """What our own server was given, and the old model's should have too."""

    executable: str | None = None
    repositories: Sequence[Path] = ()
    config_name: str | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)


def is_model(folder: Path) -> bool:
    return (folder / "config.pbtxt").is_file() or any(folder.glob("[0-9]*/model.*"))


@contextlib.contextmanager
def served(folder: Path, hosting: Hosting) -> Iterator[tuple[Address, str]]:
    """Gives the server's address, and the model's name there."""
    if not is_model(folder):
        raise DevError(f"{folder} is not a model's folder, with a config.pbtxt or 1/model.*")
    folder = folder.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        name = _stage(folder, Path(scratch), hosting)
        others = models_in([folder.parent, *hosting.repositories])
        _link_callees(folder, Path(scratch), {path.name: path for path in reversed(others)})
        server = Server(scratch, hosting.executable, [EXIT_TIMEOUT])
        try:
            server.start()
        except ServerError as error:
            raise DevError(
                f"{folder} does not load: {error}\nName a server that has its backend with "
                "--server. A Python model can import what the project's environment holds."
            ) from error
        try:
            with witnessed(server.witness(), always=False):
                yield server.address, name
        finally:
            server.stop()


def _stage(folder: Path, repository: Path, hosting: Hosting) -> str:
    """Links to its files, beside a copy of its config."""
    config = ModelFolder(folder).config(hosting.config_name).message
    staged = repository / Path(config.name or folder.name).name
    staged.mkdir()
    for entry in folder.iterdir():
        if entry.name != "config.pbtxt":
            (staged / entry.name).symlink_to(entry)
    for key, value in hosting.parameters.items():
        config.parameters[key].string_value = value
    if text := text_format.MessageToString(config):
        (staged / "config.pbtxt").write_text(text, encoding="utf-8")
    return staged.name


def _link_callees(folder: Path, repository: Path, candidates: Mapping[str, Path]) -> None:
    """The models whose names it quotes, as an ensemble's config and Python's calls do."""
    texts = [path.read_bytes() for path in [*folder.glob("*.pbtxt"), *folder.glob("*/*.py")]]
    quoted = re.findall(r"""["']([\w.-]+)["']""", b"\n".join(texts).decode(errors="replace"))
    for name in sorted(candidates.keys() & set(quoted)):
        if not (repository / name).exists() and is_model(candidates[name]):
            (repository / name).symlink_to(candidates[name].resolve())
            _link_callees(candidates[name], repository, candidates)
