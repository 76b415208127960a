"""From a file as someone saved it to a `ModelConfig` message, or a refusal with its line."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2

from ..scaffold import RefusalError, shown

MAX_FILE_BYTES = 1024 * 1024

# tritonclient ships no types for its messages.
Message: TypeAlias = Any

_STRING_OR_COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)|#.*""")


@dataclass(frozen=True)
class Source:
    """A config's text without its comments, for finding the line that a refusal is about."""

    path: Path
    text: str

    def refusal(self, cause: str, *patterns: str) -> RefusalError:
        """Blame the line of the last of `patterns`, each sought after the one before."""
        line, start = 1, 0
        for pattern in patterns:
            if match := re.compile(pattern).search(self.text, start):
                line, start = self.text.count("\n", 0, match.start()) + 1, match.end()
        return self.refusal_at(line, cause)

    def refusal_at(self, line: int, cause: str) -> RefusalError:
        return RefusalError(f"{self.path}, line {line}: {cause}")


def read_config(path: Path) -> tuple[Message, Source]:
    text = re.sub(r"\r\n?", "\n", _decode(_read_bytes(path)))
    source = Source(path, _STRING_OR_COMMENT.sub(lambda match: match[1] or "", text))
    _refuse_what_is_not_a_config(source)
    config = _parse(source)
    if config.platform == "ensemble" or config.HasField("ensemble_scheduling"):
        raise source.refusal(
            "an ensemble only connects other models, so it cannot become a backend; give the "
            "config of one of its steps, or call the steps from a pipeline with context().model()",
            r"""\bplatform\s*:\s*["']ensemble["']|\bensemble_scheduling\b""",
        )
    return config, source


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise RefusalError(f"{path}: {error.strerror}; give a model's config.pbtxt") from None
    if len(data) > MAX_FILE_BYTES:
        raise RefusalError(f"{path}: over the limit of 1 MiB; give a config.pbtxt, not a model")
    return data


def _decode(data: bytes) -> str:
    encoding = json.detect_encoding(data)
    # Stray bytes do no harm in a comment. Elsewhere they are refused, once comments are gone.
    return data.decode(encoding, "surrogateescape" if "utf-8" in encoding else "replace")


def _refuse_what_is_not_a_config(source: Source) -> None:
    if placeholder := re.search(r"\$\{[^{}\n]*\}", source.text):
        raise source.refusal(
            f"the placeholder {shown(placeholder[0])} is unfilled; put its value there first",
            re.escape(placeholder[0]),
        )
    if re.search(stray := r"[\x00\udc80-\udcff]", source.text):
        raise source.refusal("bytes that are not UTF-8 text; save the config as UTF-8", stray)
    if re.match(brace := r'\s*\{\s*"', source.text):
        raise source.refusal("syntax error: this is JSON; give the model's config.pbtxt", brace)


def _parse(source: Source) -> Message:
    try:
        return text_format.Parse(source.text, model_config_pb2.ModelConfig())
    except text_format.ParseError as error:
        last_line = source.text.rstrip().count("\n") + 1
        # protobuf puts the position first, and often the whole line.
        cause = re.sub(r"(?s)\d+:\d+ : (?:'.*': (?=[A-Z]))?", "", str(error))
        cause = shown(cause, limit=200)[1:-1]
        line = min(error.GetLine() or last_line, last_line)
        raise source.refusal_at(line, f"syntax error: {cause}") from None
    except ValueError as error:
        # A number too large for an enum gets past the parser, and comes with no position.
        raise source.refusal(f"syntax error: {error}", re.escape(str(error).split()[-1])) from None
