"""One tensor from a table of text, as programs and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import text_files
from ..errors import DevError
from ..tensors import Array, Tensor
from . import columns

_NUMBER = re.compile(r"[-+]?(([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?|nan|inf|infinity)", re.I)
_WHOLE = re.compile(r"[-+]?[0-9]{1,20}")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
# The minus sign, and the full-width forms of East Asian keyboards.
_LOOK_ALIKES = {0x2212: ord("-"), **{code + 0xFEE0: code for code in range(0x21, 0x7F)}}
_TRUTHS = {"true": "1", "false": "0"}
# What may be a mistyped or missing value, and so is never skipped as a title.
_LIKE_A_VALUE = re.compile(r"[-+($€£']*[0-9.,]*[0-9].{0,12}|#\S+[!?]|#?n/?a|null|none|-+", re.I)


@dataclass(frozen=True)
class _Row:
    line: int
    cells: Sequence[str]

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


@dataclass(frozen=True)
class CsvText:
    data: bytes

    def tensor(self, tensor: Tensor, names: Sequence[str] | None) -> Array:
        """Of the columns with those `names`; by default the one named as it is, or else all."""
        text = text_files.decode(self.data)
        delimiter = _delimiter(text)
        rows = _rows(text, delimiter)
        if names is None and any(tensor.name in _header(row) for row in rows[:20]):
            names = [tensor.name] if tensor.dims[-1] in {-1, 1} else None
        if names is None and tensor.datatype == "BYTES":
            raise DevError(
                f"is text; send it whole with --bytes {tensor.name}=FILE, or name a column of "
                f"strings with --column {tensor.name}=HEADER"
            )
        rows, places = _named(rows, names) if names else _all(rows, tensor)
        if tensor.datatype == "BYTES":
            values = [[r.cell(i).encode(errors="surrogateescape") for i in places] for r in rows]
            table = np.array(values, object).reshape(len(rows), len(places))
        else:
            table = _numbers(rows, places, delimiter)
        return _shaped(table, tensor, bool(names))


def _delimiter(text: str) -> str:
    """The one that most lines have. A comma comes late, as it may be a decimal mark."""
    lines = [line for line in re.sub(r'"[^"]*"', "_", text).splitlines() if line.strip()][-50:]
    for mark in "\t;|,":
        if 2 * sum(mark in line for line in lines) > len(lines) or mark in "".join(lines[-1:]):
            return mark
    spaced = [line for line in lines if len(words := line.split()) > 1 and _is_number(words[-1])]
    return " " if 2 * len(spaced) >= len(lines) else ";" * ("," in text) or ","


def _rows(text: str, delimiter: str) -> Sequence[_Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [_Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise DevError(f"line {reader.line_num}: {error}; expected CSV") from None
    # That is how pandas writes a lone column's NaN, which is no empty row.
    if missing := re.search(r'^""\r?$', text, re.MULTILINE):
        line = text.count("\n", 0, missing.start()) + 1
        raise DevError(f"line {line}: expected a value, got an empty cell; correct or delete it")
    return [row for row in rows if any(row.cells)]


def _header(row: _Row) -> list[str]:
    """np.savetxt puts a # before it."""
    first, *rest = row.cells
    return rest if first == "#" else [first.removeprefix("# "), *rest]


def _named(rows: Sequence[_Row], names: Sequence[str]) -> tuple[Sequence[_Row], list[int]]:
    headers = [_header(row) for row in rows[:100]] or [[]]
    at = max(range(len(headers)), key=lambda i: len(set(names) & set(headers[i])))
    header, rows = headers[at], rows[at + 1 :]
    columns.require(names, list(filter(None, header)))
    if twice := [name for name in names if header.count(name) > 1]:
        raise DevError(f'two columns are named "{twice[0]}"; rename one')
    _refuse_wider(rows, header)
    return rows, [header.index(name) for name in names]


