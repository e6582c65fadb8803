"""A diff's edits, and beside each broken case those that are likely to have broken it."""

from collections import defaultdict

from misroute.core.answers import Outcome
from misroute.core.edits import Edit
from misroute.core.results import Result
from misroute.core.text import Mark, brief_diff, count, shorten
from misroute.diffing.broken import is_edited
from misroute.diffing.causes import Break, may_be_drift
from misroute.diffing.changes import edit_identity
from misroute.diffing.comparison import Difference
from misroute.diffing.pairing import Group, Pair, Pairing
from misroute.judging.output import wrong_output
from misroute.reports.columns import Column
from misroute.reports.summary import routes_of
from misroute.views.model import Block, Entries, Entry, Lines, Row, Span, Text, left_out, spans
from misroute.views.wording import names, quote, replaced

_MOST_CASES = 5
_MOST_CAUSES = 3
_MOST_SUSPECTS = 5
_MOST_SENTENCES = 2
_TOLD_BY_NAMES = (Outcome.WRONG_TOOL, Outcome.MISSED_CALL, Outcome.UNWANTED_CALL)
_CONTEXT = 80  # characters on each side of a change
_LONGEST_CHANGE = 600
_MOST_PARTS = 40
_BRIEF = 170
_BRIEF_CONTEXT = 30


def broken_lines(difference: Difference) -> list[Block]:
    """A line for each of the first broken cases, and the ids of the next few."""
    breaks = difference.counted_breaks
    has_retests = any(each.retested for each in breaks)
    has_columns = len({each.column for each in breaks}) > 1
    lines: list[Text] = []
    for each in breaks[:_MOST_CASES]:
        line: list[str | Span] = [*spans(_case(each, has_columns)), ": ", *spans(_calls(each.pair))]
        if has_retests:
            line += ["; retest: ", *spans(_retest(each))]
        lines.append([*line, "; ", *spans(_cause(each))])
    if rest := [each.pair.head.case for each in breaks[_MOST_CASES:]]:
        lines.append([f"{left_out(len(rest))}: ", *names(rest)])
    return [Lines(lines, bullets=True)]


def likely_causes(difference: Difference) -> list[Block]:
    """The edits that stand beside the most broken cases, each with the start of its change."""
    breaks = difference.counted_breaks
    edits: dict[str, Edit] = {}
    victims: dict[str, list[Break]] = defaultdict(list)
    for each in breaks:
        for edit in each.causes:
            identity = edit_identity(edit)
            edits[identity] = edit
            victims[identity].append(each)
    ranked = sorted(victims, key=lambda identity: len(victims[identity]), reverse=True)
    entries = []
    for identity in ranked[:_MOST_CAUSES]:
        entries.append(_cause_entry(edits[identity], victims[identity]))
    blocks: list[Block] = [_guess_note(difference), Entries(entries)]
    if rest := [edits[identity].title for identity in ranked[_MOST_CAUSES:]]:
        blocks.append(Lines([[f"{left_out(len(rest))}: ", *names(rest)]]))
    return blocks


def _guess_note(difference: Difference) -> Lines:
    """Says what a guess is worth, if the diff holds one."""
    if difference.pairing.within == "models":  # which blame doesn't compare
        return Lines([])
    for each in difference.counted_breaks:
        if each.edits and each.finding is None and not each.pair.has_outside_cause:
            said = "Guesses go by a case's tools. For proof:"
            return Lines([[f"{said} ", quote(difference.blame_command)]])
    return Lines([])


def evidence(found: Break) -> list[Row]:
    """The rows of a broken case's entry that hold blame's finding, or else the nearest edits."""
    rows: list[Row] = []
    if found.finding is not None:
        if found.finding.edits:
            rows.append(("blame", _together(found.finding.edits)))
        for before, after in found.finding.sentences:
            rows.append(("sentence", replaced(before, after)))
        if found.finding.reason:
            rows.append(("blame", quote(found.finding.reason)))
        return rows
    for edit, why in found.suspects[:_MOST_SUSPECTS]:
        rows.append(("guess", [quote(edit.title), f" ({why})"]))
    return rows


