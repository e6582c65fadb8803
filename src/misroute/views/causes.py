"""A diff's broken cases at a glance, and the edits that are likely to have broken them."""

from collections import defaultdict

from misroute.core.answers import Outcome
from misroute.core.edits import Edit
from misroute.core.results import Result
from misroute.core.text import count
from misroute.diffing.breaks import Break
from misroute.diffing.broken import is_edited
from misroute.diffing.difference import Difference
from misroute.diffing.pairing import Pair, edit_identity
from misroute.views.edits import brief_change
from misroute.views.model import (
    Block,
    Entries,
    Entry,
    Lines,
    Row,
    Span,
    Text,
    left_out,
    spans,
)
from misroute.views.wording import names, quote, replaced

_MOST_CASES = 5
_MOST_CAUSES = 3
_MOST_SUSPECTS = 5
_MOST_SENTENCES = 2
_TOLD_BY_NAMES = (Outcome.WRONG_TOOL, Outcome.MISSED_CALL, Outcome.UNWANTED_CALL)


def counted_breaks(difference: Difference) -> list[Break]:
    """The broken cases that count towards the verdict, which a variant's may not."""
    return [each for each in difference.breaks if each.counts]


def broken_lines(difference: Difference) -> list[Block]:
    """A line for each of the first broken cases, and the ids of the next few."""
    breaks = counted_breaks(difference)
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
    breaks = counted_breaks(difference)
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
    for each in counted_breaks(difference):
        if each.edits and each.finding is None:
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
    turn = len(sample.steps) - 1 if sample else 0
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
    if found.finding is not None:
        if found.finding.edits:
            return ["blame: ", _together(found.finding.edits)]
        if found.finding.flaky:
            return "blame: flaky"
        return ["blame: ", quote(found.finding.reason)]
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
        for line in brief_change(edit):
            entry.rows.append(("", line))
    return entry


def _together(edits: list[Edit]) -> Span:
    return quote(" with ".join(edit.title for edit in edits))
