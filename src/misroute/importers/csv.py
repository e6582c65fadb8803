"""A spreadsheet's rows as cases."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, did_you_mean
from misroute.core.jsontext import JsonObject, compact
from misroute.core.schemas import SchemaView
from misroute.core.text import count, shorten
from misroute.core.tool import Tool
from misroute.importers.cells import (
    NameReader,
    ValueReader,
    has_decimal_comma,
    read_arguments,
    read_flag,
    read_tags,
)
from misroute.importers.drafts import BadRows, Imported, NewCase, Remarks
from misroute.importers.spreadsheet import COLUMNS, Columns, Row, Table, plain_title, read_table
from misroute.suites.matchers import call_pattern, expectation, literal


def read_csv(
    path: Path, encoding: str, catalogue: Catalogue | None, columns: Sequence[str] = ()
) -> Imported:
    """Returns a case for each row. Without a catalogue, the tools are the names that rows use.

    `columns` has each value of `--columns`.
    """
    table = read_table(path, encoding, Columns(columns))
    remarks = Remarks()
    if catalogue is None:
        names = NameReader((), set(_cells(table, "expect")), remarks)
    else:
        names = NameReader(catalogue.by_name, (), remarks)
    reader = _RowReader(table, names, catalogue)
    bad = BadRows()
    cases = []
    seen_rows: set[bytes] = set()
    first_expect: dict[str, Any] = {}  # by prompt
    for row in table.rows():
        fingerprint = hashlib.sha256(compact(row.cells).encode()).digest()
        if fingerprint in seen_rows:
            remarks.add("Left out, as a copy of an earlier row", row.at)
            continue
        with bad.noting():
            case = reader.read(row)
            cases.append(case)
            seen_rows.add(fingerprint)

            prompt = case.messages[0]["content"]
            expect = case.checks.get("expect")
            if prompt not in first_expect:
                first_expect[prompt] = expect
            elif compact(first_expect[prompt]) == compact(expect):
                remarks.add("Kept, but repeats an earlier prompt with the same `expect`", row.at)
            else:
                remarks.add("Kept, but repeats an earlier prompt with another `expect`", row.at)
            if "expect" not in case.checks:
                remarks.add("No `expect`, so whatever is not forbidden passes", row.at)
    bad.refuse()

    notes = reader.column_notes() + remarks.notes()
    if catalogue is None and cases:
        bare = Catalogue(Tool(name, parameters={"type": "object"}) for name in reader.names)
        for case in cases:
            case.catalogue = bare
        notes.append(
            "Without --tools, the model sees only the tools' names. Before you record, point "
            "`tools` in the suite at your real ones."
        )
    return Imported(cases, notes)


def _cells(table: Table, column: str) -> Iterator[str]:
    if column not in table.indexes:
        return
    index = table.indexes[column]
    for row in table.rows():
        if index < len(row.cells):
            yield row.cells[index].strip()


class _RowReader:
    """Reads rows, and remembers the tools and the unknown columns that they use."""

    def __init__(self, table: Table, names: NameReader, catalogue: Catalogue | None) -> None:
        self.names: dict[str, None] = {}  # of the tools that the rows have named so far
        self._name_reader = names
        self._titles = [cell.strip() for cell in table.header.cells]
        self._indexes = table.indexes
        self._unknown: dict[int, str] = {}  # the titles of other columns, by index
        self._catalogue = catalogue
        title = "args"
        if "args" in self._indexes:
            title = self._titles[self._indexes["args"]]
        has_commas = any(map(has_decimal_comma, _cells(table, "args")))
        self._values = ValueReader(title, may_group_by_points=has_commas)

    def read(self, row: Row) -> NewCase:
        beyond_header = row.cells[len(self._titles) :]
        if "".join(beyond_header).strip():
            remedy = "Put text that holds the separator in quotes, or give the column a name."
            raise InputError("the row has more cells than the header", remedy, row.at)
        given = {}
        for column, index in self._indexes.items():
            if index < len(row.cells):
                given[column] = row.cells[index]
        cell = {}
        for column in COLUMNS:
            cell[column] = given.get(column, "").strip()
        if not cell["prompt"]:
            raise InputError("`prompt` is empty", "Fill it in, or remove the row.", row.at)
        messages = [{"role": "user", "content": given["prompt"]}]
        checks = self._checks(cell, row.at)
        return NewCase(row.at, messages, checks, cell["id"] or None, comments=self._comments(row))

    def column_notes(self) -> list[str]:
        """Returns a note for each column that was read under another name, or kept as comments."""
        notes = []
        for name, index in self._indexes.items():
            if plain_title(self._titles[index]) != name:
                notes.append(
                    f"The column `{shorten(self._titles[index], 60)}` is read as `{name}`."
                )
        for _, title in sorted(self._unknown.items()):
            hint = did_you_mean(plain_title(title), set(COLUMNS).difference(self._indexes))
            note = f"The column `{shorten(title, 60)}` is kept only as comments. {hint}"
            notes.append(note.rstrip())
        return notes

    def _checks(self, cell: dict[str, str], at: Location) -> JsonObject:
        """Returns `expect`, `forbid`, `tags` and `critical`, as far as the row gives them."""
        forbidden = []
        if cell["forbid"]:
            forbidden = self._name_reader.names(cell["forbid"], at)
        if not cell["expect"] and not forbidden:
            remedy = "Name a tool, or write `no_tool` if none should be called."
            raise InputError("`expect` is empty", remedy, at)
        alternatives = self._alternatives(cell, at)
        self.names |= dict.fromkeys(forbidden)

        checks: JsonObject = {}
        if alternatives:
            checks["expect"] = expectation(alternatives)
        if forbidden:
            checks["forbid"] = list(map(call_pattern, forbidden))
        tags = read_tags(cell["tags"])
        if tags:
            checks["tags"] = tags
        if read_flag(cell["critical"], at):
            checks["critical"] = True
        return checks

    def _alternatives(self, cell: dict[str, str], at: Location) -> list[list[Any]]:
        """Returns the call patterns of each alternative. `args` goes to the calls in order."""
        alternatives = []
        if cell["expect"]:
            alternatives = self._name_reader.alternatives(cell["expect"], at)
        arguments = []
        if cell["args"]:
            arguments = read_arguments(cell["args"], at)
        calls = sum(map(len, alternatives))
        if any(arguments) and len(arguments) != calls:
            problem = f"`args` is for {count(len(arguments), 'call')}, but `expect` has {calls}"
            remedy = "Give a JSON list with an object for each call, or leave `args` empty."
            raise InputError(problem, remedy, at)

        remaining = iter(arguments)
        patterns = []
        for names in alternatives:
            self.names |= dict.fromkeys(names)
            alternative = []
            for name in names:
                args = next(remaining, None)
                if self._catalogue and name in self._catalogue:
                    schema = SchemaView.of(self._catalogue.by_name[name])
                    args = self._values.read(args, schema, name, at)
                alternative.append(call_pattern(name, literal(args)))
            patterns.append(alternative)
        return patterns

    def _comments(self, row: Row) -> list[str]:
        comments = []
        for index, text in enumerate(row.cells):
            if text.strip() and index not in self._indexes.values():
                self._unknown[index] = self._titles[index] or f"#{index + 1}"
                comments.append(f"{self._unknown[index]}: {text.strip()}")
        return comments
