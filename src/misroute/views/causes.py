"""A diff's edits in words: how many, which are likely causes, and the old and new wording."""

import re
from collections import Counter, defaultdict

from misroute.core.edits import ABSENT, Edit, as_text
from misroute.core.jsontext import readable
from misroute.core.text import SIDES, Mark, brief_diff, count, shorten
from misroute.diffing.causes import Break
from misroute.diffing.changes import edit_identity
from misroute.diffing.comparison import Comparison, Difference
from misroute.reports.columns import Column
from misroute.views.model import Block, Entries, Entry, Lines, Row, Span, Text, Wording
from misroute.views.wording import names, quote

_MOST_CAUSES = 3
_MOST_SENTENCES = 2
_CONTEXT = 80  # characters on each side of a change
_LONGEST_CHANGE = 600
_MOST_PARTS = 40
_WHOLE = 2048  # a text up to this length is shown whole, if it is a likely cause
_AT_A_GLANCE = 200  # in a longer text, the eye needs help to find the change

# How the commoner kinds of edit are counted.
_NOUNS = {
    "added": "new tool",
    "removed": "removed tool",
    "renamed": "renamed tool",
    "description": "changed description",
    "parameters": "changed parameter list",
    "annotations": "changed annotation",
    "namespace": "changed description",
    "system": "system prompt edit",
}


def edit_names(edits: list[Edit]) -> list[str | Span]:
    """Names edits that act together, as in "the description of get_me"."""
    parts: list[str | Span] = []
    for edit in edits:
        parts += [" together with ", *_name(edit)]
    return parts[1:]


def _name(edit: Edit) -> list[str | Span]:
    parts: list[str | Span] = []
    for words, name in edit.title_parts:
        parts.append(words)
        if name:
            parts.append(quote(name))
    return parts


def _distinct(
    difference: Difference, comparisons: list[Comparison]
) -> dict[str, tuple[Edit, list[Column]]]:
    """Each edit by its identity, with the columns that have it."""
    found: dict[str, tuple[Edit, list[Column]]] = {}
    for comparison in comparisons:
        column = comparison.group.head
        for edit in difference.edits[column]:
            _, columns = found.setdefault(edit_identity(edit), (edit, []))
            if column not in columns:
                columns.append(column)
    return found


def edit_tally(difference: Difference) -> Text:
    """Names a few edits, and counts many by their kind."""
    edits = [edit for edit, _ in _distinct(difference, difference.counted).values()]
    if not edits and _lacks_configurations(difference):
        return "A report lacks its tools and system prompt, so the edits are not known."
    if not edits:
        return "The tools, the system prompt and the model's settings were not edited."
    parts: list[str | Span] = []
    if len(edits) <= _MOST_CAUSES:
        for edit in edits:
            parts += [", ", *_name(edit)]
    else:
        nouns = Counter(_NOUNS.get(edit.kind, "") for edit in edits)
        for noun in dict.fromkeys([*_NOUNS.values(), ""]):
            if nouns[noun]:
                parts += [", ", count(nouns[noun], noun or "other edit")]
    return [f"{count(len(edits), 'edit')}: ", *parts[1:], "."]


def likely_causes(difference: Difference) -> tuple[list[Block], set[str]]:
    """The edits that stand beside the most broken cases, each whole, and their identities."""
    edits: dict[str, Edit] = {}
    victims: dict[str, list[Break]] = defaultdict(list)
    for each in difference.counted_breaks:
        for edit in each.causes:
            identity = edit_identity(edit)
            edits[identity] = edit
            victims[identity].append(each)
    ranked = sorted(victims, key=lambda identity: len(victims[identity]), reverse=True)
    shown = ranked[:_MOST_CAUSES]
    entries = [_cause_entry(edits[identity], victims[identity]) for identity in shown]
    return [Entries(entries), _advice(difference)], set(shown)


def _advice(difference: Difference) -> Lines:
    if difference.pairing.within != "models":  # which blame doesn't compare
        for each in difference.counted_breaks:
            if len(each.edits) == 1 and each.is_real:
                continue  # the retest has tried it with and without the only edit
            if each.edits and each.finding is None and not each.pair.has_outside_cause:
                return Lines([["To prove the cause: ", quote(difference.blame_command)]])
    return Lines([])


