"""A `config.pbtxt` on disk, read by protobuf and written back as its author saved it."""

import json
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2

from .. import text_files
from ..errors import DevError

MAX_BYTES = 1 << 20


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
        if path.is_file() and path.stat().st_size > MAX_BYTES:
            raise DevError(f"{path} is over 1 MiB; expected a model config")
        data = text_files.read_bytes(path)
        text = text_files.decode(data)
        encoding = json.detect_encoding(data)
        form = {"utf-8": None, "utf-8-sig": "a byte-order mark"}.get(encoding, encoding.upper())
        if "\r" in text and "\n" not in text:
            form = "CR line ends"
        newline = "\r\n" if "\r\n" in text else "\n"
        text = re.sub(r"\r+\n|\r", "\n", text)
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
        return text_format.Parse(text, model_config_pb2.ModelConfig())
    except text_format.ParseError as error:
        line, cause = error.GetLine(), re.sub(r"^\d+:\d+ : ", "", str(error))
    except ValueError as error:  # a number too large for an enum, which comes with no position
        at = text.find(str(error).split()[-1])
        line, cause = text.count("\n", 0, at) + 1, str(error)
    line = line or text.rstrip().count("\n") + 1
    raise DevError(f"{path}, line {line}: {cause[:300].encode(errors='replace').decode()}")
