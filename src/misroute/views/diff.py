"""What `misroute diff` says: the verdict, the broken cases, their likely causes, then the rest."""

from collections.abc import Sequence
from dataclasses import replace

from misroute.core.text import count
from misroute.diffing.comparison import Comparison, Difference, ToolChange, Verdict
from misroute.diffing.pairing import case_ids
from misroute.reports.summary import routes_of
from misroute.reports.usage import Spending
from misroute.views import wording
from misroute.views.cases import diff_cases
from misroute.views.causes import broken_lines, edit_blocks, likely_causes
from misroute.views.confusions import confusion_blocks
from misroute.views.drafts import draft_notes, draft_section
from misroute.views.flips import (
    broken_cases,
    excused_cases,
    fixed_cases,
    lost_lines,
    rename_lines,
    retest_lines,
)
from misroute.views.model import Block, Estimate, Lines, Plot, Section, Span, Table, Text, View
from misroute.views.verdict import outside_blocks, summary, title, verdict_span
from misroute.views.wording import names, number, percent, points, quote

_CAUSES, _EDITS = "Likely causes", "Edits"

_INCONCLUSIVE = (
    "Inconclusive: too few cases flipped one way for the total to show a change. "
    "That excuses no broken case."
)
_TERMS = "Selection counts the cases with the right tools, and overall those that pass."

_BY_TOOL = (
    "Here a case counts under each tool that it expects, and is broken if its first answers lost "
    "a pass or the right tool, whatever a retest found."
)


def diff_view(difference: Difference, *, everything: bool = False) -> View:
    """The view of a diff. Its details start folded, unless `everything` is asked for."""
    paired = [each for each in difference.comparisons if each.group.pairs]
    head = difference.pairing.head
    sections = [
        Section("", [summary(difference), draft_notes(head)], essential=True),
        Section("Broken cases", broken_lines(difference), essential=True),
        Section(_CAUSES, likely_causes(difference), essential=True),
        Section("Outside this change", outside_blocks(difference), essential=True),
    ]
    accuracy = _accuracy(paired)
    lost = Section("Lost", [lost_lines(difference)])
    details = [
        Section("Broken cases in full", [_variants_note(difference), broken_cases(difference)]),
        Section("Retests", [retest_lines(difference)]),
        Section(_EDITS, edit_blocks(difference)),
        Section("Excused by a retest", [excused_cases(paired)]),
        Section("Fixed cases", [fixed_cases(paired)]),
        Section("Renamed", [rename_lines(difference)]),
        draft_section(head),
        Section("Accuracy", accuracy),
    ]
    if difference.further_losses:
        lost.essential = True
        sections.append(lost)
    elif _has_uncounted_losses(difference):
        details.append(lost)
    if difference.omissions or not (difference.comparisons or head.drafts):
        sections.append(Section("Not compared", [_omissions(difference)], essential=True))
    elif not head.drafts:
        accuracy.append(Lines(["Nothing was left out."]))
    for comparison in paired:
        details.append(Section("Tools", _tools(comparison), str(comparison.group.head)))
    details.append(Section("Tokens and cost of the paired cases", [_usage(difference, paired)]))
    for section in details:
        section.folded = not everything
    return View("diff", title(difference), sections + details)


def diff_page(difference: Difference, *, everything: bool = False) -> View:
    """The view for the HTML page: it has every case, and an edit on even a phone's first screen."""
    view = diff_view(difference, everything=everything)
    by_title = {section.title: section for section in view.sections}
    causes, edits = by_title[_CAUSES], by_title[_EDITS]
    if causes.listings:
        view.sections.remove(causes)
        view.sections.insert(1, causes)
    else:
        view.sections.remove(edits)
        view.sections[view.sections.index(causes)] = replace(edits, folded=False)
    return replace(view, cases=diff_cases(difference))


def _accuracy(comparisons: Sequence[Comparison]) -> list[Block]:
    headers = ["accuracy", "verdict", "base", "head", "points (95%)", "broken", "fixed", "p"]
    blocks: list[Block] = []
    estimates = []
    for comparison in comparisons:
        rows = []
        for name, change in (("selection", comparison.selection), ("overall", comparison.overall)):
            if change.interval is None or change.delta is None or change.p_value is None:
                continue
            low, high = change.interval
            verdict = verdict_span(change.verdict)
            row: list[Text] = [
                name,
                verdict,
                percent(change.base),
                percent(change.head),
                f"{points(change.delta)} ({points(low)} to {points(high)})",
                number(len(change.broken)),
                number(len(change.fixed)),
                wording.p_value(change.p_value),
            ]
            rows.append(row)
            label = f"{comparison.group.head} {name}"
            estimates.append(Estimate(label, change.delta, low, high, verdict.style))
        blocks += [_caption(comparison), Table(headers, rows, words=2), _other_counts(comparison)]
    if comparisons:
        blocks.append(Lines([_TERMS]))
    if any(comparison.verdict is Verdict.INCONCLUSIVE for comparison in comparisons):
        blocks.append(Lines([_INCONCLUSIVE]))
    caption = "The change in accuracy, in percentage points, with its 95% interval."
    blocks.append(Plot(caption, estimates, deltas=True))
    return blocks


