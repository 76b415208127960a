"""One tensor from a CSV file. No row or column that holds anything is ever passed over."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DevError
from ..tensors import Array, Tensor, convert_values, parse_real
from . import columns

_Row = tuple[int, list[str]]
"""Its line, and its cells."""
_NUMBER = re.compile(r"[-+]?(([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?|nan|inf|infinity)", re.I)
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_TRUTHS = {"true": 1, "false": 0}
_NAME = re.compile(r"(?!(n/?a|null|none|nan|inf|infinity|true|false)$)[^\W\d].*", re.I | re.S)
_ADVICE = "--skip-rows N passes over a title or a header, and --delimiter names the separator"
_CELLS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Dialect:
    encoding: str = "utf-8-sig"
    skip_rows: int | None = None
    delimiter: str | None = None
    """Default: the first of tab, semicolon, |, comma and space that the first row has."""
    decimal: str | None = None
    """Default: whichever the numbers have, unless one could as well have a thousands separator."""


def read(path: Path, tensor: Tensor, names: Sequence[str] | None, dialect: Dialect) -> Array:
    """Of the columns with those `names`; by default the one named as it is, or else all."""
    try:
        with path.open(encoding=dialect.encoding, newline="") as file:
            lines = itertools.islice(file, dialect.skip_rows, None)
            head = [next(lines, "")]
            while head[-1].isspace():
                head.append(next(lines, ""))
            first = re.sub(r'"[^"]*"', "_", head[-1]).removeprefix("#").strip(" ")
            delimiter = dialect.delimiter or next((d for d in "\t;|, " if d in first), ",")
            rows = _rows(itertools.chain(head, lines), delimiter, dialect.skip_rows or 0)
            return _tensor(rows, tensor, names, _Numbers(delimiter, dialect.decimal), dialect)
    except UnicodeError as error:
        raise DevError(
            f"is not {dialect.encoding.removesuffix('-sig')} text ({error}); save it as UTF-8, or "
            "name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None


def _rows(lines: Iterator[str], delimiter: str, skipped: int) -> Iterator[_Row]:
    """All have the first one's width. Under one column, an empty line may be a missing value."""
    spaced = delimiter == " "
    lines = (line.strip(" \r\n") + "\n" for line in lines) if spaced else lines
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    width = blank = 0
    try:
        for cells in reader:
            line = skipped + reader.line_num
            if not cells or (width != 1 and len(cells) == 1 and cells[0].isspace()):
                blank = blank or line
                continue
            cells = cells[1:] if spaced and not width and cells[0] == "#" and cells[1:] else cells
            width = width or len(cells)
            if len(cells) != width:
                raise DevError(
                    f"line {line} has {len(cells)} cell(s) between {delimiter!r}, and the first "
                    f"row {width}. {_ADVICE}"
                )
            if blank and width == 1:
                raise DevError(f"line {blank} is empty, and may be a missing value; delete it")
            yield line, cells
    except csv.Error as error:
        raise DevError(f"line {skipped + reader.line_num}: {error}; expected CSV") from None


class _Numbers:
    def __init__(self, delimiter: str, decimal: str | None) -> None:
        self._decimal, self._given = decimal, bool(decimal)
        self._usual = "," if delimiter == ";" else "."

    def parse(self, cell: str) -> Any:
        text = cell.strip()
        if not _NUMBER.fullmatch(text):
            if text.lower() in _TRUTHS:
                return _TRUTHS[text.lower()]
            got = ascii(cell[:40]) if text else "an empty cell"
            raise DevError(
                f"expected a plain number, got {got}; correct it, or choose other columns with "
                f"--column. {_ADVICE}"
            )
        if not (mark := "," if "," in text else "." if "." in text else ""):
            return int(text) if text[-1].isdigit() and "e" not in text.lower() else parse_real(text)
        if not self._decimal and (mark == self._usual or not _MAY_BE_THOUSANDS.fullmatch(text)):
            self._decimal = mark
        if mark != self._decimal:
            advice = "" if self._given else f", or give --decimal {mark} if all marks are decimal"
            raise DevError(
                f'the mark in "{text}" may separate thousands; save the file with one decimal '
                f"mark and no separators{advice}"
            )
        return parse_real(text.replace(",", "."))


def _tensor(
    rows: Iterator[_Row],
    tensor: Tensor,
    names: Sequence[str] | None,
    numbers: _Numbers,
    dialect: Dialect,
) -> Array:
    if not (first := next(rows, None)):
        raise DevError("holds no rows")
    header = [cell.strip() for cell in [first[1][0].removeprefix("# "), *first[1][1:]]]
    is_column = len(tensor.dims) == 1 or tensor.dims[-1] == 1
    if not names and is_column and tensor.name.lower() in map(str.lower, header):
        names = [tensor.name]
    if not names and tensor.datatype == "BYTES":
        raise DevError(
            f"is text; send it whole with --bytes {tensor.name}=FILE, or name a column of "
            f"strings with --column {tensor.name}=HEADER"
        )
    places = _places(names, header) if names else range(len(header))
    # A lone word may as well be a bad value, and so may words that repeat.
    words = header if header[-1] else header[:-1]
    if not (names or (1 < len(words) == len(set(words)) and all(map(_NAME.fullmatch, words)))):
        if dialect.skip_rows is None and header[1:] and header == list(map(str, places)):
            raise DevError(
                "its first row may be values, or the header that pandas writes; give "
                "--skip-rows 0 to keep it, or --skip-rows 1"
            )
        rows = itertools.chain([first], rows)

    def values(line: int, cells: list[str]) -> Iterator[Any]:
        for place in places:
            try:
                yield cells[place] if tensor.datatype == "BYTES" else numbers.parse(cells[place])
            except (DevError, ValueError) as error:
                raise DevError(f"line {line}, column {place + 1}: {error}") from None

    cells = (value for row in rows for value in values(*row))
    parts = [np.empty(0, tensor.dtype)]
    while part := list(itertools.islice(cells, _CELLS_AT_ONCE)):
        parts.append(convert_values(np.array(part, object), tensor))
    return _shaped(np.concatenate(parts).reshape(-1, len(places)), tensor, names)


def _places(names: Sequence[str], header: list[str]) -> list[int]:
    """A name that the header has in no other way may differ from it in letter case."""
    if not set(names) <= set(header) and len(set(map(str.lower, names))) == len(set(names)):
        spelling = {name.lower(): name for name in names if name not in header}
        header = [spelling.get(each.lower(), each) for each in header]
    try:
        columns.require(names, header)
    except DevError as error:
        raise DevError(f"{error}. {_ADVICE}") from None
    return [header.index(name) for name in names]


def _shaped(table: Array, tensor: Tensor, names: Sequence[str] | None) -> Array:
    """Chosen columns go where a table's would. Otherwise the file is laid out as the tensor is."""
    rows, width = table.shape
    if len(tensor.dims) == 1 and rows == 1 and (width > 1 or tensor.dims[0] == 1):
        table = table[0]
    elif names:
        return columns.joined(list(table.T), names, tensor)
    elif len(tensor.dims) == width == 1:
        table = table[:, 0]
    try:
        return columns.joined([table], [], tensor)
    except DevError:
        raise DevError(
            f"input {tensor}: got {rows} row(s) of {width} column(s); choose columns with "
            f"--column {tensor.name}=A,B,..., or name the --delimiter"
        ) from None
