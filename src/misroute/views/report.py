"""What `misroute report` says."""

import math
from collections.abc import Sequence

from misroute.core.answers import Outcome
from misroute.core.results import Report, Result, Route
from misroute.core.text import count
from misroute.reports.columns import Column, by_column, is_scored
from misroute.reports.coverage import Coverage
from misroute.reports.summary import Share, Summary, ToolFigures, count_looped, routes_of
from misroute.views import wording
from misroute.views.confusions import confusion_blocks, ranked_confusions
from misroute.views.drafts import draft_notes, draft_section
from misroute.views.model import (
    Block,
    Code,
    Estimate,
    Lines,
    Plot,
    Section,
    Span,
    Table,
    Text,
    View,
)
from misroute.views.wording import NOTHING, names, number, percent, quote

_MOST_SIDE_BY_SIDE = 3  # columns in the table of outcomes
_MOST_TOOLS = 40
_MOST_PAIRS = 10
_EXAMPLES = 1  # cases that a confusion names
_ACCURACY_HEADERS = ["accuracy (95%)", "right tool (95%)"]


def report_view(label: str, report: Report, summaries: Sequence[Summary]) -> View:
    """The models side by side and their confusions come first, and variants after them."""
    models = [summary for summary in summaries if summary.variant is None]
    variants = [summary for summary in summaries if summary.variant is not None]
    if not models:
        models, variants = variants, []
    columns = by_column(report)
    routes = {str(column): _routes(results) for column, results in columns.items()}
    opening: list[Block] = [_gaps(report, summaries), draft_notes(report), _side_by_side(models)]
    sections = [Section("", opening, essential=True)]
    if len(summaries) == 1:
        sections.append(_confusions(*routes.popitem()))
    else:
        own = {str(summary.column): routes[str(summary.column)] for summary in models}
        ranked = ranked_confusions(own, _EXAMPLES)
        sections.append(Section("Commonest confusions", [ranked], essential=True))
    sections += [
        Section("Variants", [_side_by_side(variants)]),
        Section("Outcomes", [_outcomes(summaries), *_rates(summaries)]),
        Section("Filter", _filter(summaries)),
        Section("Tokens and cost", [_usage(summaries)]),
        Section("Latency", [_latency(summaries)]),
    ]
    for summary in summaries:
        subject = str(summary.column)
        if len(summaries) > 1:
            sections.append(_confusions(subject, routes[subject]))
        coverage = _coverage(summary.coverage, complete=report.complete)
        sections.append(Section("Coverage", coverage, subject))
        sections += _details(summary, columns[summary.column])
    sections += [*_draft_confusions(report), draft_section(report)]
    return View("report", ["Report of ", quote(label)], sections)


def _gaps(report: Report, summaries: Sequence[Summary]) -> Lines:
    """Says what the accuracies leave out."""
    notes: list[Text] = []
    if not report.all_results:
        notes.append(Span("The report holds no results.", "unsure"))
    if not report.complete:
        notes.append(Span("The run is incomplete: some cases did not run.", "unsure"))
    for summary in summaries:
        unscored = summary.cases - summary.scored
        if unscored:
            said = f": no answer to judge in {unscored:,} of {count(summary.cases, 'case')}."
            notes.append([quote(summary.column), Span(said, "unsure")])
    return Lines(notes)


def _side_by_side(summaries: Sequence[Summary]) -> Table:
    rows: list[list[Text]] = []
    for summary in summaries:
        *_, cost = wording.usage(summary.usage)
        latency = wording.seconds((summary.latency or {}).get("p50"))
        accuracy = [_with_count(summary.overall), percent(summary.selection.value)]
        rows.append([quote(summary.column), *accuracy, cost, latency])
    return Table(["model", "accuracy", "right tool", "cost", "median latency"], rows)


def _rates(summaries: Sequence[Summary]) -> list[Block]:
    rows: list[list[Text]] = []
    estimates = []
    for summary in summaries:
        accuracy = [_with_interval(summary.overall), _with_interval(summary.selection)]
        calls = [percent(summary.over_calling.value), percent(summary.missed_calls.value)]
        rows.append([quote(summary.column), *accuracy, *calls])
        for name, share in (("accuracy", summary.overall), ("right-tool", summary.selection)):
            if share.value is not None and share.interval is not None:
                estimates.append(Estimate(f"{summary.column} {name}", share.value, *share.interval))
    headers = ["model", *_ACCURACY_HEADERS, "extra call", "missed call"]
    plot = Plot("Accuracy, with its 95% interval.", estimates, deltas=False)
    return [Table(headers, rows), plot]


