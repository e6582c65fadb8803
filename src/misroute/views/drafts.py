"""A run's drafts, as `report` and `diff` show them."""

from misroute.core.results import Report, Result
from misroute.reports.columns import Column
from misroute.reports.drafts import (
    disputed_first,
    guards_nothing,
    suites_of_only_drafts,
    tally_line,
)
from misroute.views import wording
from misroute.views.model import Entries, Entry, Lines, Section, Span, Text
from misroute.views.wording import names, quote


def draft_notes(report: Report) -> Lines:
    """What the first screen says of them."""
    notes: list[Text] = []
    for suite in suites_of_only_drafts(report):
        if report.complete:
            notes.append(Span(guards_nothing(suite), "unsure"))
        else:
            notes.append(Span(f"Of the suite {suite}, only drafts ran.", "unsure"))
    if report.drafts:
        notes.append(tally_line(report.drafts))
    return Lines(notes)


def draft_section(report: Report) -> Section:
    """An entry for each draft that did not pass, and the names of the others."""
    entries = []
    for result in disputed_first(report.drafts):
        if not result.passed:
            entries.append(_entry(result))
    doubted = {(result.suite, result.case) for result in report.drafts if not result.passed}
    agreed = {(result.suite, result.case) for result in report.drafts} - doubted
    lines: list[Text] = []
    if agreed:
        lines.append(["The model agrees with: ", *names(sorted(case for _, case in agreed))])
    return Section("Drafts", [Entries(entries), Lines(lines)])


def _entry(result: Result) -> Entry:
    title: list[str | Span] = [quote(result.case), " in ", quote(Column.of(result.key))]
    title.append(f": {result.outcome}")
    if result.location:
        title += [" (", quote(result.location), ")"]
    texts = {
        "prompt": result.prompt,
        "expected": wording.expectation(result),
        "got": wording.answer(result),
    }
    return Entry(title, [(label, quote(text)) for label, text in texts.items() if text])
