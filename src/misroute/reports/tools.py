"""`misroute tools`: what a source holds, and how that differs from a saved copy."""

from pathlib import Path
from typing import NamedTuple

from misroute.core.catalogue import Catalogue
from misroute.core.edits import changes_by_path, find_edits
from misroute.core.errors import InputError
from misroute.core.jsontext import JsonObject
from misroute.core.project import is_suite_file
from misroute.core.results import Configuration
from misroute.core.text import count, estimate_tokens, printable, shorten
from misroute.core.tool import Tool
from misroute.reports.views.model import Entries, Entry, Lines, Section, Span, Table, Text, View
from misroute.sources.loading import catalogue_of, load_typed
from misroute.suites.loading import load_suite

_ROOM = 78  # columns for a name and the start of its description
_ROWS = 200  # in one table, which is as many as a terminal's renderer shows


class Change(NamedTuple):
    """An edit, or a change of annotations, which no model sees but `confirm` reads."""

    tool: str | None
    kind: str
    title: str
    details: list[str]


def read_catalogue(source: str, root: Path) -> Catalogue:
    if is_suite_file(source):
        return load_suite(Path(source).resolve(), root).catalogue
    return catalogue_of(load_typed(source, root))


def refuse_overwriting(saved: str, output: Path | None) -> None:
    if output is not None and output.resolve() == Path(saved).resolve():
        remedy = "To renew the copy, leave --check out."
        raise InputError("--output would replace the saved tools with the comparison", remedy)


def saved_copy(catalogue: Catalogue) -> JsonObject:
    """A source again. Each tool keeps its shape, because that is what a filter is given."""
    tokens = {tool.name: _tokens(tool) for tool in catalogue}
    return {
        "format": 1,
        "tools": [tool.saved for tool in catalogue],
        "estimated_tokens": {"total": catalogue.estimated_tokens, "by_tool": tokens},
    }


def tools_view(catalogue: Catalogue) -> View:
    room = max(_ROOM - max((len(tool.name) for tool in catalogue), default=0), 20)
    rows: list[list[Text]] = [
        [Span(tool.name), Span(_summary(tool, room)), f"{_tokens(tool):,}"] for tool in catalogue
    ]
    headers = ["tool", "description", "estimated tokens"]
    tables = [Table(headers, rows[n : n + _ROWS], words=2) for n in range(0, len(rows), _ROWS)]
    note = "The estimate is four bytes of JSON to a token. A provider's own count will differ."
    title = f"{count(len(catalogue), 'tool')}, an estimated {catalogue.estimated_tokens:,} tokens"
    return View("tools", title, [Section("", [*tables, Lines([note])], essential=True)])


def find_changes(saved: Catalogue, current: Catalogue) -> list[Change]:
    sides = (Configuration(each.definitions, None, {}) for each in (saved, current))
    changes = [Change(e.tool, e.kind, e.title, e.details) for e in find_edits(*sides)]
    for tool in current:
        old = saved.by_name.get(tool.name, tool).annotations
        if old != tool.annotations:
            before, after = (dict(sorted(each.items())) for each in (old, tool.annotations))
            title = printable(f"~ annotations of {tool.name}")
            changes.append(Change(tool.name, "annotations", title, changes_by_path(before, after)))
    return changes


def check_document(changes: list[Change]) -> JsonObject:
    edits = [{"tool": each.tool, "kind": each.kind, "details": each.details} for each in changes]
    return {"format": 1, "edits": edits}


def check_view(changes: list[Change], saved: str, tools: int) -> View:
    if not changes:
        return View("tools", [Span(saved), f" is up to date, with {count(tools, 'tool')}"])
    entries = [
        Entry(Span(each.title), [("", Span(line)) for line in each.details]) for each in changes
    ]
    remedy: Text = [
        "Intended? Run this again, without --check and with ",
        Span(f"--format json --output {saved}"),
    ]
    title: Text = [Span(saved), f" is out of date: {count(len(changes), 'edit')}"]
    return View("tools", title, [Section("", [Entries(entries), Lines([remedy])], essential=True)])


def _tokens(tool: Tool) -> int:
    return estimate_tokens(tool.serialised("chat"))


def _summary(tool: Tool, room: int) -> str:
    return shorten(" ".join((tool.description or "").split()), room)
