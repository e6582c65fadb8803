"""Reads the `[{"query", "should_trigger"}]` files with which authors test a skill."""

from pathlib import Path
from typing import Any

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, suggest
from misroute.core.jsontext import JsonObject
from misroute.files.jsonfile import read_json
from misroute.files.yamlfile import locate, read_yaml
from misroute.importers.drafts import BadRows, Imported, NewCase, Remarks
from misroute.suites.matchers import call_pattern

_FORM = 'Write `[{"query": "...", "should_trigger": true}, ...]`.'
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def read_triggers(path: Path, skill: str, catalogue: Catalogue) -> Imported:
    """Returns a case for each query: it expects the skill, or forbids it."""
    if skill not in catalogue.skills:
        remedy = f"{suggest(skill, catalogue.by_name)} One with `disable-model-invocation` is not."
        raise InputError(f"the skill `{skill}` is not offered", remedy.strip())
    entries = _entries(read_json(path))
    if not entries:
        raise InputError("the file holds no list of queries", _FORM, Location(path))
    with_lines = _with_lines(path)
    cases: dict[str, NewCase] = {}
    bad = BadRows()
    remarks = Remarks()
    for index, entry in enumerate(entries):
        at = locate(with_lines, index, default=Location(path))
        with bad.noting():
            query, checks = _query(entry, at), _checks(entry, skill, at)
            if query not in cases:
                cases[query] = NewCase(at, [{"role": "user", "content": query}], checks)
            elif cases[query].checks == checks:
                remarks.add("Left out, as the query stands further up too", at)
            else:
                problem = f"the same query has the opposite `should_trigger` at {cases[query].at}"
                raise InputError(problem, "Remove one of the two.", at)
    bad.refuse()
    return Imported(list(cases.values()), remarks.notes())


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


def _query(entry: Any, at: Location) -> str:
    if not isinstance(entry, dict):
        raise InputError("an entry is not an object", _FORM, at)
    query = entry.get("query")
    if not isinstance(query, str) or not query.strip():
        raise InputError("an entry has no text under `query`", _FORM, at)
    return query


def _checks(entry: JsonObject, skill: str, at: Location) -> JsonObject:
    should_trigger = _TRUTHS.get(str(entry.get("should_trigger")).strip().lower())
    if should_trigger is None:
        raise InputError("`should_trigger` is neither true nor false", _FORM, at)
    if should_trigger:
        return {"expect": call_pattern(skill)}
    return {"forbid": [call_pattern(skill)]}
