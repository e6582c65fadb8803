"""A spreadsheet's rows as cases."""

from collections.abc import Container
from pathlib import Path

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, did_you_mean
from misroute.core.jsontext import JsonObject, compact
from misroute.core.text import count, shorten
from misroute.core.tool import Tool
from misroute.importers import cells
from misroute.importers.drafts import BadRows, Draft, Imported, Remarks
from misroute.importers.spreadsheet import Row, Table, read_table
from misroute.scaffold.expecting import call_pattern, expectation, literal

_NEEDED = ("prompt", "expect")
_COLUMNS = (*_NEEDED, "id", "args", "forbid", "tags", "critical")


def read_csv(path: Path, encoding: str, catalogue: Catalogue | None) -> Imported:
    """Without a catalogue, the cases get one of bare tools, with the names that the sheet uses."""
    table = read_table(path, encoding, _NEEDED)
    reader = _RowReader(table, catalogue.by_name if catalogue else ())
    bad, remarks = BadRows(), Remarks()
    drafts: dict[tuple[str, ...], Draft] = {}
    checks_by_prompt: dict[str, str] = {}
    for row in table.rows:
        if (cells_of_row := tuple(row.cells)) in drafts:
            remarks.add("Left out, as a copy of an earlier row", row.at)
            continue
        with bad.noting():
            draft = drafts[cells_of_row] = reader.read(row)
            prompt, expected = draft.messages[0]["content"], compact(draft.checks.get("expect"))
            if prompt in checks_by_prompt:
                how = "the same" if checks_by_prompt[prompt] == expected else "another"
                remarks.add(f"Kept, but repeats an earlier prompt with {how} `expect`", row.at)
            if "expect" not in draft.checks:
                remarks.add("No `expect`, so whatever is not forbidden passes", row.at)
            checks_by_prompt.setdefault(prompt, expected)
    bad.refuse()
    notes = [*reader.unknown_columns(), *remarks.notes()]
    if catalogue is None:
        bare = Catalogue(Tool(name, parameters={"type": "object"}) for name in reader.names)
        for draft in drafts.values():
            draft.catalogue = bare
        notes.append(
            "Without --tools, the model sees only the tools' names. Before you record, point "
            "`tools` in the suite at your real ones."
        )
    return Imported(list(drafts.values()), notes)


class _RowReader:
    def __init__(self, table: Table, known: Container[str]) -> None:
        self.names: dict[str, None] = {}  # of the tools that the rows have named so far
        self._known = known
        self._header = table.header
        self._columns = table.columns
        self._unknown: dict[int, str] = {}
        for name in _COLUMNS:
            if self._columns.count(name) > 1:
                raise InputError(f"two columns are named `{name}`", "Keep one.", table.header.at)

    def read(self, row: Row) -> Draft:
        if any(cell.strip() for cell in row.cells[len(self._columns) :]):
            remedy = "Put text that holds the separator in quotes, or give the column a name."
            raise InputError("the row has more cells than the header", remedy, row.at)
        given = dict(zip(self._columns, row.cells, strict=False))
        cell = {name: given.get(name, "").strip() for name in _COLUMNS}
        if not cell["prompt"]:
            raise InputError("`prompt` is empty", "Fill it in, or remove the row.", row.at)
        messages = [{"role": "user", "content": given["prompt"]}]
        checks = self._checks(cell, row.at)
        return Draft(row.at, messages, checks, cell["id"] or None, comments=self._comments(row))

    def unknown_columns(self) -> list[str]:
        notes = []
        for index, title in sorted(self._unknown.items()):
            hint = did_you_mean(self._columns[index], set(_COLUMNS).difference(self._columns))
            note = f"The column `{shorten(title, 60)}` is kept only as comments. {hint}"
            notes.append(note.rstrip())
        return notes

    def _checks(self, cell: dict[str, str], at: Location) -> JsonObject:
        forbid = cells.read_names(cell["forbid"], self._known, at) if cell["forbid"] else []
        if not (cell["expect"] or forbid):
            remedy = "Name a tool, or write `no_tool` if none should be called."
            raise InputError("`expect` is empty", remedy, at)
        ways = cells.read_alternatives(cell["expect"], self._known, at) if cell["expect"] else []
        names = [name for way in ways for name in way]
        given = cells.read_arguments(cell["args"], at) if cell["args"] else []
        if any(given) and len(given) != len(names):
            problem = f"`args` is for {count(len(given), 'call')}, but `expect` has {len(names)}"
            remedy = "Give a JSON list with an object for each call, or leave `args` empty."
            raise InputError(problem, remedy, at)
        self.names |= dict.fromkeys([*names, *forbid])
        arguments = map(literal, given)
        patterns = [[call_pattern(name, next(arguments, None)) for name in way] for way in ways]
        checks = {
            "expect": patterns and expectation(patterns),
            "forbid": [call_pattern(name) for name in forbid],
            "tags": cells.read_tags(cell["tags"]),
            "critical": cells.read_flag(cell["critical"], at),
        }
        return {key: value for key, value in checks.items() if value}

    def _comments(self, row: Row) -> list[str]:
        comments = []
        for index, text in enumerate(row.cells):
            if text.strip() and self._columns[index] not in _COLUMNS:
                self._unknown[index] = self._header.cells[index].strip() or f"#{index + 1}"
                comments.append(f"{self._unknown[index]}: {text.strip()}")
        return comments
