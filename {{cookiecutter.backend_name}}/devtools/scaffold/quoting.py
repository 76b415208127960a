"""Keep text as text in each language that the template writes."""

from __future__ import annotations

import json
import re


def quote(text: str) -> str:
    """Return a double-quoted string for JSON, YAML, TOML or protobuf's text format."""
    return json.dumps(text, ensure_ascii=False)


def python_string(text: str) -> str:
    """Return a literal in ASCII, with the quotes that ruff's formatter would choose."""
    escaped = text.encode("unicode_escape").decode()
    mark = "'" if text.count('"') > text.count("'") else '"'
    return mark + escaped.replace(mark, f"\\{mark}") + mark


def cpp_string(text: str) -> str:
    """Return a literal in ASCII, which means the same bytes in any source character set."""
    if text.isascii() and "\\" in text and ')"' not in text:
        return f'R"({text})"'
    # Octal, because a hex escape would swallow the digits after it.
    escaped = "".join(
        f"\\{chr(byte)}" if byte in b'"\\' else chr(byte) if byte < 128 else f"\\{byte:03o}"
        for byte in text.encode()
    )
    # Two question marks may start a trigraph.
    return '"' + re.sub(r"(?<=\?)\?", r"\\?", escaped) + '"'


def markdown_text(text: str) -> str:
    escaped = re.sub(r"([\\`*<\[]|\b_|&(?=#?\w+;)|^[#>=~+-])", r"\\\1", text)
    return re.sub(r"^([0-9]+)([.)] )", r"\1\\\2", escaped)