def _outcomes(summaries: Sequence[Summary]) -> Table:
    """The counts of outcomes: side by side for a few models, and in a row each for more."""
    outcomes = []
    for each in sorted(Outcome, key=lambda outcome: outcome is not Outcome.PASS):
        if any(each.value in summary.outcomes for summary in summaries):
            outcomes.append(each.value)
    rows: list[list[Text]] = []
    if len(summaries) <= _MOST_SIDE_BY_SIDE:
        for outcome in outcomes:
            counts = [number(summary.outcomes.get(outcome)) for summary in summaries]
            rows.append([outcome, *counts])
        models = [quote(summary.column) for summary in summaries]
        return Table(["outcome", *models], rows)
    for summary in summaries:
        counts = []
        for outcome in outcomes:
            if outcome in summary.outcomes:
                counts.append(f"{summary.outcomes[outcome]:,} {outcome}")
        rows.append([quote(summary.column), ", ".join(counts)])
    return Table(["model", "outcomes"], rows, words=2)


def _filter(summaries: Sequence[Summary]) -> list[Block]:
    filter_rows = []
    model_rows: list[list[Text]] = []
    for summary in summaries:
        figures = summary.filter
        if figures is None:
            continue
        name = quote(summary.column)
        row: list[Text] = [
            name,
            _with_count(figures.recall),
            number(figures.filtered_out),
            f"{figures.mean_offered:.1f}",
            f"~{figures.mean_tokens_saved:,.0f}",
            wording.seconds(figures.mean_seconds),
        ]
        filter_rows.append(row)
        scores = [_with_count(figures.model_selection), _with_count(figures.model_overall)]
        model_rows.append([name, *scores])
    if not filter_rows:
        return []
    headers = ["model", "recall", "filtered_out", "tools offered", "tokens saved", "time"]
    note = "Means for one request; tokens are estimates. Without filtered_out, the model scores:"
    return [
        Table(headers, filter_rows),
        Lines([note]),
        Table(["model", "right tool", "accuracy"], model_rows),
    ]


def _usage(summaries: Sequence[Summary]) -> Table:
    rows: list[list[Text]] = []
    for summary in summaries:
        rows.append([quote(summary.column), *wording.usage(summary.usage)])
    return Table(["model", *wording.USAGE_HEADERS], rows)


def _latency(summaries: Sequence[Summary]) -> Block:
    percentiles: list[str] = []
    rows: list[list[Text]] = []
    for summary in summaries:
        if summary.latency:
            percentiles = list(summary.latency)
            times = map(wording.seconds, summary.latency.values())
            rows.append([quote(summary.column), *times])
    if rows:
        return Table(["model", *percentiles], rows)
    if any(summary.scored for summary in summaries):
        return Lines(["The report holds no timings. A baseline never does, nor does a batch."])
    if not summaries:
        return Lines([])
    return Lines(["No case has an answer, so there are no timings."])


def _draft_confusions(report: Report) -> list[Section]:
    routes: dict[Column, dict[str, list[Route]]] = {}
    for result in sorted(filter(is_scored, report.drafts), key=lambda each: each.key.sort_key):
        routes.setdefault(Column.of(result.key), {})[result.case] = routes_of(result)
    caption = "Drafts, by the tool expected (rows) and called (columns)."
    sections = []
    for column, own in routes.items():
        sections.append(
            Section("Confusions in drafts", confusion_blocks(caption, own), str(column))
        )
    return sections


def _routes(results: dict[str, Result]) -> dict[str, list[Route]]:
    return {case: routes_of(result) for case, result in results.items() if is_scored(result)}


def _confusions(subject: str, routes: dict[str, list[Route]]) -> Section:
    caption = "Cases, by the tool expected (rows) and called (columns)."
    return Section(
        "Confusions", confusion_blocks(caption, routes, _EXAMPLES), subject, essential=True
    )