def _cause_entry(edit: Edit, victims: list[Break]) -> Entry:
    cases = {(each.column.suite, each.pair.head.case) for each in victims}
    how = "cause" if all(each.is_proven for each in victims) else "likely cause"
    rows = edit_rows(edit, _WHOLE)
    sentences: dict[tuple[str, str], None] = {}
    for each in victims:
        if each.finding and len(each.finding.edits) == 1:
            sentences |= dict.fromkeys(each.finding.sentences)
    for before, after in list(sentences)[:_MOST_SENTENCES]:
        if after:
            rows.append(("", ["The sentence to blame: ", quote(after)]))
        else:
            rows.append(("", ["The sentence that is missed: ", quote(before)]))
    return Entry([*_heading(edit), f": the {how} of {count(len(cases), 'broken case')}"], rows)


def _heading(edit: Edit) -> list[str | Span]:
    first, *rest = _name(edit)
    heading: list[str | Span] = [f"T{str(first)[1:]}", *rest]
    if edit.kind not in ("added", "removed", "renamed", "agent", "side"):
        heading.append(" changed")
    return heading


def edit_entries(difference: Difference, shown: set[str]) -> list[Entry]:
    """Every edit that is not shown already."""
    comparisons = [each for each in difference.counted if each.group.matched]
    edits = _distinct(difference, comparisons)
    entries = []
    for identity, (edit, columns) in edits.items():
        if identity in shown:
            continue
        entry = Entry(_heading(edit), edit_rows(edit))
        if edit.others:
            entry.rows.append(("", f"and in {count(edit.others, 'more way')} for other cases"))
        if len(columns) < len(comparisons):
            entry.rows.append(("only in", names(columns)))
        entries.append(entry)
    return entries


def edit_rows(edit: Edit, longest: int = _LONGEST_CHANGE) -> list[Row]:
    """What an edit changed. A text is whole, unless it is longer than `longest`."""
    if edit.kind in ("added", "removed"):
        description = (edit.after or edit.before).get("description") or ""
        if edit.kind == "added":
            return wording_rows("", description, longest)
        return wording_rows(description, "", longest)
    if edit.kind in ("renamed", "agent", "side"):
        return []
    if edit.kind == "order":
        return wording_rows(", ".join(edit.before), ", ".join(edit.after), longest)
    if not isinstance(edit.before or edit.after, dict):
        return wording_rows(str(edit.before or ""), str(edit.after or ""), longest)
    rows: list[Row] = []
    for path, before, after in edit.places[:_MOST_PARTS]:
        place = quote(path.removeprefix("parameters.properties.") or "the top level")
        if before is ABSENT:
            rows.append(("added", [place, ": ", quote(readable(after))]))
        elif after is ABSENT:
            rows.append(("removed", [place, ": ", quote(readable(before))]))
        elif isinstance(before, dict) and isinstance(after, dict):
            rows.append(("changed", ["the order of the keys in ", place]))
        else:
            rows.append(("changed", place))
            rows += wording_rows(as_text(before, after), as_text(after, before), longest)
    if len(edit.places) > _MOST_PARTS:
        rows.append(("", f"… and {count(len(edit.places) - _MOST_PARTS, 'more change')}"))
    return rows


def wording_rows(before: str, after: str, longest: int = _WHOLE) -> list[Row]:
    """The old and the new wording, each to be read on its own."""
    length = max(len(before), len(after))
    runs = brief_diff(before, after, longest if length <= longest else _CONTEXT)
    is_spacing = before.split() == after.split()  # which is then spelt out
    rows: list[Row] = []
    changes: list[Row] = []
    for label, own in SIDES:
        parts: list[str | Span] = []
        room = 2 * longest
        for mark, text in runs:
            if not is_spacing:
                text = re.sub(r"\s+", " ", text)
            if mark in ("same", own) and room > 1:
                parts.append(Wording(*_run(mark, shorten(text, min(room, longest)))))
                room -= len(text)
        if parts:
            rows.append((label, parts))
        if words := [text.strip() for mark, text in runs if mark == own and text.strip()]:
            changes.append((own, names([" ".join(each.split()) for each in words])))
    changed = [text for mark, text in runs if mark != "same"]
    is_small = len(changed) <= _MOST_CAUSES and 2 * len("".join(changed)) < length
    if length > _AT_A_GLANCE and is_small:
        return changes + rows
    return rows


def _run(mark: Mark, text: str) -> Span:
    """One run of a word diff, in its style."""
    if mark == "same":
        return Span(text)
    return Span(text, mark)


def _lacks_configurations(difference: Difference) -> bool:
    for comparison in difference.counted:
        for pair in comparison.group.matched:
            if pair.configurations is None:
                return True
    return False
