"""From a file as someone saved it to a `ModelConfig` message, or a refusal with its line."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from ..scaffold import RefusalError, shown
from ..scaffold_loader import load_devtools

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
        return RefusalError(f"{self.path}, line {line}: {cause}")


def read_config(path: Path) -> tuple[Message, Source]:
    reader = load_devtools("config.reader")
    try:
        text = reader.read_text(path).text
        # Stray bytes do no harm in a comment. Elsewhere they are refused, once comments are gone.
        source = Source(path, _STRING_OR_COMMENT.sub(lambda match: match[1] or "", text))
        _refuse_what_is_not_a_config(source)
        config = reader.parse(source.text, path)
    except reader.ConfigError as error:
        raise RefusalError(str(error)) from None
    if config.platform == "ensemble" or config.HasField("ensemble_scheduling"):
        raise source.refusal(
            "an ensemble only connects other models, so it cannot become a backend; give the "
            "config of one of its steps, or call the steps from a pipeline with context().model()",
            r"""\bplatform\s*:\s*["']ensemble["']|\bensemble_scheduling\b""",
        )
    return config, source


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
