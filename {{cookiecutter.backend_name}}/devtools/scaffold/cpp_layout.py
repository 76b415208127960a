"""Wrap generated C++ as clang-format would, because the user may not have it installed."""

from __future__ import annotations

import re

_COLUMNS = 80
_CONTINUATION = "    "

# Where clang-format breaks each kind of line that the templates write, best first.
_BREAKS = (
    r"( *tp::\w+<.*?> \w+\{)(.*\};)",  # a member, after its brace
    r"( *tp::\w+<.*?>) (\w+\{.*\};)",  # a member, before its name
    r"( *(?:const auto )?[\w.]+ =) (.*;)",
    r"( *(?:[\w.]+ )*[\w.]+\()(.*\);?)",  # a call or a signature, after its parenthesis
)


def fit_cpp(code: str) -> str:
    """Break each long line once. One that needs more is left whole, and fenced from the tool."""
    return "\n".join(_fit(line) for line in code.split("\n"))


def _fit(line: str) -> str:
    if len(line) <= _COLUMNS:
        return line
    indent = line[: len(line) - len(line.lstrip())]
    for pattern in _BREAKS:
        if match := re.fullmatch(pattern, line):
            first, second = match[1], indent + _CONTINUATION + match[2]
            if max(len(first), len(second)) <= _COLUMNS:
                return f"{first}\n{second}"
    return f"{indent}// clang-format off\n{line}\n{indent}// clang-format on"
