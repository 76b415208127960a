"""The `inputs` and `outputs` answers: `HITS:float32[N,3], "Use Chip":bool?`."""

from __future__ import annotations

import difflib
import json
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from .datatypes import DATA_TYPES, TYPE_PATTERN, DataType, data_type
from .errors import RefusalError, shown

# The runtime's limits.
MAX_TENSORS = 1024
MAX_RANK = 16
MAX_NAME_BYTES = 255
# Far above any real tensor, and low enough that a size in bytes cannot overflow.
MAX_ELEMENTS = 2**48

_FORM = "write NAME:type[dims], such as HITS:float32[-1,3]"
_SEPARATORS = re.compile(r"[\s,;]*")
_NAME = r"""(?P<name>"(?:\\.|[^"\\])*"|'[^']*'|[^\s,;"'\[\]?]{1,1024}?)"""
_TENSOR = re.compile(
    rf"""
    {_NAME} \s*:\s* (?P<type>(?-x:{TYPE_PATTERN}))
    (?: \s* (?: \[ (?P<dims>[^\[\]]*) \] | \( (?P<round_dims>[^()]*) \) ) )?
    (?P<optional> \s* \? )?
    (?= [,;] | \s*$ | \s+[^\s\[(:?] )
    """,
    re.VERBOSE,
)
_ANY_TYPE = re.compile(rf"{_NAME}\s*:\s*(?P<type>[A-Za-z_](?:[\w.]|::)*)(?=[\s,;\[(?]|$)")


@dataclass(frozen=True)
class Tensor:
    name: str
    type: DataType
    dims: tuple[int, ...]
    """Without the batch dim. Empty for a scalar; -1 is any length."""
    optional: bool = False
    dim_names: tuple[str, ...] = ()
    """A letter or "" for each of `dims`, where any has a name. A named dim is -1 there."""

    @property
    def written_dims(self) -> tuple[int | str, ...]:
        """With each name in place of its -1."""
        return tuple(name or dim for dim, name in zip_longest(self.dims, self.dim_names))

    @property
    def wire_dims(self) -> tuple[int, ...]:
        return self.dims or (1,)


def parse_tensors(text: str) -> tuple[Tensor, ...]:
    tensors: list[Tensor] = []
    position = _skip_separators(text, 0)
    while position < len(text) and len(tensors) <= MAX_TENSORS:
        match = _TENSOR.match(text, position)
        if match is None:
            raise RefusalError(_why_unreadable(text[position:]))
        name = _unquote(match["name"])
        dims, letters = _parse_dims(name, match["dims"] or match["round_dims"] or "")
        optional = bool(match["optional"])
        tensors.append(Tensor(name, data_type(match["type"]), dims, optional, letters))
        position = _skip_separators(text, match.end())
    check_tensors(tensors)
    return tuple(tensors)


def format_tensors(tensors: Sequence[Tensor]) -> str:
    """Return the text that `parse_tensors` reads as `tensors`."""
    return ", ".join(_format_tensor(tensor) for tensor in tensors)


def check_tensors(tensors: Sequence[Tensor]) -> None:
    if not tensors:
        raise RefusalError(f"at least one tensor is needed; {_FORM}")
    if len(tensors) > MAX_TENSORS:
        raise RefusalError(f"more than {MAX_TENSORS} tensors; pack some into one, with a dim more")
    seen = set()
    for tensor in tensors:
        check_tensor(tensor)
        if tensor.name in seen:
            raise RefusalError(
                f"duplicate tensor {shown(tensor.name)}; give each its own name, "
                "such as A:float32[-1], B:float32[-1]"
            )
        seen.add(tensor.name)


def check_tensor(tensor: Tensor) -> None:
    name = shown(tensor.name)
    if not tensor.name:
        raise RefusalError(f"a tensor has no name; {_FORM}")
    if any(unicodedata.category(c) in ("Cc", "Cs") for c in tensor.name):
        raise RefusalError(f"the name {name} holds a character that is not text; {_FORM}")
    if (size := len(tensor.name.encode())) > MAX_NAME_BYTES:
        raise RefusalError(f"the name {name} is too long: {size} bytes, over {MAX_NAME_BYTES}")
    if len(tensor.dims) > MAX_RANK:
        raise RefusalError(f"{name} has {len(tensor.dims)} dims, over the limit of {MAX_RANK}")
    for dim in tensor.dims:
        if dim < 1 and dim != -1:
            raise RefusalError(_bad_dim(tensor.name, str(dim)))
    if abs(math.prod(tensor.dims)) > MAX_ELEMENTS:
        raise RefusalError(f"the dims of {name} make over 2^48 elements; use -1 for a long dim")


def _skip_separators(text: str, position: int) -> int:
    separators = _SEPARATORS.match(text, position)
    return separators.end() if separators else position


def _unquote(name: str) -> str:
    if name.startswith("'"):
        return name[1:-1]
    if not name.startswith('"'):
        return name
    try:
        return str(json.loads(name, strict=False))
    except ValueError:
        raise RefusalError(
            f'the name {shown(name[1:-1])} has a bad escape; write \\\\ for \\ and \\" for "'
        ) from None


def _parse_dims(name: str, text: str) -> tuple[tuple[int, ...], tuple[str, ...]]:
    words = re.split(r"\s*,\s*|\s+", text.strip().removesuffix(",").strip()) if text.strip() else []
    for word in words:
        if not re.fullmatch(r"-?[0-9]{1,30}|[A-Za-z]", word):
            raise RefusalError(_bad_dim(name, word))
    letters = tuple(word if word.isalpha() else "" for word in words)
    dims = tuple(-1 if word.isalpha() else int(word) for word in words)
    return dims, letters if any(letters) else ()


def _bad_dim(name: str, dim: str) -> str:
    return (
        f"{shown(name)} has the dim {shown(dim)}; a dim is a whole number from 1 up, -1 for any "
        "length, or one letter for a length that tensors share, such as [N,3]"
    )


def _why_unreadable(rest: str) -> str:
    match = _ANY_TYPE.match(rest)
    if match is None:
        if re.match(r"[^\s,;:]{1025}", rest):
            return f"the name {shown(rest)} is too long: over {MAX_NAME_BYTES} bytes"
        return f'no name and type at {shown(rest)}; {_FORM}, and quote odd names: "Use Chip":bool'
    if re.fullmatch(TYPE_PATTERN, match["type"]):
        return f"cannot read the dims at {shown(rest)}; {_FORM}, with a comma before the next"
    names = [known.name for known in DATA_TYPES]
    close = difflib.get_close_matches(match["type"].lower()[:40], names, n=1)
    guess = f" (did you mean {close[0]}?)" if close else ""
    return (
        f"{shown(_unquote(match['name']))} has the unknown type {shown(match['type'])}{guess}; "
        f"use one of {', '.join(names)}"
    )


def _format_tensor(tensor: Tensor) -> str:
    name = tensor.name
    if not re.fullmatch(r"[\w./-]+(:[0-9]+)?", name):
        # Cookiecutter renders answers as Jinja, so a brace must not be left in one.
        name = json.dumps(name, ensure_ascii=False).replace("{", "\\u007b")
    dims = f"[{','.join(map(str, tensor.written_dims))}]" if tensor.dims else ""
    return f"{name}:{tensor.type.name}{dims}{'?' if tensor.optional else ''}"