def _details(summary: Summary, results: dict[str, Result]) -> list[Section]:
    """The sections that are about one column."""
    subject = str(summary.column)
    return [
        Section("Tools", [_tools(summary)], subject),
        Section("Tags", [_tags(summary)], subject),
        Section("Cases that pass only sometimes", [_flaky_cases(summary, results)], subject),
        Section("Looping cases", [_looping_cases(summary, results)], subject),
        Section("Tool search", [_search_misses(summary)], subject),
    ]


def _tools(summary: Summary) -> Block:
    if summary.scored and not summary.tools:
        return Lines(["The report has no routes, which say what was called in the place of what."])
    rows: list[list[Text]] = []
    for each in sorted(summary.tools, key=_worst_first):
        rows.append([quote(each.tool), _with_count(each.precision), _with_count(each.recall)])
    return Table(["tool", "precision", "recall"], rows)


def _worst_first(figures: ToolFigures) -> float:
    """Sorts tools by their recall. One that no case expects comes last."""
    if figures.recall.value is None:
        return math.inf
    return figures.recall.value


def _tags(summary: Summary) -> Table:
    rows: list[list[Text]] = []
    for figures in summary.tags:
        scores = [_with_interval(figures.overall), _with_interval(figures.selection)]
        rows.append([quote(figures.tag), number(figures.overall.of), *scores])
    return Table(["tag", "cases", *_ACCURACY_HEADERS], rows)


def _flaky_cases(summary: Summary, results: dict[str, Result]) -> Lines:
    lines: list[Text] = []
    for case in summary.flaky:
        lines.append([quote(case), f": {wording.passes(results[case])}"])
    return Lines(lines, bullets=True)


def _looping_cases(summary: Summary, results: dict[str, Result]) -> Lines:
    lines: list[Text] = []
    for case in summary.looped:
        result = results[case]
        share = f"{count_looped(result)} of {count(len(result.samples), 'sample')}"
        lines.append([quote(case), f": {share} repeated a call unchanged after its result"])
    return Lines(lines, bullets=True)


def _search_misses(summary: Summary) -> Lines:
    lines: list[Text] = []
    for case, misses in summary.search.items():
        for miss in misses:
            lines.append([quote(case), ": ", Span(str(miss))])
    return Lines(lines, bullets=True)


def _with_interval(share: Share) -> str:
    if share.interval is None:
        return NOTHING
    low, high = share.interval
    return f"{percent(share.value)} ({percent(low).rstrip('%')}-{percent(high).rstrip('%')})"


def _with_count(share: Share) -> str:
    if not share.of:
        return NOTHING
    return f"{percent(share.value)} ({share.count:,}/{share.of:,})"


def _coverage(coverage: Coverage | None, *, complete: bool) -> list[Block]:
    if coverage is None:
        return []
    passing = coverage.tools - len(coverage.no_passing_case)
    lines: list[Text] = [f"Tools with a passing case: {passing:,} of {coverage.tools:,}."]
    if coverage.no_case and not complete:
        lines.append(Span("Only the cases that ran are counted.", "unsure"))
    not_failing = {*coverage.no_case, *coverage.unscored}
    failing = [name for name in coverage.no_passing_case if name not in not_failing]
    for title, tools in (
        ("Expected, but no case passes by calling it", failing),
        ("Expected, but no such case has an answer", coverage.unscored),
        ("No case", coverage.no_case),
    ):
        if not tools:
            continue
        line = [f"{title} ({len(tools):,}): ", *names(tools, _MOST_TOOLS)]
        if len(tools) > _MOST_TOOLS:
            line.append(": see --format json")
        lines.append(line)
    blocks: list[Block] = [Lines(lines)]
    if coverage.look_alikes:
        blocks.append(Lines(_pairs(coverage.look_alikes)))
    if coverage.command:
        blocks += [Lines(["To draft the cases that are lacking:"]), Code([coverage.command], "sh")]
    return blocks


def _pairs(pairs: list[tuple[str, str]]) -> list[Text]:
    parts: list[str | Span] = [
        f"{count(len(pairs), 'look-alike pair')} with no case on either side"
    ]
    joint = ": "
    for first, second in pairs[:_MOST_PAIRS]:
        parts += [joint, quote(first), " and ", quote(second)]
        joint = "; "
    if len(pairs) > _MOST_PAIRS:
        parts.append(f"; and {len(pairs) - _MOST_PAIRS:,} more")
    return [parts]
