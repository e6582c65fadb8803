"""`misroute tools`: what a source holds, and how that differs from a saved copy."""

from misroute.core.catalogue import Catalogue, skill_entry
from misroute.core.configuration import Configuration
from misroute.core.edits import Edit
from misroute.core.jsontext import JsonObject
from misroute.core.text import count, estimate_tokens, shorten
from misroute.core.tool import Tool
from misroute.tools.comparing import find_edits
from misroute.tools.loading import SAVED_INSTRUCTIONS
from misroute.views.causes import edit_rows
from misroute.views.model import Block, Entries, Entry, Lines, Section, Span, Table, Text, View

_ROOM = 78  # columns for a name and the start of its description
_ROWS = 200  # in one table, which is as many as a terminal's renderer shows


def saved_copy(catalogue: Catalogue) -> JsonObject:
    """The tools as JSON that is a source again. Each keeps the shape that a filter is given."""
    tokens = {tool.name: _tokens(tool) for tool in catalogue}
    copy = {
        "format": 1,
        "tools": [tool.saved for tool in catalogue],
        "estimated_tokens": {"total": catalogue.estimated_tokens, "by_tool": tokens},
    }
    if catalogue.notes.instructions:
        copy[SAVED_INSTRUCTIONS] = catalogue.notes.appended_to(None)
    return copy


def tools_view(catalogue: Catalogue) -> View:
    longest_name = max((len(tool.full_name) for tool in catalogue), default=0)
    room = max(_ROOM - longest_name, 20)
    rows: list[list[Text]] = []
    for tool in catalogue:
        rows.append([Span(tool.full_name), Span(_summary(tool, room)), f"{_tokens(tool):,}"])
    headers = ["tool", "description", "estimated tokens"]
    tables: list[Block] = []
    for start in range(0, len(rows), _ROWS):
        tables.append(Table(headers, rows[start : start + _ROWS], words=2))
    note = "The estimate is four bytes of JSON to a token. A provider's own count will differ."
    title = f"{count(len(catalogue), 'tool')}, an estimated {catalogue.estimated_tokens:,} tokens"
    return View("tools", title, [Section("", [*tables, Lines([note])], essential=True)])


def find_changes(saved: Catalogue, current: Catalogue) -> list[Edit]:
    """The edits since the copy was saved.

    They include those to annotations, which no model sees but `confirm` reads.
    """
    return find_edits(_configuration(saved), _configuration(current))


def _configuration(catalogue: Catalogue) -> Configuration:
    system = catalogue.notes.appended_to(None)
    return Configuration(catalogue.definitions, system, {}, annotations=catalogue.annotations)


def check_document(edits: list[Edit]) -> JsonObject:
    entries = []
    for edit in edits:
        entries.append(edit.to_dict() | {"details": edit.details})
    return {"format": 1, "edits": entries}


def check_view(edits: list[Edit], saved: str, tools: int) -> View:
    if not edits:
        return View("tools", [Span(saved), f" is up to date, with {count(tools, 'tool')}"])
    entries = [Entry(Span(edit.title), edit_rows(edit)) for edit in edits]
    remedy: Text = [
        "Intended? Run this again, without --check and with ",
        Span(f"--format json --output {saved}"),
    ]
    title: Text = [Span(saved), f" is out of date: {count(len(edits), 'edit')}"]
    return View("tools", title, [Section("", [Entries(entries), Lines([remedy])], essential=True)])


def _tokens(tool: Tool) -> int:
    if tool.is_skill:
        return estimate_tokens(skill_entry(tool))
    return tool.estimated_tokens


def _summary(tool: Tool, room: int) -> str:
    summary = " ".join((tool.description or "").split())
    if tool.is_hosted:
        summary = "(the provider's own)"
    if tool.is_deferred:
        summary = f"(deferred) {summary}"
    return shorten(summary, room)