def _caption(comparison: Comparison) -> Lines:
    """What stands above a comparison's accuracies: its subject, and what they don't show."""
    group = comparison.group
    subject: list[str | Span] = [quote(group.head)]
    if group.base != group.head:
        subject += [" against ", quote(group.base)]
    subject.append(f", {count(len(group.pairs), 'paired case')}")
    if not comparison.counts:
        subject.append(" (a variant: not in the verdict, nor in --fail-on)")
    lines: list[Text] = [subject]

    edited = set(group.edited)
    paired = [case for case in case_ids(group.pairs) if case in edited]
    if paired:
        lines.append(["paired, though the expectation was edited: ", *names(paired)])
    return Lines(lines)


def _other_counts(comparison: Comparison) -> Lines:
    """Says why the accuracies count other cases than the title does, where they do."""
    group = comparison.group
    broken = set(case_ids(group.broken))
    lost_pass, lost_tool = set(comparison.overall.broken), set(comparison.selection.broken)
    fixed = set(comparison.overall.fixed)
    paired = set(case_ids(group.pairs))
    lucky = {pair.head.case for pair in group.pairs if pair.lucky}
    cases = {
        "Broken overall, but not in selection": (broken & lost_pass) - lost_tool,
        "Broken, but not overall, having failed before too": (broken & paired) - lost_pass,
        "Broken, but in neither row, being reworded or renamed": broken - paired,
        "Counted here as broken, though a retest excused them": (lost_pass | lost_tool) - broken,
        "Counted here as fixed, though a retest did not confirm them": fixed & lucky,
        "Fixed in selection alone, and still failing": set(comparison.selection.fixed) - fixed,
    }
    lines: list[Text] = []
    for why, found in cases.items():
        if found:
            lines.append([f"{why} ({len(found):,}): ", *names(sorted(found))])
    return Lines(lines)


def _omissions(difference: Difference) -> Lines:
    lines: list[Text] = []
    for column, reason, cases in difference.omissions:
        if column is None:
            lines.append(reason)
        else:
            said = f", {count(len(cases), 'case')}, {reason}: "
            lines.append([quote(column), said, *names(cases)])
    if lines:
        return Lines(lines, bullets=True)
    return Lines(["There are no results."])


def _has_uncounted_losses(difference: Difference) -> bool:
    """Whether a case is lost that the title does not count as broken, such as a variant's."""
    broken = {(each.column, each.pair.head.case) for each in difference.counted_breaks}
    for column, losses in difference.losses.items():
        for loss in losses:
            if (column, loss.case) not in broken:
                return True
    return False


def _variants_note(difference: Difference) -> Lines:
    uncounted = len(difference.breaks) - len(difference.counted_breaks)
    if not uncounted:
        return Lines([])
    return Lines([f"The title leaves out the last {uncounted:,}, which are of variants."])


def _tools(comparison: Comparison) -> list[Block]:
    pairs = comparison.group.pairs
    new_routes = {}  # those that a broken case did not take in the base
    for pair in pairs:
        if pair.broken:
            new_routes[pair.head.case] = set(routes_of(pair.head)) - set(routes_of(pair.base))

    rows: list[list[Text]] = []
    for change in sorted(comparison.tools, key=_worst_first):
        if change.verdict is not Verdict.UNCHANGED:
            counts = [number(change.cases), number(len(change.broken)), number(len(change.fixed))]
            rows.append([quote(change.tool), verdict_span(change.verdict), *counts])
    caption = "Broken cases, by the tool expected (rows) and what is called now (columns)."
    notes = []
    if rows and _tools_count_otherwise(comparison):
        notes.append(_BY_TOOL)
    return [
        *confusion_blocks(caption, new_routes),
        Table(["expected tool", "verdict", "cases", "broken", "fixed"], rows, words=2),
        Lines(notes),
    ]


def _tools_count_otherwise(comparison: Comparison) -> bool:
    """Whether the tools' rows count other cases as broken than the title does, or some twice."""
    fell = 0
    for pair in comparison.group.pairs:
        if pair.broken != pair.fell:
            return True
        fell += pair.fell
    return sum(len(change.broken) for change in comparison.tools) != fell


def _worst_first(change: ToolChange) -> tuple[int, int]:
    return list(Verdict).index(change.verdict), len(change.fixed) - len(change.broken)


def _usage(difference: Difference, comparisons: Sequence[Comparison]) -> Table:
    rows: list[list[Text]] = []
    for comparison in comparisons:
        group = comparison.group
        base, head = difference.usage[group.head]
        rows.append([quote(group.base), "base", *wording.usage(base)])
        rows.append([quote(group.head), "head", *wording.usage(head)])
        growths = _growths(base, head)
        if any(growths):
            rows.append(["", "change", *growths])
    return Table(["model", "side", *wording.USAGE_HEADERS], rows, words=2)


def _growths(base: Spending, head: Spending) -> list[str]:
    """How far each figure of usage grew. Costs compare only if every request has a price."""
    cost = ""
    if not base.unpriced and not head.unpriced:
        cost = _growth(base.cost, head.cost)
    return [
        _growth(base.requests, head.requests),
        _growth(base.input, head.input),
        _growth(base.cached_input, head.cached_input),
        _growth(base.output, head.output),
        cost,
    ]


def _growth(base: float | None, head: float | None) -> str:
    if not base or head is None:
        return ""
    growth = head / base - 1
    if abs(growth) < 0.0005:
        return ""
    return f"{growth:+.1%}"
