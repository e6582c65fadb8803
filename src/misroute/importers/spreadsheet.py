"""Reads a table as Excel or Sheets saves it: its header, its columns and its rows."""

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
from misroute.importers.workbook import Row, is_workbook, read_workbook

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w\r\n" ])"?[,;\t]*\r?\n', re.I)
_FENCE = b"```"
_HEADER_ROWS = 100  # how far down the header is looked for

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
    "should_trigger": [
        r"should(trigger|load|fire|activate)|expect(ed)?trigger",
        r"trigger(s|ed)?|expect(ed)?",
    ],
    "scenario": [r"(scenario|conversation|dialog(ue)?|thread|session)(id|name|no|number)?"],
    "step": [r"(step|turn)(id|index|no|nr|num|number)?"],
}
_NEXT_PAIR = re.compile(r",(?=\s*\w+\s*=)")


@dataclass(frozen=True)
class Table:
    header: Row
    indexes: dict[str, int]  # of the columns that cases are made from, by name
    _all_rows: Callable[[], Iterator[Row]]

    def rows(self) -> Iterator[Row]:
        """Yields the rows below the header that hold anything, without keeping them."""
        titles = _titles(self.header)
        for row in self._all_rows():
            if _titles(row) != titles:  # sheets that were pasted together repeat the header
                yield row

    def cells(self, row: Row) -> dict[str, str]:
        """Returns a row's cells by the names of their columns. Raises InputError."""
        is_text = row.faults is None  # in a workbook, a cell can't slip into the next column
        if is_text and "".join(row.cells[len(self.header.cells) :]).strip():
            remedy = "Put text that holds the separator in quotes, or give the column a name."
            raise InputError("the row has more cells than the header", remedy, row.at)
        cells = {}
        for name, index in self.indexes.items():
            if row.faults and index in row.faults:
                remedy = "Open the workbook, mend the cell if it needs that, and save it."
                raise InputError(row.faults[index], remedy, row.at)
            cells[name] = "".join(row.cells[index : index + 1])
        return cells


def _titles(row: Row) -> list[str]:
    """Returns the titles that a row would give the columns, if it were the header."""
    return list(map(plain_title, row.cells))


def plain_title(cell: str) -> str:
    return " ".join(cell.replace("\ufeff", "").casefold().split()).rstrip(":* ")


class Columns:
    """Tells which column holds what: by its title, or as `--columns` says."""

    def __init__(self, names: Sequence[str], typed: Sequence[str] = ()) -> None:
        """The first two `names` are needed. `typed` has each value of `--columns`."""
        self._names = names
        self.needed = names[:2]
        self._example = f"--columns '{names[0]}=TITLE,{names[1]}=TITLE'"
        self._titles: dict[str, str] = {}  # that were typed, by column
        for value in typed:
            for pair in _NEXT_PAIR.split(value.rstrip(", ")):
                self._add(pair)

    def _add(self, pair: str) -> None:
        name, _, title = pair.partition("=")
        name, title = plain_title(name), plain_title(title)
        if not title:
            raise InputError(f"--columns has `{shorten(pair, 60)}`", f"Write {self._example}.")
        if name not in self._names:
            remedy = f"Write {self._example}. {suggest(name, self._names)}"
            raise InputError(f"--columns names `{shorten(name, 60)}`, which no case has", remedy)
        if name in self._titles or title in self._titles.values():
            raise InputError(f"--columns repeats a part of `{pair}`", "Name each column once.")
        self._titles[name] = title

    def fit(self, cells: Sequence[str]) -> tuple[int, int]:
        """Returns how many needed columns this header gives, and how many by their own name."""
        titles = list(map(plain_title, cells))
        found = exact = 0
        for name in self.needed:
            found += bool(self._candidates(name, titles))
            exact += self._titles.get(name, name) in titles
        return found, exact

    def find(self, cells: Sequence[str], at: Location) -> dict[str, int]:
        """Returns the index of each column that the header has. Raises InputError."""
        titles = list(map(plain_title, cells))
        indexes = {}
        missing = []
        for name in self._names:
            candidates = self._candidates(name, titles)
            if name == "scenario" and len(candidates) > 1:  # its id and its name
                candidates = candidates[:1]
            if len(candidates) > 1:
                first, second = cells[candidates[0]].strip(), cells[candidates[1]].strip()
                if plain_title(first) == plain_title(second):
                    problem = f"two columns are named `{plain_title(first)}`"
                    raise InputError(problem, "Keep one.", at)
                problem = f"both `{first}` and `{second}` could be the column `{name}`"
                raise InputError(problem, f"Say which, as in --columns '{name}={first}'.", at)
            if candidates:
                indexes[name] = candidates[0]
            elif name in self.needed or name in self._titles:
                missing.append(f"`{self._titles.get(name, name)}`")
        if missing:
            has = shorten(", ".join(cell.strip() for cell in cells if cell.strip()), 100)
            problem = f"no column is named {' or '.join(missing)}; this row has: {has}"
            remedy = f"Say which holds what, with {self._example}. "
            remedy += "If it is no header, put one above it."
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


