"""Reads the lists of `query` and `should_trigger` with which authors test a skill."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, suggest
from misroute.core.jsontext import JsonObject
from misroute.files.disk import read_bytes
from misroute.files.jsonfile import read_json
from misroute.files.yamlfile import locate, read_yaml
from misroute.importers.cells import read_flag
from misroute.importers.new_cases import BadRows, Imported, NewCase, Remarks
from misroute.importers.spreadsheet import Columns, read_tables
from misroute.suites.matchers import call_pattern

_FORM = 'Write `[{"query": "...", "should_trigger": true}, ...]`.'
_COLUMNS = ("prompt", "should_trigger")
_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[{\]])")


def read_triggers(
    path: Path,
    skill: str,
    catalogue: Catalogue,
    encoding: str = "utf-8",
    columns: Sequence[str] = (),
) -> Imported:
    """Returns a case for each query: it expects the skill, or forbids it."""
    if skill not in catalogue.skills:
        remedy = f"{suggest(skill, catalogue.by_name)} One with `disable-model-invocation` is not."
        raise InputError(f"the skill `{skill}` is not offered", remedy.strip())
    bad = BadRows()
    notes: list[str] = []
    names = Columns(_COLUMNS, columns)
    if path.suffix.lower() == ".json" or _JSON.match(read_bytes(path)):
        entries = _json_entries(path, names, bad)
    else:
        entries = _table_entries(path, encoding, names, bad, notes)
    cases: dict[str, NewCase] = {}
    remarks = Remarks()
    for entry, at in entries:
        with bad.noting(at):
            query = entry["prompt"]
            if not isinstance(query, str) or not query.strip():
                raise InputError("the query has no text", "Fill it in, or remove it.")
            checks: JsonObject = {"forbid": [call_pattern(skill)]}
            if read_flag(str(entry["should_trigger"]), "should_trigger"):
                checks = {"expect": call_pattern(skill)}
            if query not in cases:
                cases[query] = NewCase(at, [{"role": "user", "content": query}], checks)
            elif cases[query].checks == checks:
                remarks.add("Left out, as the query stands further up too", at)
            else:
                problem = f"the same query has the opposite `should_trigger` at {cases[query].at}"
                raise InputError(problem, "Remove one of the two.")
    bad.refuse()
    return Imported(list(cases.values()), notes + remarks.notes(), known_cases="extend")


def _table_entries(
    path: Path, encoding: str, columns: Columns, bad: BadRows, notes: list[str]
) -> Iterator[tuple[JsonObject, Location]]:
    tables, left_out = read_tables(path, encoding, columns)
    notes += left_out
    for table in tables:
        for row in table.rows():
            with bad.noting():
                yield table.cells(row), row.at


def _json_entries(
    path: Path, columns: Columns, bad: BadRows
) -> Iterator[tuple[JsonObject, Location]]:
    entries = _entries(read_json(path))
    if not entries:
        raise InputError("the file holds no list of queries", _FORM, Location(path))
    with_lines = _with_lines(path)
    for index, entry in enumerate(entries):
        at = locate(with_lines, index, default=Location(path))
        with bad.noting():
            if not isinstance(entry, dict) or columns.fit(list(entry))[0] < len(_COLUMNS):
                raise InputError("`should_trigger` or `query` is missing", _FORM, at)
            if "query" in entry:  # the usual key wins over any other that would fit
                entry = entry | {"prompt": entry["query"]}
            values = list(entry.values())
            indexes = columns.find(list(entry), at)
            yield {name: values[number] for name, number in indexes.items()}, at


def _entries(content: Any) -> list[Any]:
    """Returns the list that a file is, or the only one that it holds under a key."""
    if isinstance(content, list):
        return content
    if isinstance(content, dict):
        lists = [value for value in content.values() if isinstance(value, list)]
        if len(lists) == 1:
            return lists[0]
    return []


def _with_lines(path: Path) -> list[Any]:
    """Returns the entries with their lines. Nearly all JSON is YAML, whose reader knows them."""
    try:
        return _entries(read_yaml(path))
    except InputError:
        return []
