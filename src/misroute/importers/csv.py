"""A spreadsheet's rows as cases."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, did_you_mean
from misroute.core.jsontext import JsonObject, compact, digest
from misroute.core.schemas import SchemaView
from misroute.core.text import count, shorten
from misroute.core.tool import Tool
from misroute.importers.cells import (
    NameReader,
    ValueReader,
    has_decimal_comma,
    read_arguments,
    read_calls,
    read_flag,
    read_tags,
)
from misroute.importers.keys import mask_keys
from misroute.importers.new_cases import BadRows, Imported, NewCase, Remarks
from misroute.importers.scenarios import Turn, conversations
from misroute.importers.spreadsheet import Columns, Table, plain_title, read_tables
from misroute.importers.workbook import Row
from misroute.suites.matchers import call_pattern, expectation, literal

_COLUMNS = ("prompt", "expect", "id", "args", "forbid", "tags", "critical", "scenario", "step")


def read_csv(
    path: Path, encoding: str, catalogue: Catalogue | None, columns: Sequence[str] = ()
) -> Imported:
    """Returns a case for each row or scenario. Without a catalogue, the rows name the tools.

    `columns` has each value of `--columns`.
    """
    tables, notes = read_tables(path, encoding, Columns(_COLUMNS, columns))
    remarks = Remarks()
    bad = BadRows()
    cases = []
    tools: dict[str, None] = {}
    for table in tables:
        reader = _TableReader(table, catalogue, remarks)
        cases += reader.cases(bad)
        notes += reader.column_notes()
        tools |= reader.names
    bad.refuse()
    for case in cases:
        if mask_keys(case):
            remarks.add("A key, token or password became [redacted]", case.at)
    _remark_on_repeats(cases, remarks)

    notes = list(dict.fromkeys(notes)) + remarks.notes()
    if catalogue is None and cases:
        bare = Catalogue(Tool(name, parameters={"type": "object"}) for name in tools)
        for case in cases:
            case.catalogue = bare
        notes.append(
            "Without --tools, the model sees only the tools' names. Before you record, point "
            "`tools` in the suite at your real ones."
        )
    return Imported(cases, notes, known_cases="replace")


def _remark_on_repeats(cases: list[NewCase], remarks: Remarks) -> None:
    first_expect: dict[str, Any] = {}  # by prompt
    for case in cases:
        if "steps" in case.checks:
            continue
        prompt = case.messages[0]["content"]
        expect = case.checks.get("expect")
        if prompt not in first_expect:
            first_expect[prompt] = expect
        elif compact(first_expect[prompt]) == compact(expect):
            remarks.add("Kept, but repeats an earlier prompt with the same `expect`", case.at)
        else:
            remarks.add("Kept, but repeats an earlier prompt with another `expect`", case.at)


def _cells(table: Table, column: str) -> Iterator[str]:
    if column not in table.indexes:
        return
    index = table.indexes[column]
    for row in table.rows():
        if index < len(row.cells):
            yield row.cells[index].strip()


class _TableReader:
    """Reads a table, and remembers the tools and the unknown columns that its rows use."""

    def __init__(self, table: Table, catalogue: Catalogue | None, remarks: Remarks) -> None:
        self.names: dict[str, None] = {}  # of the tools that the rows have named so far
        self._table = table
        self._remarks = remarks
        if catalogue is None:
            self._name_reader = NameReader((), set(_cells(table, "expect")), remarks)
        else:
            self._name_reader = NameReader(catalogue.by_name, (), remarks)
        self._titles = [cell.strip() for cell in table.header.cells]
        self._indexes = dict(table.indexes)
        self._indexes.pop("scenario", None)  # its name is kept as a comment too
        has_numbers = any(re.search(r"\d", step) for step in _cells(table, "step"))
        if not has_numbers and "scenario" not in table.indexes:
            self._indexes.pop("step", None)  # it is a label, such as "checkout"
        # pandas writes 7 as 7.0 in a column that has an empty cell.
        self._has_float_ids = all(re.fullmatch(r"(\d+\.0)?", id_) for id_ in _cells(table, "id"))
        self._unknown: dict[int, str] = {}  # the titles of other columns, by index
        self._catalogue = catalogue
        title = self._titles[self._indexes.get("args", self._indexes["expect"])]
        has_commas = any(map(has_decimal_comma, _cells(table, "args")))
        self._values = ValueReader(title, may_group_by_points=has_commas)

    def cases(self, bad: BadRows) -> list[NewCase]:
        cases = []
        turns = []
        scenarios: set[str] = set()
        seen_rows: set[str] = set()
        for row in self._table.rows():
            fingerprint = digest(compact(row.cells))
            if fingerprint in seen_rows:
                self._remarks.add("Left out, as a copy of an earlier row", row.at)
                continue
            with bad.noting(row.at):
                given = self._table.cells(row)
                cell = {name: given.get(name, "").strip() for name in _COLUMNS}
                if "step" not in self._indexes:
                    cell["step"] = ""
                if self._has_float_ids:
                    cell["id"] = cell["id"].removesuffix(".0")
                if row.faults is not None and not any(cell.values()):
                    self._remarks.add("Left out, as it has text only beside the cases", row.at)
                    continue
                case = self._case(row, cell, given["prompt"])
                if cell["step"]:
                    turns.append(Turn(cell["scenario"], cell["step"], case))
                else:
                    self._check_alone(cell["scenario"], scenarios, row.at)
                    cases.append(case)
                scenarios.add(cell["scenario"])
                if cell["scenario"] or not cell["step"]:  # or it follows up on another row
                    seen_rows.add(fingerprint)
        bad.refuse()  # or the steps after a bad row would seem to lack their history
        for case in conversations(turns, bad):
            cases.append(case)
            if "steps" in case.checks:
                self._remarks.add("One case, with the later steps of its scenario", case.at)
        return sorted(cases, key=lambda case: case.at.line or 0)

    def _case(self, row: Row, cell: dict[str, str], prompt: str) -> NewCase:
        messages = []
        if cell["prompt"]:
            messages.append({"role": "user", "content": prompt})
        elif not cell["step"]:
            raise InputError("`prompt` is empty", "Fill it in, or remove the row.")
        checks = self._checks(cell, row.at)
        if "expect" not in checks:
            self._remarks.add("No `expect`, so whatever is not forbidden passes", row.at)
        if row.is_hidden:
            self._remarks.add("Kept, though the row is hidden", row.at)
        return NewCase(row.at, messages, checks, cell["id"] or None, comments=self._comments(row))

    def _check_alone(self, scenario: str, earlier: set[str], at: Location) -> None:
        """Keeps a row without a `step` from losing its history unnoticed."""
        if not scenario or scenario not in earlier:
            return
        if "step" in self._indexes:
            raise InputError("`step` is empty", "Number the steps of each scenario 1, 2, 3.")
        self._remarks.add("A case of its own (for a follow-up, add a column `step`)", at)

    def column_notes(self) -> list[str]:
        """Returns a note for each column that was read under another name, or kept as comments."""
        notes = []
        for name, index in self._indexes.items():
            if plain_title(self._titles[index]) != name:
                notes.append(
                    f"The column `{shorten(self._titles[index], 60)}` is read as `{name}`."
                )
        for index, title in sorted(self._unknown.items()):
            if index in self._table.indexes.values() and "step" in self._indexes:
                continue
            hint = did_you_mean(plain_title(title), set(_COLUMNS).difference(self._table.indexes))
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
            raise InputError("`expect` is empty", remedy)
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
        if cell["critical"] and read_flag(cell["critical"], "critical"):
            checks["critical"] = True
        return checks

    def _alternatives(self, cell: dict[str, str], at: Location) -> list[list[Any]]:
        """Returns the call patterns of each alternative. `args` goes to the calls in order."""
        alternatives = []
        arguments: list[JsonObject] = []
        if cell["expect"].startswith(("[", "{")):
            names, arguments = read_calls(cell["expect"])
            alternatives = [self._name_reader.listed(names, cell["expect"])]
        elif cell["expect"]:
            alternatives = self._name_reader.alternatives(cell["expect"], at)
        if cell["args"]:
            if any(arguments):
                raise InputError("both `expect` and `args` give arguments", "Keep one.")
            arguments = read_arguments(cell["args"])
        calls = sum(map(len, alternatives))
        if any(arguments) and len(arguments) != calls:
            problem = f"`args` is for {count(len(arguments), 'call')}, but `expect` has {calls}"
            remedy = "Give a JSON list with an object for each call, or leave `args` empty."
            raise InputError(problem, remedy)

        remaining = iter(arguments)
        patterns = []
        for names in alternatives:
            self.names |= dict.fromkeys(names)
            alternative = []
            for name in names:
                args = next(remaining, None)
                if self._catalogue and name in self._catalogue:
                    schema = SchemaView.of(self._catalogue.by_name[name])
                    args = self._values.read(args, schema, name)
                alternative.append(call_pattern(name, literal(args)))
            patterns.append(alternative)
        return patterns

    def _comments(self, row: Row) -> list[str]:
        comments = []
        for index, text in enumerate(row.cells):
            if text.strip() and index not in self._indexes.values():
                self._unknown[index] = "".join(self._titles[index : index + 1]) or f"#{index + 1}"
                comments.append(f"{self._unknown[index]}: {text.strip()}")
        return comments