def _all(rows: Sequence[_Row], tensor: Tensor) -> tuple[Sequence[_Row], list[int]]:
    start = next((i for i, row in enumerate(rows) if not _is_heading(row)), len(rows))
    if 0 < start < len(rows) and _is_a_lone_value(rows[start - 1], rows[start]):
        start -= 1
    header, rows = _header(rows[start - 1]) if start else [], rows[start:]
    if not rows:
        if len(list(filter(None, header))) != max(tensor.dims[-1], 1):
            raise DevError(f"holds no rows of numbers; expected CSV for input {tensor}")
        return rows, [index for index, name in enumerate(header) if name]
    places = sorted({index for row in rows for index, cell in enumerate(row.cells) if cell})
    named = [index for index, name in enumerate(header) if name]
    # Over a table of the right width, a lone name is a title.
    width = tensor.dims[-1] if len(tensor.dims) > 1 or tensor.dims[0] > 0 else 1
    if len(named) > 1 or (len(header) == 1 and width == 1):
        _refuse_wider(rows, header)
    if len(named) > 1 and named[0] > places[0]:
        raise DevError(
            "its first column has no name, like the index that pandas writes; choose the others "
            f"with --column {tensor.name}={','.join(filter(None, header))}"
        )
    counts = list(filter(None, rows[0].cells))
    is_count = len(counts) > 1 and counts == list(map(str, range(len(counts))))
    if is_count and not start and len(rows) > 1 and all("." in c for c in rows[1].cells[1:]):
        raise DevError(
            f"line {rows[0].line} may be values, or the header that pandas writes; delete it, or "
            "put a row of names above it"
        )
    return rows, sorted({*places, *named}) if len(named) > 1 else places


def _is_heading(row: _Row) -> bool:
    if re.match(r"#($|\s)", row.cells[0]):
        return True
    return not any(_is_number(cell) or _LIKE_A_VALUE.fullmatch(cell) for cell in row.cells)


def _is_a_lone_value(heading: _Row, first: _Row) -> bool:
    """Over a single column, "about 1.5" is more likely a bad value than a name."""
    text = heading.cells[0]
    return len(first.cells) == 1 and text[:1] != "#" and bool(re.search(r"\d[.,]\d", text))


def _refuse_wider(rows: Sequence[_Row], header: Sequence[str]) -> None:
    for row in rows:
        if any(row.cells[len(header) :]):
            raise DevError(
                f"line {row.line} has {len(row.cells)} cells under {len(header)} name(s); if its "
                "commas are decimal marks, save the file with decimal points"
            )


def _plain(cell: str) -> str:
    if cell.isascii():
        return _TRUTHS.get(cell.lower(), cell)
    return cell.translate(_LOOK_ALIKES)


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(_plain(cell)))


def _numbers(rows: Sequence[_Row], places: Sequence[int], delimiter: str) -> Array:
    cells = [(row.line, index + 1, _plain(row.cell(index))) for row in rows for index in places]
    for line, column, cell in cells:
        if not _NUMBER.fullmatch(cell):
            got = f"{cell[:40]!a}" if cell else "an empty cell"
            raise DevError(
                f"line {line}, column {column}: expected a plain number, got {got}; correct or "
                "delete it, or choose other columns with --column"
            )
    _refuse_thousands(cells, delimiter)
    values = [int(c) if _WHOLE.fullmatch(c) else float(c.replace(",", ".")) for _, _, c in cells]
    for (line, _, cell), value in zip(cells, values, strict=True):
        if value in {np.inf, -np.inf} and "inf" not in cell.lower():
            raise DevError(f"line {line}: {cell[:40]} is too large for any type")
    return np.array(values, object).reshape(len(rows), len(places))


def _refuse_thousands(cells: Sequence[tuple[int, int, str]], delimiter: str) -> None:
    """A mark is decimal if some value shows it, or if it is the usual one with that delimiter."""
    marked = {mark: [cell for cell in cells if mark in cell[2]] for mark in ".,"}
    shown = [m for m in marked if any(not _GROUPED.fullmatch(cell) for _, _, cell in marked[m])]
    decimal = shown[0] if shown else "," if delimiter == ";" else "."
    for line, column, cell in marked["," if decimal == "." else "."][:1]:
        raise DevError(
            f'line {line}, column {column}: the mark in "{cell}" may be decimal, or separate '
            "thousands; save the file with commas between cells, decimal points, and no separators"
        )


def _shaped(table: Array, tensor: Tensor, chosen: bool) -> Array:
    """Chosen columns go where a table's would. Otherwise the file is laid out as the tensor is."""
    rows, width = table.shape
    flat = len(tensor.dims) == 1
    if flat and rows == 1 and (width > 1 or tensor.dims[0] == 1):
        table = table[0]
    elif chosen:
        by_place = {str(index): column for index, column in enumerate(table.T)}
        return columns.joined(by_place, list(by_place), tensor)
    elif flat and width == 1:
        table = table[:, 0]
    try:
        return columns.joined({"": table}, [""], tensor)
    except DevError as error:
        if "got the shape" not in str(error):
            raise
        raise DevError(
            f"input {tensor}: got {rows} row(s) of {width} column(s); choose columns with "
            f"--column {tensor.name}=A,B,..., or check the delimiter and the decimal mark"
        ) from None
