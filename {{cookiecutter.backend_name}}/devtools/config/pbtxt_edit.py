"""Edits protobuf text in place, keeping its layout and every comment.

Protobuf's parser gives no positions, so this finds them, in text that it has already accepted.
Each call reads its text anew, so those for a repeated field take all their entries at once.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

Location = Sequence[tuple[str, int]]
"""A message within the text, as (field, index) steps: `[("input", 2)]`. Empty is the outermost."""
_Change = tuple[int, int, str]
"""From where to where, and what goes there."""

_TOKEN = re.compile(r"""#.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|[^\s#"'{}<>\[\]:,;]+|\S""")
_CLOSERS = {"{": "}", "<": ">"}
_INDENT = "  "


@dataclass(frozen=True)
class _Value:
    start: int
    end: int
    fields: Sequence["_Field"] = ()
    comma: int | None = None
    """Where the comma after a list's element is."""


@dataclass(frozen=True)
class _Field:
    name: str
    start: int
    value_start: int
    value_end: int
    end: int
    """After the separator, if there is one."""
    values: Sequence[_Value]
    is_list: bool


class _Locator:
    def __init__(self, text: str) -> None:
        self._tokens = [token for token in _TOKEN.finditer(text) if token[0][0] != "#"]
        self._next = 0

    def outermost(self, length: int) -> _Value:
        """A whole file, or one entry in its brackets."""
        return self._value() if self._peek() in _CLOSERS else _Value(0, length, self._fields())

    def _fields(self, closer: str = "") -> list[_Field]:
        fields = []
        while self._peek() != closer:
            fields.append(self._field())
        return fields

    def _field(self) -> _Field:
        name = self._take()
        self._skip(":")
        value_start = self._tokens[self._next].start()
        values = []
        if is_list := self._skip("["):
            while not self._skip("]"):
                value = self._value()
                comma = self._end() - 1 if self._skip(",") else None
                values.append(_Value(value.start, value.end, value.fields, comma))
        else:
            values.append(self._value())
        value_end = self._end()
        self._skip(",", ";")
        return _Field(name[0], name.start(), value_start, value_end, self._end(), values, is_list)

    def _value(self) -> _Value:
        first = self._take()
        fields = []
        if first[0] in _CLOSERS:
            fields = self._fields(_CLOSERS[first[0]])
            self._take()
        while first[0][0] in "\"'" and self._peek().startswith(('"', "'")):
            self._take()  # adjacent strings are one
        return _Value(first.start(), self._end(), fields)

    def _peek(self) -> str:
        return self._tokens[self._next][0] if self._next < len(self._tokens) else ""

    def _take(self) -> re.Match[str]:
        self._next += 1
        return self._tokens[self._next - 1]

    def _skip(self, *tokens: str) -> bool:
        found = self._peek() in tokens
        self._next += found
        return found

    def _end(self) -> int:
        return self._tokens[self._next - 1].end()


def set_field(text: str, location: Location, name: str, value: str) -> str:
    """Give `name` this one value, where it stands or else after the message's last field."""
    message = _message(text, location)
    found = _named(message, name)
    if len(found) > 1:
        return set_field(_cut(text, found[-1]), location, name, value)
    if found:
        return _splice(text, found[0].value_start, found[0].value_end, value)
    line = f"{name} {value}" if value.startswith("{") else f"{name}: {value}"
    if not text.startswith(tuple(_CLOSERS), message.start):
        heading = [field for field in message.fields if field.name in {"name", "backend"}]
        return _add_after(text, heading[-1], line) if heading else _append(text, line)
    if not message.fields:
        return _splice(text, message.start + 1, message.start + 1, f" {line} ")
    return _add_after(text, message.fields[-1], line)


def remove_field(text: str, location: Location, name: str) -> str:
    while found := _named(_message(text, location), name):
        text = _cut(text, found[-1])
    return text


def edit_entries(text: str, name: str, edits: Mapping[int, Callable[[str], str]]) -> str:
    """Pass messages of a repeated top-level field, by index, through a function of their text."""
    entries = _entries(_message(text, ()), name)
    changes = []
    for index, edit in edits.items():
        field, position = entries[index]
        entry = field.values[position]
        edited = edit(_indent_at(text, entry.start) + text[entry.start : entry.end])
        changes.append((entry.start, entry.end, edited.lstrip()))
    return _changed(text, changes)


