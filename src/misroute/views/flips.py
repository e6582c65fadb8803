"""A diff's lists of cases: the broken, retested, excused, fixed, lost and renamed ones."""

from collections import Counter
from collections.abc import Callable, Sequence

from misroute.core.text import count
from misroute.diffing.comparison import Comparison, Difference
from misroute.diffing.lost import BROKEN
from misroute.diffing.pairing import Group, Pair, case_ids
from misroute.reports.columns import Column
from misroute.views import wording
from misroute.views.causes import evidence
from misroute.views.model import Entries, Entry, Lines, Span, Text
from misroute.views.wording import names, quote


def broken_cases(difference: Difference) -> Entries:
    """An entry for each broken case, with what is known of its cause."""
    remarks = {each.group.head: _remarks(each.group) for each in difference.comparisons}
    entries = []
    for found in difference.breaks:
        column = found.column if len(difference.comparisons) > 1 else None
        entry = _entry(found.pair, column, remarks[found.column].get(found.pair.head.case))
        entry.rows += evidence(found)
        entries.append(entry)
    return Entries(entries)


def excused_cases(comparisons: Sequence[Comparison]) -> Entries:
    return _cases(comparisons, lambda pair: pair.excused)


def fixed_cases(comparisons: Sequence[Comparison]) -> Entries:
    return _cases(comparisons, lambda pair: pair.fixed)


def retest_lines(difference: Difference) -> Lines:
    """A line for each case whose retest decided something, with the broken ones first."""
    broken: list[Text] = []
    excused: list[Text] = []
    for comparison in difference.comparisons:
        for each in comparison.retests.values():
            line: list[str | Span] = [quote(each.pair.head.case), ": ", Span(str(each))]
            if len(difference.comparisons) > 1:
                line = [quote(comparison.group.head), " ", *line]
            if each.pair.broken:
                broken.append(line)
            elif _is_decided_by_retest(each.pair):
                excused.append(line)
    return Lines(broken + excused, bullets=True)


def _is_decided_by_retest(pair: Pair) -> bool:
    return pair.excused or pair.has_outside_cause or pair.lucky or pair.fixed


def _cases(comparisons: Sequence[Comparison], is_wanted: Callable[[Pair], bool]) -> Entries:
    """An entry for each wanted pair.

    Critical cases come first and variants last, as a long list is cut.
    """
    ranked = []
    for comparison in comparisons:
        group = comparison.group
        column = group.head if len(comparisons) > 1 else None
        for pair in filter(is_wanted, group.pairs):
            rank = (not comparison.counts, not pair.head.critical)
            ranked.append((rank, _entry(pair, column)))
    ranked.sort(key=lambda found: found[0])
    return Entries([entry for _, entry in ranked])


def _remarks(group: Group) -> dict[str, str]:
    """Why a broken case is in no accuracy, by its id."""
    remarks = dict.fromkeys(case_ids(group.reworded), "reworded")
    return remarks | dict.fromkeys(case_ids(group.presumed), "one of several with these messages")


def _entry(pair: Pair, column: Column | None, remark: str | None = None) -> Entry:
    base, head = pair
    title: list[str | Span] = [quote(head.case)]
    if column:
        title += [" in ", quote(column)]
    title.append(f": {base.outcome} -> {head.outcome}")
    if remark:
        title.append(f", {remark}")
    if head.critical:
        title += [", ", Span("critical", "bad")]
    if head.location:
        title += [" (", quote(head.location), ")"]
    texts = {
        "prompt": head.prompt,
        "expected": wording.expectation(head),
        "before": wording.answer(base),
        "after": wording.answer(head),
        "because": wording.reason(head),
        "retest": head.retest_problem,
    }
    if pair.broken and not pair.fell:  # the outcomes alone don't show it
        texts["broken"] = pair.why_broken
    entry = Entry(title, [])
    for label, text in texts.items():
        if text:
            entry.rows.append((label, quote(text)))
    if pair.fixed and not head.passed:
        entry.rows.append(("fixed", "only in the choice of tool: the case still fails"))
    if base.flaky or head.flaky:
        entry.rows.append(("flaky", f"{wording.passes(base)}, then {wording.passes(head)}"))
    return entry


def lost_lines(difference: Difference) -> Lines:
    """A line for each loss. Cases that are only broken share one, as another section has them."""
    lines: list[Text] = []
    broken_lines: list[Text] = []
    for column, losses in difference.losses.items():
        broken = []
        for case, why in losses:
            if why == BROKEN:
                broken.append(case)
            else:
                lines.append([quote(case), " in ", quote(column), ": ", quote(why)])
        if broken:
            broken_lines.append(["broken in ", quote(column), ": ", *names(broken)])
    return Lines(lines + broken_lines, bullets=True)


def rename_lines(difference: Difference) -> Lines:
    moves: Counter[tuple[Column, Column]] = Counter()
    ids: dict[tuple[str, str, str], None] = {}  # each once, however many models ran it
    for comparison in difference.comparisons:
        group = comparison.group
        for base, head in group.renamed:
            if Column.of(base.key) != group.head:
                moves[Column.of(base.key), group.head] += 1
            if base.case != head.case:
                ids[base.case, head.case, head.suite] = None
    lines: list[Text] = []
    for (old, new), cases in moves.items():
        lines.append([quote(old), " -> ", quote(new), f", {count(cases, 'case')}"])
    for old_id, new_id, suite in ids:
        lines.append([quote(old_id), " -> ", quote(new_id), " in ", quote(suite)])
    return Lines(lines, bullets=True)
