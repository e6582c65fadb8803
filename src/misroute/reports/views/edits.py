"""A diff's edits, each listed once however many models and cases it touches."""

from collections import defaultdict

from misroute.core.edits import Edit
from misroute.core.text import brief_diff, shorten
from misroute.reports.difference import Difference
from misroute.reports.pairing import Column, edit_identity
from misroute.reports.views.model import Block, Entries, Entry, Lines, Span, Text
from misroute.reports.views.wording import names, quote

_CONTEXT = 80  # characters on each side of a change
_LONGEST_CHANGE = 600
_MOST_PARTS = 40


def edit_blocks(difference: Difference) -> list[Block]:
    groups = [each.group for each in difference.comparisons]
    groups = [group for group in groups if group.pairs or group.unscored]
    edits: dict[str, Edit] = {}
    columns: dict[str, list[Column]] = defaultdict(list)
    for group in groups:
        for edit in difference.edits[group.head]:
            identity = edit_identity(edit)
            edits[identity] = edit
            columns[identity].append(group.head)
    entries = [
        Entry(quote(edit.title), [("", row) for row in _rows(edit)]) for edit in edits.values()
    ]
    for entry, touched in zip(entries, columns.values(), strict=True):
        if len(touched) < len(groups):
            entry.rows.append(("", ["only in ", *names(touched)]))
    base, head = difference.pairing.base.configurations, difference.pairing.head.configurations
    pairs = (pair for group in groups for pair in (*group.pairs, *group.unscored))
    notes = []
    if not all(old.configuration in base and new.configuration in head for old, new in pairs):
        notes = ["A report lacks its cases' configurations, so their edits are not known."]
    elif groups and not entries:
        notes = ["None to the tools, the system prompt, the filter or the model."]
    return [Entries(entries), Lines(notes)]


def _rows(edit: Edit) -> list[Text]:
    if edit.is_prose:
        return [_marked(edit.before or "", edit.after or "")]
    details = edit.details
    more = len(details) - _MOST_PARTS
    rows: list[Text] = [Span(shorten(line, _LONGEST_CHANGE)) for line in details[:_MOST_PARTS]]
    return [*rows, f"… and {more:,} more changes"] if more > 0 else rows


def _marked(before: str, after: str) -> Text:
    runs = brief_diff(before, after, _CONTEXT)
    parts = [
        Span(shorten(text, _LONGEST_CHANGE), "quoted" if change == "same" else change)
        for change, text in runs[:_MOST_PARTS]
    ]
    more = sum(change != "same" for change, _ in runs[_MOST_PARTS:])
    return [*parts, f" … and {more:,} more changes" if more else ""]
