"""How an answer or a config is refused."""

from __future__ import annotations


class RefusalError(ValueError):
    """What was given cannot make a project. The message is one line, and shows a right form."""


def shown(text: str, limit: int = 60) -> str:
    """Quote what the user typed for a message, short and on one line."""
    if len(text) > limit:
        text = text[: limit - 3] + "..."
    return '"' + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text) + '"'
