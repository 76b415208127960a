"""Python's one reader of config.pbtxt: protobuf's parser, with errors that name the line.

The template's importer of configs uses this module too.
"""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2

MAX_BYTES = 1 << 20


class ConfigError(ValueError):
    pass


class Text(NamedTuple):
    text: str
    """With LF line ends. Bytes that are not UTF-8 are lone surrogates, to be written back."""
    newline: str
    unreadable_form: str | None
    """How the file is saved, if Triton cannot read that."""


def read_text(path: Path) -> Text:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}; expected a model's config.pbtxt") from None
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{path}: over the limit of 1 MiB; expected a model's config.pbtxt")
    # `dev config --write` mends a file that an editor saved in a form that Triton cannot read.
    encoding = json.detect_encoding(data)
    text = data.decode(encoding, "surrogateescape" if "utf-8" in encoding else "replace")
    form = {"utf-8": None, "utf-8-sig": "a byte-order mark"}.get(encoding, encoding.upper())
    if "\r" in text and "\n" not in text:
        form = "CR line ends"
    return Text(re.sub(r"\r+\n|\r", "\n", text), "\r\n" if "\r\n" in text else "\n", form)


def parse(text: str, path: Path) -> Any:
    """Gives a `ModelConfig` message."""
    last_line = text.rstrip().count("\n") + 1
    try:
        return text_format.Parse(text, model_config_pb2.ModelConfig())
    except text_format.ParseError as error:
        line = min(error.GetLine() or last_line, last_line)
        # protobuf puts the position first, and often the whole line.
        cause = re.sub(r"(?s)\d+:\d+ : (?:'.*': (?=[A-Z]))?", "", str(error))
    except ValueError as error:  # a number too large for an enum, which comes with no position
        line, cause = text.count("\n", 0, text.find(str(error).split()[-1])) + 1, str(error)
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in cause[:200])
    raise ConfigError(f"{path}, line {line}: syntax error: {shown}")
