"""Findings as JSON, and grouped by rule for reading."""

from itertools import groupby

from misroute.core.errors import shown_path
from misroute.core.jsontext import JsonObject
from misroute.core.text import count, shorten
from misroute.linting.findings import Finding
from misroute.linting.linter import Linter
from misroute.views import terminal
from misroute.views.model import Block, Lines, Section, Span, Text, View, left_out

_TWO_SCREENS = 96  # lines
_CUTS = (30, 20, 15, 10, 8, 6, 5, 4, 3, 2, 1)  # warnings shown for each rule
_MOST_ERRORS = 30  # for each rule
_LONGEST_MESSAGE = 400
_BLOCK_ITEMS = 100  # a long list is split, so that a view which must be cut can keep a part


def lint_document(linter: Linter) -> JsonObject:
    return {"format": 1, "findings": list(map(_entry, linter.findings))}


def lint_view(linter: Linter, *, everything: bool) -> View:
    """Returns the findings by rule: all of them, or as many warnings as fit two screens."""
    findings = linter.findings
    errors = linter.errors
    warnings = findings[len(errors) :]
    checked = count(linter.tools, "tool")
    if linter.cases:
        checked += f" and {count(linter.cases, 'case')}"
    title: Text = [
        Span(count(len(errors), "error"), "bad" if errors else "plain"),
        f" and {count(len(warnings), 'warning')} in {checked}",
    ]
    if everything:
        return View("lint", title, _sections(findings, len(findings)))

    for most in _CUTS:
        sections = _sections(warnings, most)
        if terminal.render(View("lint", title, sections)).count("\n") < _TWO_SCREENS:
            break
    return View("lint", title, _sections(errors, _MOST_ERRORS) + sections)


def _sections(findings: list[Finding], most: int) -> list[Section]:
    """Returns a section for each rule, with its advice and its first `most` findings."""
    sections = []
    for (severity, rule), group in groupby(findings, key=lambda each: (each.severity, each.rule)):
        found = list(group)
        items: list[Text] = list(map(_item, found[:most]))
        if len(found) > most:
            items.append(f"{left_out(len(found) - most)}: see --all")
        advice = f"{rule.reason} {rule.fix}".replace("`", "")
        title = f"{rule.name} ({count(len(found), severity)})"
        blocks: list[Block] = [Lines([advice])]
        for start in range(0, len(items), _BLOCK_ITEMS):
            blocks.append(Lines(items[start : start + _BLOCK_ITEMS], bullets=True))
        sections.append(Section(title, blocks, essential=severity == "error"))
    return sections


def _item(finding: Finding) -> Text:
    message = Span(shorten(finding.message, _LONGEST_MESSAGE))
    if finding.at is None:
        return message
    return [Span(str(finding.at)), ": ", message]


def _entry(finding: Finding) -> JsonObject:
    return {
        "rule": finding.rule.name,
        "severity": finding.severity,
        "tool": finding.tool.name if finding.tool else None,
        "message": finding.message,
        "fix": finding.rule.fix,
        "suite": finding.suite,
        "file": shown_path(finding.at.path) if finding.at else None,
        "line": finding.at.line if finding.at else None,
    }
