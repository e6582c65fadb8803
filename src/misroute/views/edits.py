"""A diff's edits, each listed once however many models and cases it touches."""

from collections import defaultdict

from misroute.core.edits import Edit
from misroute.core.text import Mark, brief_diff, count, shorten
from misroute.diffing.difference import Difference
from misroute.diffing.pairing import Group, Pairing, edit_identity
from misroute.diffing.renames import Column
from misroute.views.model import Block, Entries, Entry, Lines, Span, Text
from misroute.views.wording import names, quote

_CONTEXT = 80  # characters on each side of a change
_LONGEST_CHANGE = 600
_MOST_PARTS = 40
_BRIEF = 170
_BRIEF_CONTEXT = 30


def edit_blocks(difference: Difference) -> list[Block]:
    groups = []
    for comparison in difference.comparisons:
        if comparison.group.matched:
            groups.append(comparison.group)
    entries = _entries(difference, groups)
    notes = []
    if _lacks_configurations(difference.pairing, groups):
        notes.append("A report lacks its cases' configurations, so their edits are not known.")
    elif groups and not entries:
        notes.append("None to the tools, the system prompt, the filter or the model.")
    return [Entries(entries), Lines(notes)]


def _entries(difference: Difference, groups: list[Group]) -> list[Entry]:
    edits: dict[str, Edit] = {}
    columns: dict[str, list[Column]] = defaultdict(list)
    for group in groups:
        for edit in difference.edits[group.head]:
            identity = edit_identity(edit)
            edits[identity] = edit
            columns[identity].append(group.head)
    entries = []
    for identity, edit in edits.items():
        entry = Entry(quote(edit.title), [])
        for line in _details(edit):
            entry.rows.append(("", line))
        if len(columns[identity]) < len(groups):
            entry.rows.append(("", ["only in ", *names(columns[identity])]))
        entries.append(entry)
    return entries


def _lacks_configurations(pairing: Pairing, groups: list[Group]) -> bool:
    for group in groups:
        for base, head in group.matched:
            if base.configuration not in pairing.base.configurations:
                return True
            if head.configuration not in pairing.head.configurations:
                return True
    return False


def _details(edit: Edit) -> list[Text]:
    if edit.is_prose:
        return [marked(edit.before or "", edit.after or "")]
    details = edit.details
    lines: list[Text] = []
    for line in details[:_MOST_PARTS]:
        lines.append(Span(shorten(line, _LONGEST_CHANGE)))
    if len(details) > _MOST_PARTS:
        lines.append(f"… and {len(details) - _MOST_PARTS:,} more changes")
    return lines


def brief_change(edit: Edit) -> list[Text]:
    """The start of an edit's change, in about two lines."""
    if not edit.is_prose:
        details = edit.details
        lines: list[Text] = []
        if details:
            lines.append(Span(shorten(details[0], _BRIEF)))
        if len(details) > 1:
            lines.append(f"… and {count(len(details) - 1, 'more change')}")
        return lines
    parts: list[str | Span] = []
    room = _BRIEF
    for mark, text in brief_diff(edit.before or "", edit.after or "", _BRIEF_CONTEXT):
        if room <= 0:
            parts.append(" …")
            break
        text = shorten(text, _BRIEF // 2)
        room -= len(text)
        parts.append(_run(mark, text))
    return [parts]


def marked(before: str, after: str) -> Text:
    """A word diff, with what was removed and what was added each in its style."""
    runs = brief_diff(before, after, _CONTEXT)
    parts: list[str | Span] = []
    for mark, text in runs[:_MOST_PARTS]:
        parts.append(_run(mark, shorten(text, _LONGEST_CHANGE)))
    more = sum(mark != "same" for mark, _ in runs[_MOST_PARTS:])
    if more:
        parts.append(f" … and {more:,} more changes")
    return parts


def _run(mark: Mark, text: str) -> Span:
    """One run of a word diff, in its style."""
    if mark == "same":
        return Span(text)
    return Span(text, mark)