def read_tables(path: Path, encoding: str, columns: Columns) -> tuple[list[Table], list[str]]:
    """Returns a CSV file's table or a workbook's tables, and a note for each worksheet left out."""
    data = read_bytes(path)
    if not is_workbook(data):
        return [_csv_table(path, _as_utf8(path, data, encoding), columns)], []
    tables, notes, headers = [], [], []
    for title, rows in read_workbook(path, data).items():
        if rows is None:
            notes.append(f"Left out the worksheet `{title}`, as it is hidden.")
        elif rows:
            header = min(rows[:_HEADER_ROWS], key=partial(_rank, columns))
            headers.append(header)
            if columns.fit(header.cells)[0] == len(columns.needed):
                indexes = columns.find(header.cells, header.at)
                tables.append(Table(header, indexes, rows[rows.index(header) :].__iter__))
            else:
                lack = " and ".join(f"`{name}`" for name in columns.needed)
                notes.append(f"Left out the worksheet `{title}`, as it lacks the columns {lack}.")
    if not tables:
        header = _best(headers, columns, path)
        columns.find(header.cells, header.at)  # says what it lacks
    return tables, notes


def _csv_table(path: Path, data: bytes, columns: Columns) -> Table:
    csv.field_size_limit(limits.FILE_BYTES)
    separators = _SEPARATORS
    if declared := _SEPARATOR_LINE.match(next(_lines(data), "")):
        separators = declared[1]
    candidates, separator_of = [], []
    for separator in separators:
        for row in itertools.islice(_rows(path, data, separator, strict=False), _HEADER_ROWS):
            candidates.append(row)
            separator_of.append(separator)
    header = _best(candidates, columns, path)
    separator = separator_of[candidates.index(header)]
    indexes = columns.find(header.cells, header.at)

    # A file that was typed with a space after each separator shows that in its header.
    spaced = all(cell.startswith(" ") for cell in header.cells[1:] if cell)
    start = header.at.line or 1
    rows = partial(_rows, path, data, separator, start=start, spaced=spaced, strict=True)
    return Table(next(rows()), indexes, rows)


def _best(candidates: list[Row], columns: Columns, path: Path) -> Row:
    """Returns the row that is most like a header."""
    if not candidates:
        remedy = f"Put a header above the cases, with the columns {' and '.join(columns.needed)}."
        raise InputError("the file is empty", remedy, Location(path))
    return min(candidates, key=partial(_rank, columns))


def _rank(columns: Columns, row: Row) -> tuple[int, int, int, int]:
    """Prefers the best fit, then the earliest line, then the most columns."""
    found, exact = columns.fit(row.cells)
    return -found, -exact, row.at.line or 1, -len(set(_titles(row)))


def _as_utf8(path: Path, data: bytes, encoding: str) -> bytes:
    """Returns the file as UTF-8. As a text, one emoji would make it take four times the memory."""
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
