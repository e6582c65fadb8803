"""A diff's cases, with what was called before and after."""

from collections.abc import Sequence

from misroute.core.results import Result
from misroute.core.text import shorten
from misroute.reports.comparison import Comparison
from misroute.reports.difference import Difference
from misroute.reports.pairing import Column, Pair, by_column
from misroute.reports.views import wording
from misroute.reports.views.model import CaseTable, Entries, Entry, Span, Text
from misroute.reports.views.wording import quote

_ORDER = ["broken", "fixed", "not compared", "still failing", "still passing"]


def flipped_cases(comparisons: Sequence[Comparison], *, broken: bool) -> Entries:
    """Critical cases come first and variants last, as a long list is cut."""
    flipped = [
        (each, pair)
        for each in comparisons
        for pair in each.group.pairs
        if (pair.broken if broken else pair.fixed)
    ]
    flipped.sort(key=lambda found: (not found[0].counts, not found[1].head.critical))
    several = len(comparisons) > 1
    return Entries([_entry(pair, each.group.head if several else None) for each, pair in flipped])


def case_table(difference: Difference) -> CaseTable:
    old, new = by_column(difference.pairing.base), by_column(difference.pairing.head)
    rows = []
    for group in (each.group for each in difference.comparisons):
        changes = {pair.head.case: _change(pair) for pair in group.pairs}
        before, after = old.get(group.base, {}), new.get(group.head, {})
        for case, result in (before | after).items():
            change = changes.get(case, "not compared")
            texts = (result.prompt, wording.expectation(result))
            sides = (_side(side.get(case)) for side in (before, after))
            cells = [shorten(text, 1000) for text in (*texts, *sides, ", ".join(result.tags))]
            rows.append([case, str(group.head), change, *cells])
    rows.sort(key=lambda row: _ORDER.index(row[2]))
    headers = ["case", "model", "change", "prompt", "expected", "before", "after", "tags"]
    return CaseTable(headers, rows, filters=["model", "change"])


def _entry(pair: Pair, column: Column | None) -> Entry:
    base, head = pair
    title: list[str | Span] = [quote(head.case)]
    title += [" in ", quote(column)] if column else []
    title += [f": {base.outcome} -> {head.outcome}"]
    title += [", ", Span("critical", "bad")] if head.critical else []
    title += [" (", quote(head.location), ")"] if head.location else []
    texts = {
        "prompt": head.prompt,
        "expected": wording.expectation(head),
        "before": wording.answer(base),
        "after": wording.answer(head),
        "because": wording.reason(head),
    }
    rows: list[tuple[str, Text]] = [(label, quote(text)) for label, text in texts.items() if text]
    if base.flaky or head.flaky:
        rows.append(("flaky", f"{wording.passes(base)}, then {wording.passes(head)}"))
    return Entry(title, rows)


def _change(pair: Pair) -> str:
    if pair.broken or pair.fixed:
        return "broken" if pair.broken else "fixed"
    return "still passing" if pair.head.passed else "still failing"


def _side(result: Result | None) -> str:
    if result is None:
        return ""
    return f"{result.outcome}\n{wording.answer(result)}\n{wording.reason(result)}".strip()
