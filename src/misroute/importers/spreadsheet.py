"""Reads a table as Excel or Sheets saves it: its separator, its header and its columns."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from misroute.core import limits
from misroute.core.errors import InputError, Location, suggest
from misroute.core.text import shorten
from misroute.files.disk import read_bytes

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w\r\n" ])"?[,;\t]*\r?\n', re.I)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx, .ods and .numbers; .xls
_FENCE = b"```"
_HEADER_ROWS = 100  # how far down the header is looked for

NEEDED = ("prompt", "expect")
COLUMNS = (*NEEDED, "id", "args", "forbid", "tags", "critical")

_CALLED = r"(tool|function|skill)s?(names?|calls?)?"
# Other titles, as letters alone. Each pattern counts only if no column fits an earlier one.
_OTHER_TITLES = {
    "prompt": [
        r"(user)?(prompt|query|queries|question|utterance)s?|user(input|message|request|text)",
        r"input|message|request|instruction|text|sentence",
    ],
    "expect": [
        rf"(expected|correct|target|gold|golden|true|right|groundtruth){_CALLED}",
        _CALLED,
        r"expects?|expected(calls?|action|route|label)?|groundtruth|label|route|target",
    ],
}
_NEXT_PAIR = re.compile(r",(?=\s*\w+\s*=)")
_EXAMPLE = "--columns 'prompt=TITLE,expect=TITLE'"


@dataclass(frozen=True)
class Row:
    at: Location
    cells: list[str]

    @property
    def as_titles(self) -> list[str]:
        """The titles that its cells would give the columns, if it were the header."""
        return list(map(plain_title, self.cells))


@dataclass(frozen=True)
class Table:
    header: Row
    indexes: dict[str, int]  # of the columns that cases are made from, by name
    _all_rows: Callable[[], Iterator[Row]]

    def rows(self) -> Iterator[Row]:
        """Yields the rows below the header that hold anything, without keeping them."""
        titles = self.header.as_titles
        for row in self._all_rows():
            if row.as_titles != titles:  # sheets that were pasted together repeat the header
                yield row


def plain_title(cell: str) -> str:
    return " ".join(cell.replace("\ufeff", "").casefold().split()).rstrip(":* ")


class Columns:
    """Tells which column holds what: by its title, or as `--columns` says."""

    def __init__(self, typed: Sequence[str] = ()) -> None:
        """`typed` has each value of `--columns`. Raises InputError if one is not name=title."""
        self._titles: dict[str, str] = {}  # that were typed, by column
        for value in typed:
            for pair in _NEXT_PAIR.split(value.rstrip(", ")):
                self._add(pair)

    def _add(self, pair: str) -> None:
        name, _, title = pair.partition("=")
        name, title = plain_title(name), plain_title(title)
        if not title:
            raise InputError(f"--columns has `{shorten(pair, 60)}`", f"Write {_EXAMPLE}.")
        if name not in COLUMNS:
            remedy = f"Write {_EXAMPLE}. {suggest(name, COLUMNS)}"
            raise InputError(f"--columns names `{shorten(name, 60)}`, which no case has", remedy)
        if name in self._titles or title in self._titles.values():
            raise InputError(f"--columns repeats a part of `{pair}`", "Name each column once.")
        self._titles[name] = title

    def fit(self, cells: Sequence[str]) -> tuple[int, int]:
        """Returns how many needed columns this header gives, and how many by their own name."""
        titles = list(map(plain_title, cells))
        found = exact = 0
        for name in NEEDED:
            found += bool(self._candidates(name, titles))
            exact += self._titles.get(name, name) in titles
        return found, exact

    def find(self, cells: Sequence[str], at: Location) -> dict[str, int]:
        """Returns the index of each column that the header has. Raises InputError."""
        titles = list(map(plain_title, cells))
        indexes = {}
        missing = []
        for name in COLUMNS:
            candidates = self._candidates(name, titles)
            if len(candidates) > 1:
                first, second = cells[candidates[0]].strip(), cells[candidates[1]].strip()
                if plain_title(first) == plain_title(second):
                    problem = f"two columns are named `{plain_title(first)}`"
                    raise InputError(problem, "Keep one.", at)
                problem = f"both `{first}` and `{second}` could be the column `{name}`"
                raise InputError(problem, f"Say which, as in --columns '{name}={first}'.", at)
            if candidates:
                indexes[name] = candidates[0]
            elif name in NEEDED or name in self._titles:
                missing.append(f"`{self._titles.get(name, name)}`")
        if missing:
            has = shorten(", ".join(cell.strip() for cell in cells if cell.strip()), 100)
            problem = f"no column is named {' or '.join(missing)}; this row has: {has}"
            remedy = f"Say which holds what, with {_EXAMPLE}. If it is no header, put one above it."
            raise InputError(problem, remedy, at)
        return indexes

    def _candidates(self, name: str, titles: list[str]) -> list[int]:
        """Returns the indexes of the titles that fit a column best."""
        if name in self._titles:
            return _indexes_of(self._titles[name], dict(enumerate(titles)))
        free = {}
        for index, title in enumerate(titles):
            if title not in self._titles.values():
                free[index] = title
        found = _indexes_of(name, free)
        for pattern in _OTHER_TITLES.get(name, ()):
            if found:
                break
            for index, title in free.items():
                if re.fullmatch(pattern, re.sub(r"[\W_]", "", title)):
                    found.append(index)
        return found


def _indexes_of(wanted: str, titles: dict[int, str]) -> list[int]:
    return [index for index, title in titles.items() if title == wanted]


def read_table(path: Path, encoding: str, columns: Columns) -> Table:
    """Reads a table whose header is the first row that names every needed column."""
    data = _as_utf8(path, encoding)
    csv.field_size_limit(limits.FILE_BYTES)
    separator, header = _find_header(path, data, columns)
    indexes = columns.find(header.cells, header.at)

    # A file that was typed with a space after each separator shows that in its header.
    spaced = all(cell.startswith(" ") for cell in header.cells[1:] if cell)
    start = header.at.line or 1
    rows = partial(_rows, path, data, separator, start=start, spaced=spaced, strict=True)
    return Table(next(rows()), indexes, rows)


def _find_header(path: Path, data: bytes, columns: Columns) -> tuple[str, Row]:
    """Returns the separator, and the row that is most like a header when split by it."""
    separators = _SEPARATORS
    declared = _SEPARATOR_LINE.match(next(_lines(data), ""))
    if declared:
        separators = declared[1]
    candidates = []
    for separator in separators:
        for row in itertools.islice(_rows(path, data, separator, strict=False), _HEADER_ROWS):
            candidates.append((separator, row))
    if not candidates:
        remedy = "Put a header above the cases, with the columns prompt and expect."
        raise InputError("the file is empty", remedy, Location(path))

    def rank(candidate: tuple[str, Row]) -> tuple[int, int, int, int]:
        """Prefers the best fit, then the earliest line, then the most columns."""
        _, row = candidate
        found, exact = columns.fit(row.cells)
        return -found, -exact, row.at.line or 1, -len(set(row.as_titles))

    return min(candidates, key=rank)


def _as_utf8(path: Path, encoding: str) -> bytes:
    """Returns the file as UTF-8. As a text, one emoji would make it take four times the memory."""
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
    data = text.encode("utf-8", "backslashreplace")
    data = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    if data.lstrip().startswith(_FENCE):  # pasted from Markdown; the first fence passes as a title
        return data.rstrip().removesuffix(_FENCE)
    return data


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _rows(
    path: Path, data: bytes, separator: str, *, strict: bool, start: int = 1, spaced: bool = False
) -> Iterator[Row]:
    """Yields the rows that hold anything, from the line `start` on."""
    lines = itertools.islice(_lines(data), start - 1, None)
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
