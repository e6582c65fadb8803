"""What `misroute diff` says: the verdict, then what may have caused it, then its parts."""

from collections.abc import Sequence

from misroute.core.text import count
from misroute.reports.comparison import Comparison, Verdict, headline
from misroute.reports.confusion import confusions, routes_of
from misroute.reports.difference import Difference
from misroute.reports.views import wording
from misroute.reports.views.edits import edit_blocks
from misroute.reports.views.flips import flipped_cases
from misroute.reports.views.heat import heat_map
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
    left_out,
)
from misroute.reports.views.wording import names, number, percent, points, quote

_MOST_CONFUSIONS = 10
_STYLES: dict[Verdict | None, Style] = {
    Verdict.REGRESSION: "bad",
    Verdict.IMPROVEMENT: "good",
    Verdict.INCONCLUSIVE: "unsure",
    None: "unsure",
}


def diff_view(difference: Difference) -> View:
    paired = [each for each in difference.comparisons if each.group.pairs]
    sides: list[Text] = [
        ["base: ", quote(difference.base_label)],
        ["head: ", quote(difference.head_label)],
    ]
    sections = [
        Section("", [Lines(sides), *_accuracy(paired)], essential=True),
        Section("Not compared", [_omissions(difference)], essential=True),
        Section("Edits", edit_blocks(difference)),
        Section("Broken cases", [flipped_cases(paired, broken=True)]),
        Section("Fixed cases", [flipped_cases(paired, broken=False)]),
        *(Section("Tools", _tools(each), str(each.group.head)) for each in paired),
        Section("Tokens and cost of the paired cases", [_usage(difference, paired)]),
    ]
    return View("diff", _title(difference), sections)


def _title(difference: Difference) -> Text:
    verdict = headline(difference.comparisons)
    if verdict is None:
        return [Span("nothing compared", "unsure"), ": no case pairs"]
    groups = [each.group for each in difference.comparisons if each.counts]
    pairs = [pair for group in groups for pair in group.pairs]
    broken, fixed = sum(pair.broken for pair in pairs), sum(pair.fixed for pair in pairs)
    said = f": {broken:,} broken and {fixed:,} fixed of {count(len(pairs), 'paired case')}"
    if (compared := sum(bool(group.pairs) for group in groups)) > 1:
        said += f" in {compared} comparisons"
    unpaired = (cases for g in groups for cases in (g.added, g.removed, g.not_run, g.reworded))
    if omitted := sum(map(len, unpaired)):
        said += f"; {omitted:,} not compared"
    elif not difference.pairing.head.complete:
        said += "; the run is incomplete"
    return [_verdict(verdict), said]


def _verdict(verdict: Verdict | None) -> Span:
    return Span(verdict or "", _STYLES.get(verdict, "plain"))


def _accuracy(comparisons: Sequence[Comparison]) -> list[Block]:
    blocks: list[Block] = []
    estimates = []
    for each in comparisons:
        rows: list[list[Text]] = []
        for name, change in (("selection", each.selection), ("overall", each.overall)):
            if change.interval is None or change.delta is None or change.p_value is None:
                continue
            low, high = change.interval
            delta = f"{points(change.delta)} ({points(low)} to {points(high)})"
            flips = (number(len(cases)) for cases in (change.broken, change.fixed))
            figures = [percent(change.base), percent(change.head), delta, *flips]
            rows.append([name, _verdict(change.verdict), *figures, wording.p_value(change.p_value)])
            style = _verdict(change.verdict).style
            estimates.append(Estimate(f"{each.group.head} {name}", change.delta, low, high, style))
        headers = ["accuracy", "verdict", "base", "head", "points (95%)", "broken", "fixed", "p"]
        blocks += [Lines(_caption(each)), Table(headers, rows, words=2)]
    if any(each.verdict is Verdict.INCONCLUSIVE for each in comparisons):
        blocks.append(Lines(["Inconclusive: cases flipped, but noise could do that."]))
    caption = "The change in accuracy, in percentage points, with its 95% interval."
    return [*blocks, Plot(caption, estimates, deltas=True)]


def _caption(comparison: Comparison) -> list[Text]:
    group = comparison.group
    against: list[str | Span] = [" against ", quote(group.base)] if group.base != group.head else []
    aside = "" if comparison.counts else " (a variant: not in the verdict, nor in --fail-on)"
    paired = count(len(group.pairs), "paired case")
    lines: list[Text] = [[quote(group.head), *against, f", {paired}{aside}"]]
    if tools := [each.tool for each in comparison.tools if each.verdict is Verdict.REGRESSION]:
        lines.append([_verdict(Verdict.REGRESSION), " in the cases of ", *names(tools)])
    edited = set(group.edited)
    if cases := [pair.head.case for pair in group.pairs if pair.head.case in edited]:
        lines.append(["paired, though the expectation was edited: ", *names(cases)])
    return lines


def _omissions(difference: Difference) -> Lines:
    lines: list[Text] = [
        [quote(column), f", {count(len(cases), 'case')}, {reason}: ", *names(cases)]
        if column
        else reason
        for column, reason, cases in difference.omissions
    ]
    if lines:
        return Lines(lines, bullets=True)
    return Lines(["Nothing was left out." if difference.comparisons else "There are no results."])


def _tools(comparison: Comparison) -> list[Block]:
    pairs = comparison.group.pairs
    new = (set(routes_of(p.head)) - set(routes_of(p.base)) for p in pairs if p.broken)
    taken = [wording.confusion(cell) for cell in confusions(new) if cell.is_mistake]
    if len(taken) > _MOST_CONFUSIONS:
        taken[_MOST_CONFUSIONS:] = [left_out(len(taken) - _MOST_CONFUSIONS)]
    moved = [each for each in comparison.tools if each.verdict is not Verdict.UNCHANGED]
    moved.sort(key=lambda t: (list(Verdict).index(t.verdict), len(t.fixed) - len(t.broken)))
    rows: list[list[Text]] = [
        [quote(t.tool), _verdict(t.verdict), *map(number, (t.cases, len(t.broken), len(t.fixed)))]
        for t in moved
    ]
    caption = "The head's paired cases, by the tool expected (rows) and called (columns)."
    return [
        Lines(taken, bullets=True),
        Table(["expected tool", "verdict", "cases", "broken", "fixed"], rows, words=2),
        *heat_map(caption, confusions(routes_of(pair.head) for pair in pairs)),
    ]


def _usage(difference: Difference, comparisons: Sequence[Comparison]) -> Table:
    rows: list[list[Text]] = []
    for group in (each.group for each in comparisons):
        base, head = difference.usage[group.head]
        for column, side, used in ((group.base, "base", base), (group.head, "head", head)):
            counts = (used.requests, used.input, used.cached_input, used.output)
            rows.append([quote(column), side, *map(number, counts), wording.price(used)])
        costs = (base.cost, head.cost) if not (base.unpriced or head.unpriced) else (None, None)
        changes = [
            _growth(base.requests, head.requests),
            _growth(base.input, head.input),
            _growth(base.cached_input, head.cached_input),
            _growth(base.output, head.output),
            _growth(*costs),
        ]
        if any(changes):
            rows.append(["", "change", *changes])
    headers = ["model", "side", "requests", "tokens in", "of them cached", "tokens out", "cost"]
    return Table(headers, rows, words=2)


def _growth(base: float | None, head: float | None) -> str:
    if not base or head is None or abs(head / base - 1) < 0.0005:
        return ""
    return f"{head / base - 1:+.1%}"
