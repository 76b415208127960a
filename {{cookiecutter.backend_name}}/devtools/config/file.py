"""A `config.pbtxt` on disk, read by protobuf and written back as its author saved it."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import DevError
from . import reader


@dataclass(frozen=True)
class ConfigFile:
    path: Path
    text: str
    """With LF line ends."""
    message: Any
    newline: str
    unreadable_form: str | None
    """How the file is saved, if Triton cannot read that."""

    @classmethod
    def read(cls, path: Path) -> "ConfigFile":
        try:
            text, newline, form = reader.read_text(path)
        except reader.ConfigError as error:
            raise DevError(str(error)) from None
        return cls(path, text, parse(text, path), newline, form)

    def parameters(self) -> dict[str, str]:
        return {key: value.string_value for key, value in sorted(self.message.parameters.items())}

    def write(self, text: str) -> None:
        target = self.path.resolve()  # a link stays a link
        data = text.replace("\n", self.newline).encode(errors="surrogateescape")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as folder:
            fresh = Path(folder, target.name)
            fresh.write_bytes(data)
            shutil.copymode(target, fresh)
            fresh.replace(target)


def parse(text: str, path: Path) -> Any:
    try:
        return reader.parse(text, path)
    except reader.ConfigError as error:
        raise DevError(str(error)) from None
