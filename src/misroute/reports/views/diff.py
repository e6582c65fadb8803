"""What `misroute diff` says: the verdict, then what may have caused it, then its parts."""

from collections.abc import Sequence

from misroute.core.text import count
from misroute.reports.comparison import (
    Comparison,
    ToolChange,
    Verdict,
    counted,
    headline,
)
from misroute.reports.confusion import confusions, routes_of
from misroute.reports.difference import Difference
from misroute.reports.lost import BROKEN
from misroute.reports.usage import Spending
from misroute.reports.views import wording
from misroute.reports.views.edits import edit_blocks
from misroute.reports.views.flips import broken_cases, excused_cases, fixed_cases, retest_lines
from misroute.reports.views.heat import heat_map
from misroute.reports.views.lost import lost_lines
from misroute.reports.views.model import (
    Block,
    Estimate,
    Lines,
    Plot,
    Section,
    Span,
    Style,
    Table,
    Text,
    View,
)
from misroute.reports.views.renames import rename_lines
from misroute.reports.views.wording import names, number, percent, points, quote

_STYLES: dict[Verdict | None, Style] = {
    Verdict.REGRESSION: "bad",
    Verdict.IMPROVEMENT: "good",
    Verdict.INCONCLUSIVE: "unsure",
    None: "unsure",
}


def diff_view(difference: Difference) -> View:
    paired = [each for each in difference.comparisons if each.group.pairs]
    scored = [each for each in difference.comparisons if each.group.pairs or each.group.broken]
    sides: list[Text] = [
        ["base: ", quote(difference.base_label)],
        ["head: ", quote(difference.head_label)],
    ]
    sections = [
        Section("", [Lines(sides), *_accuracy(paired)], essential=True),
        Section("Lost", [lost_lines(difference)], essential=True),
        Section("Not compared", [_omissions(difference)], essential=True),
        Section("Renamed", [rename_lines(difference)]),
        Section("Edits", edit_blocks(difference)),
        Section("Broken cases", [broken_cases(scored)]),
        Section("Retests", [retest_lines(difference)]),
        Section("Excused by a retest", [excused_cases(paired)]),
        Section("Fixed cases", [fixed_cases(paired)]),
    ]
    for comparison in paired:
        sections.append(Section("Tools", _tools(comparison), str(comparison.group.head)))
    sections.append(Section("Tokens and cost of the paired cases", [_usage(difference, paired)]))
    return View("diff", _title(difference), sections)


def _title(difference: Difference) -> Text:
    paired = broken = excused = fixed = compared = omitted = 0
    for comparison in counted(difference.comparisons):
        group = comparison.group
        paired += len(group.pairs)
        broken += len(group.broken)
        excused += sum(pair.excused for pair in group.pairs)
        fixed += sum(pair.fixed for pair in group.pairs)
        omitted += len(group.added) + len(group.removed) + len(group.not_run) + len(group.reworded)
        if group.pairs:
            compared += 1
    verdict = headline(difference.comparisons)
    lost = _lost(difference)
    if verdict is None and broken:
        return [
            Span(count(broken, "broken case"), "bad"),
            f": no case pairs for the statistics{lost}",
        ]
    if verdict is None:
        return [Span("nothing compared", "unsure"), f": no case pairs{lost}"]
    said = f": {broken:,} broken and {fixed:,} fixed of {count(paired, 'paired case')}"
    if compared > 1:
        said += f" in {compared} comparisons"
    if excused:
        said += f"; {excused:,} excused by a retest"
    said += lost
    if omitted:
        said += f"; {omitted:,} not compared"
    elif not difference.pairing.head.complete:
        said += "; the run is incomplete"
    return [_verdict(verdict), said]


def _lost(difference: Difference) -> str:
    """A part of the title, if more is lost than the broken cases that it has counted."""
    reasons = []
    for comparison in counted(difference.comparisons):
        reasons += [loss.why for loss in difference.losses[comparison.group.head]]
    if set(reasons) <= {BROKEN}:
        return ""
    return f"; {len(reasons):,} lost"


def _verdict(verdict: Verdict | None) -> Span:
    return Span(verdict or "", _STYLES.get(verdict, "plain"))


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
            verdict = _verdict(change.verdict)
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
        blocks += [_caption(comparison), Table(headers, rows, words=2)]
    if any(comparison.verdict is Verdict.INCONCLUSIVE for comparison in comparisons):
        blocks.append(Lines(["Inconclusive: cases flipped, but noise could do that."]))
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

    regressed = [each.tool for each in comparison.tools if each.verdict is Verdict.REGRESSION]
    if regressed:
        lines.append([_verdict(Verdict.REGRESSION), " in the cases of ", *names(regressed)])
    edited = set(group.edited)
    paired = [pair.head.case for pair in group.pairs if pair.head.case in edited]
    if paired:
        lines.append(["paired, though the expectation was edited: ", *names(paired)])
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
    if difference.comparisons:
        return Lines(["Nothing was left out."])
    return Lines(["There are no results."])


def _tools(comparison: Comparison) -> list[Block]:
    pairs = comparison.group.pairs
    head_routes = (routes_of(pair.head) for pair in pairs)
    new_routes = []  # those that a broken case did not take in the base
    for pair in pairs:
        if pair.broken:
            new_routes.append(set(routes_of(pair.head)) - set(routes_of(pair.base)))

    rows: list[list[Text]] = []
    for change in sorted(comparison.tools, key=_worst_first):
        if change.verdict is not Verdict.UNCHANGED:
            counts = [number(change.cases), number(len(change.broken)), number(len(change.fixed))]
            rows.append([quote(change.tool), _verdict(change.verdict), *counts])
    caption = "The head's paired cases, by the tool expected (rows) and called (columns)."
    return [
        wording.mistakes(confusions(new_routes)),
        Table(["expected tool", "verdict", "cases", "broken", "fixed"], rows, words=2),
        *heat_map(caption, confusions(head_routes)),
    ]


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