def _case(found: Break, with_column: bool) -> Text:
    text: list[str | Span] = [quote(found.pair.head.case)]
    if with_column:
        text += [" in ", quote(found.column)]
    if found.pair.head.critical:
        text += [", ", Span("critical", "bad")]
    return text


def _calls(pair: Pair) -> Text:
    """What was called at the turn where the case now fails, before and now."""
    sample = pair.head.typical_sample
    wrong = wrong_output(routes_of(pair.head))
    if wrong and wrong[1]:
        return [quote(wrong[0]), " -> ", quote(wrong[1])]
    turn = max(len(sample.steps) - 1, 0) if sample else 0
    before, now = _called_at(pair.base, turn), _called_at(pair.head, turn)
    outcome = pair.head.outcome
    if before == now:
        return [now, f" ({outcome})"]
    if outcome in _TOLD_BY_NAMES:
        return [before, " -> ", now]
    return [before, " -> ", now, f" ({outcome})"]


def _called_at(result: Result, turn: int) -> str | Span:
    sample = result.typical_sample
    if sample is None or not 0 <= turn < len(sample.steps) or not sample.steps[turn].calls:
        return "no call"
    return quote(", ".join(dict.fromkeys(call.name for call in sample.steps[turn].calls)))


def _retest(found: Break) -> Text:
    if found.retested is None:
        return "none"
    if not found.retested.honoured:
        return "not honoured"
    if found.is_real:
        return Span("real", "bad")
    return Span(found.retested.retest.verdict, "unsure")


def _cause(found: Break) -> Text:
    base, head = found.pair
    if found.pair.has_outside_cause:
        return "the old request fails now too, so no edit is to blame"
    if found.finding is not None:
        if found.finding.edits:
            return ["blame: ", _together(found.finding.edits)]
        if found.finding.flaky:
            return "blame: flaky"
        return ["blame: ", quote(found.finding.reason)]
    if may_be_drift(found.pair, found.edits):
        return "the model changed, so no edit is guessed"
    was_edited = is_edited(base, head, found.pair.renames)
    if found.causes and was_edited:
        return ["the case was edited; guess: ", _together(found.causes)]
    if found.causes:
        return ["guess: ", _together(found.causes)]
    if was_edited:
        return "the case was edited"
    if found.edits:
        return "none of its tools was edited"
    return "no edit is known"


def _cause_entry(edit: Edit, victims: list[Break]) -> Entry:
    proven = []
    for each in victims:
        if each.finding is not None:
            proven.append(each.finding)
    said = []
    if proven:
        said.append(f"blame found it in the cause of {count(len(proven), 'case')}")
    if len(victims) > len(proven):
        said.append(f"a guess for {count(len(victims) - len(proven), 'case')}")
    entry = Entry([quote(edit.title), f": {'; '.join(said)}"], [])
    sentences: dict[tuple[str, str], None] = {}
    for finding in proven:
        if len(finding.edits) == 1:
            sentences |= dict.fromkeys(finding.sentences)
    for before, after in list(sentences)[:_MOST_SENTENCES]:
        entry.rows.append(("", replaced(before, after)))
    if not sentences:
        for line in _brief_change(edit):
            entry.rows.append(("", line))
    return entry


def _together(edits: list[Edit]) -> Span:
    return quote(" with ".join(edit.title for edit in edits))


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
            if group.head not in columns[identity]:
                columns[identity].append(group.head)
    entries = []
    for identity, edit in edits.items():
        entry = Entry(quote(edit.title), [])
        for line in _details(edit):
            entry.rows.append(("", line))
        if edit.others:
            entry.rows.append(("", f"and in {count(edit.others, 'more way')} for other cases"))
        if len(columns[identity]) < len(groups):
            entry.rows.append(("", ["only in ", *names(columns[identity])]))
        entries.append(entry)
    return entries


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


def _brief_change(edit: Edit) -> list[Text]:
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


def _lacks_configurations(pairing: Pairing, groups: list[Group]) -> bool:
    for group in groups:
        for base, head in group.matched:
            if pairing.configurations(base.configuration, head.configuration) is None:
                return True
    return False