def remove_entries(text: str, name: str, indices: Collection[int]) -> str:
    """Remove messages of a repeated top-level field."""
    spans, first = [], 0
    for field in _named(_message(text, ()), name):
        kept = [value for index, value in enumerate(field.values, first) if index not in indices]
        gone = [value for index, value in enumerate(field.values, first) if index in indices]
        first += len(field.values)
        if kept:
            spans += [(v.start, v.end if v.comma is None else v.comma + 1) for v in gone]
            if (comma := kept[-1].comma) is not None:
                spans.append((comma, comma + 1))
        elif gone:
            spans.append((field.start, field.end))
    return _changed(text, (_removal(text, *span) for span in spans))


def add_entries(text: str, name: str, entries: Sequence[Sequence[str]]) -> str:
    """Add messages, each as its lines, to a repeated top-level field in the style of its last."""
    if not entries:
        return text
    blocks = ["\n".join(["{", *(_INDENT + line for line in lines), "}"]) for lines in entries]
    items = "\n" + ",\n".join(blocks)
    found = _named(_message(text, ()), name)
    listed = f"[{_indented(items, _INDENT)}\n]"
    if not found:
        return _append(text, f"{name} {listed}")
    field = found[-1]
    if not field.is_list:
        return _add_after(text, field, "\n".join(f"{name} {block}" for block in blocks))
    if not field.values:
        return _splice(text, field.value_start, field.value_end, listed)
    last = field.values[-1]
    # After any comment on the last entry's line, but before the bracket.
    at = min(_line_end(text, last.end), field.value_end - 1)
    added = _indented(items, _indent_at(text, last.start))
    return f"{text[: last.end]},{text[last.end : at].rstrip(' ')}{added}{text[at:]}"


def _message(text: str, location: Location) -> _Value:
    message = _Locator(text).outermost(len(text))
    for name, index in location:
        field, position = _entries(message, name)[index]
        message = field.values[position]
    return message


def _named(message: _Value, name: str) -> list[_Field]:
    return [field for field in message.fields if field.name == name]


def _entries(message: _Value, name: str) -> list[tuple[_Field, int]]:
    return [(field, index) for field in _named(message, name) for index in range(len(field.values))]


def _add_after(text: str, field: _Field, addition: str) -> str:
    at = _line_end(text, field.end)
    if text[field.end : at].strip()[:1] not in {"", "#"}:  # more follows on this line
        return f"{text[: field.end]} {addition}{text[field.end :]}"
    return text[:at] + _indented(f"\n{addition}", _indent_at(text, field.start)) + text[at:]


def _append(text: str, addition: str) -> str:
    return f"{text}\n{addition}\n" if text else f"{addition}\n"


def _splice(text: str, start: int, end: int, replacement: str) -> str:
    """Comments inside the replaced span move to lines of their own above it."""
    line = _line_start(text, start)
    return text[:line] + _comments(text, start, end) + text[line:start] + replacement + text[end:]


def _cut(text: str, field: _Field) -> str:
    return _changed(text, [_removal(text, field.start, field.end)])


def _removal(text: str, start: int, end: int) -> _Change:
    """Leaves the span's comments, and takes its lines with it where it has them to itself."""
    line, line_end = _line_start(text, start), _line_end(text, end)
    comments = _comments(text, start, end)
    if text[line:start].strip() or text[end:line_end].strip():
        return start, end, comments and comments.lstrip() + _indent_at(text, start)
    return line, line_end + 1, comments


def _comments(text: str, start: int, end: int) -> str:
    indent, tokens = _indent_at(text, start), _TOKEN.findall(text, start, end)
    return "".join(f"{indent}{token}\n" for token in tokens if token.startswith("#"))


def _changed(text: str, changes: Iterable[_Change]) -> str:
    pieces, done = [], 0
    for start, end, replacement in sorted(changes):
        pieces += [text[done:start], replacement]
        done = end
    return "".join(pieces) + text[done:]


def _line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, at) + 1


def _line_end(text: str, at: int) -> int:
    return len(text) if (end := text.find("\n", at)) < 0 else end


def _indent_at(text: str, at: int) -> str:
    line = text[_line_start(text, at) : at]
    return line[: len(line) - len(line.lstrip())]


def _indented(lines: str, indent: str) -> str:
    return lines.replace("\n", f"\n{indent}")
