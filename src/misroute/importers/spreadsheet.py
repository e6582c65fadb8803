"""Reads a table as Excel or Sheets saves it: finds its separator and its header."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from misroute.core import limits
from misroute.core.errors import InputError, Location
from misroute.core.text import shorten
from misroute.files.disk import read_bytes

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w\r\n" ])"?[,;\t]*\r?\n', re.I)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx, .ods and .numbers; .xls
_HEADER_ROWS = 100  # how far down the header is looked for


@dataclass(frozen=True)
class Row:
    at: Location
    cells: list[str]

    @property
    def as_columns(self) -> list[str]:
        """The names that its cells would give the columns, if it were the header."""
        return [_column_name(cell) for cell in self.cells]


@dataclass(frozen=True)
class Table:
    header: Row
    rows: list[Row]  # those below it that hold anything


def _column_name(cell: str) -> str:
    return " ".join(cell.replace("\ufeff", "").casefold().split()).rstrip(":* ")


def read_table(path: Path, encoding: str, needed: Collection[str]) -> Table:
    """Reads a table whose header is the first row that names every needed column."""
    text = _decode(path, encoding)
    csv.field_size_limit(limits.FILE_BYTES)
    separator, header = _find_header(path, text, needed)
    missing = [f"`{name}`" for name in needed if name not in header.as_columns]
    if missing:
        titles = ", ".join(cell.strip() for cell in header.cells if cell.strip())
        problem = f"no column is named {' or '.join(missing)}; this row has: {shorten(titles, 100)}"
        raise InputError(problem, _header_remedy(needed), header.at)

    # A file that was typed with a space after each separator shows that in its header.
    spaced = all(cell.startswith(" ") for cell in header.cells[1:] if cell)
    start = header.at.line or 1
    header, *rows = _rows(path, text, separator, start=start, spaced=spaced, strict=True)
    columns = header.as_columns
    # Sheets that were pasted together repeat the header.
    return Table(header, [row for row in rows if row.as_columns != columns])


def _find_header(path: Path, text: str, needed: Collection[str]) -> tuple[str, Row]:
    """Returns the separator, and the row that is most like a header when split by it."""
    separators = _SEPARATORS
    declared = _SEPARATOR_LINE.match(text)
    if declared:
        separators = declared[1]
    candidates = []
    for separator in separators:
        for row in itertools.islice(_rows(path, text, separator, strict=False), _HEADER_ROWS):
            candidates.append((separator, row))
    if not candidates:
        raise InputError("the file is empty", _header_remedy(needed), Location(path))

    def rank(candidate: tuple[str, Row]) -> tuple[int, int, int]:
        """Prefers the most needed columns, then the earliest line, then the most columns."""
        _, row = candidate
        columns = set(row.as_columns)
        return -len(columns.intersection(needed)), row.at.line or 1, -len(columns)

    return min(candidates, key=rank)


def _header_remedy(needed: Collection[str]) -> str:
    return f"Put a header above the cases, with the columns {' and '.join(needed)}."


def _decode(path: Path, encoding: str) -> str:
    data = read_bytes(path)
    if data.startswith(_WORKBOOKS):
        remedy = 'Save the sheet as "CSV UTF-8", and import that.'
        raise InputError("this is a workbook, not a CSV file", remedy, Location(path))
    remedy = (
        'Save it as "CSV UTF-8", or name its encoding: Excel\'s plain "CSV" is often '
        '--encoding cp1252, and its "Unicode Text" is --encoding utf-16.'
    )
    try:
        text = data.decode(encoding)
    except LookupError:
        raise InputError(f"unknown encoding `{encoding}`", remedy) from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"the file is not {encoding} text", remedy, Location(path, line)) from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def _rows(
    path: Path, text: str, separator: str, *, strict: bool, start: int = 1, spaced: bool = False
) -> Iterator[Row]:
    """Yields the rows that hold anything, from the line `start` on."""
    lines = itertools.islice(io.StringIO(text, newline=""), start - 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=strict)
    line = start
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield Row(Location(path, line), cells)
            line = start + reader.line_num
    except csv.Error:
        problem = "a cell opens with a quote, and does not end with one"
        remedy = 'Put the whole cell in quotes, and double those inside it: "Say ""hi"" to me".'
        raise InputError(problem, remedy, Location(path, line)) from None
