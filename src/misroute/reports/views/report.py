"""What `misroute report` says."""

from collections.abc import Sequence

from misroute.core.outcomes import Outcome
from misroute.core.results import Report, Result
from misroute.core.text import count, shorten
from misroute.reports.pairing import by_column
from misroute.reports.summary import Share, Summary
from misroute.reports.views import wording
from misroute.reports.views.heat import heat_map
from misroute.reports.views.model import (
    Block,
    CaseTable,
    Estimate,
    Lines,
    Plot,
    Section,
    Span,
    Table,
    Text,
    View,
    left_out,
)
from misroute.reports.views.wording import NOTHING, number, percent, quote

_MOST_CONFUSIONS = 10


def report_view(label: str, report: Report, summaries: Sequence[Summary]) -> View:
    sections = [
        Section("", _accuracy(report, summaries), essential=True),
        Section("Outcomes", [_outcomes(summaries)]),
        Section("Filter", _filter(summaries)),
        Section("Tokens and cost", [_usage(summaries)]),
        Section("Latency", [_latency(summaries)]),
    ]
    columns = by_column(report)
    for summary in summaries:
        sections += _details(summary, columns[summary.column])
    return View("report", ["Report of ", quote(label)], sections)


def case_table(report: Report) -> CaseTable:
    """The failing cases first."""
    headers = ["case", "model", "status", "outcome", "prompt", "expected", "got", "tags"]
    rows = [
        [
            result.case,
            str(column),
            {True: "passed", False: "failed", None: "unscored"}[result.passed],
            result.outcome + ", flaky" * result.flaky,
            shorten(result.prompt, 1000),
            shorten(wording.expectation(result), 1000),
            shorten(f"{wording.answer(result)}\n{wording.reason(result)}".strip(), 1000),
            ", ".join(result.tags),
        ]
        for column, results in by_column(report).items()
        for result in results.values()
    ]
    rows.sort(key=lambda row: row[2] == "passed")
    return CaseTable(headers, rows, filters=["model", "status", "outcome"])


def _accuracy(report: Report, summaries: Sequence[Summary]) -> list[Block]:
    notes: list[Text] = []
    if not summaries:
        notes.append(Span("The report holds no results.", "unsure"))
    if not report.complete:
        notes.append(Span("The run is incomplete: declared cases did not run.", "unsure"))
    for each in summaries:
        if unscored := each.cases - each.scored:
            said = f": {count(unscored, 'case')} of {each.cases:,} unscored, and in no accuracy."
            notes.append([quote(each.column), Span(said, "unsure")])
    rows: list[list[Text]] = [
        [
            quote(each.column),
            number(each.scored),
            *map(_with_interval, (each.selection, each.overall)),
            *(percent(share.value) for share in (each.over_calling, each.missed_calls)),
        ]
        for each in summaries
    ]
    headers = ["model", "scored", "selection (95%)", "overall (95%)", "over-calls", "missed"]
    estimates = [
        Estimate(f"{each.column} {name}", share.value, *share.interval)
        for each in summaries
        for name, share in (("selection", each.selection), ("overall", each.overall))
        if share.value is not None and share.interval
    ]
    plot = Plot("Accuracy, with its 95% interval.", estimates, deltas=False)
    return [Lines(notes), Table(headers, rows), plot]


def _outcomes(summaries: Sequence[Summary]) -> Block:
    order = [Outcome.PASS, *(each for each in Outcome if each is not Outcome.PASS)]
    seen = [each.value for each in order if any(each in s.outcomes for s in summaries)]
    if len(summaries) <= 3:
        rows = [[name, *(number(s.outcomes.get(name)) for s in summaries)] for name in seen]
        return Table(["outcome", *(quote(each.column) for each in summaries)], rows)
    counted = ([f"{n:,} {o}" for o in seen if (n := s.outcomes.get(o))] for s in summaries)
    lines = zip(summaries, map(", ".join, counted), strict=True)
    return Table(["model", "outcomes"], [[quote(s.column), line] for s, line in lines], words=2)


def _filter(summaries: Sequence[Summary]) -> list[Block]:
    own: list[list[Text]] = []
    models: list[list[Text]] = []
    for each in summaries:
        if figures := each.filter:
            name, time = quote(each.column), figures.mean_seconds
            offered, saved = f"{figures.mean_offered:.1f}", f"~{figures.mean_tokens_saved:,.0f}"
            spent = NOTHING if time is None else wording.seconds(time)
            lost = number(figures.filtered_out)
            own.append([name, _with_count(figures.recall), lost, offered, saved, spent])
            shares = (figures.model_selection, figures.model_overall)
            models.append([name, *map(_with_count, shares)])
    note = "Means for one request; tokens are estimates. Without filtered_out, the model scores:"
    return [
        Table(["model", "recall", "filtered_out", "tools offered", "tokens saved", "time"], own),
        Lines([note] if own else []),
        Table(["model", "selection", "overall"], models),
    ]


def _usage(summaries: Sequence[Summary]) -> Table:
    rows: list[list[Text]] = []
    for each in summaries:
        used = each.usage
        counts = (used.requests, used.input, used.cached_input, used.output)
        rows.append([quote(each.column), *map(number, counts), wording.price(used)])
    return Table(["model", "requests", "tokens in", "of them cached", "tokens out", "cost"], rows)


def _latency(summaries: Sequence[Summary]) -> Block:
    timed = {each.column: each.latency for each in summaries if each.latency}
    if not timed:
        return Lines(["The report holds no timings. A baseline never does."])
    rows: list[list[Text]] = [
        [quote(column), *map(wording.seconds, ranks.values())] for column, ranks in timed.items()
    ]
    return Table(["model", *next(iter(timed.values()))], rows)


def _details(summary: Summary, results: dict[str, Result]) -> list[Section]:
    mistakes = [cell for cell in summary.confusion if cell.is_mistake]
    said = [wording.confusion(cell) for cell in mistakes[:_MOST_CONFUSIONS]]
    said += [left_out(len(mistakes) - len(said))] * (len(mistakes) > len(said))
    heat = heat_map("Cases, by the tool expected (rows) and called (columns).", summary.confusion)
    worst_first = sorted(
        summary.tools, key=lambda t: 2 if t.recall.value is None else t.recall.value
    )
    tools: list[list[Text]] = [
        [quote(each.tool), _with_count(each.precision), _with_count(each.recall)]
        for each in worst_first
    ]
    tags: list[list[Text]] = [
        [
            quote(each.tag),
            number(each.overall.of),
            *map(_with_interval, (each.selection, each.overall)),
        ]
        for each in summary.tags
    ]
    flaky: list[Text] = [[quote(c), f": {wording.passes(results[c])}"] for c in summary.flaky]
    looped = [_loops(results[case]) for case in summary.looped]
    no_routes = ["The report has no routes, which say what was called in the place of what."]
    blocks: dict[str, list[Block]] = {
        "Confusions": [Lines(said, bullets=True), *heat],
        "Tools": [
            Table(["tool", "precision", "recall"], tools),
            Lines(no_routes if summary.scored and not tools else []),
        ],
        "Tags": [Table(["tag", "scored", "selection (95%)", "overall (95%)"], tags)],
        "Flaky cases": [Lines(flaky, bullets=True)],
        "Looping cases": [Lines(looped, bullets=True)],
    }
    return [Section(title, own, str(summary.column)) for title, own in blocks.items()]


def _loops(result: Result) -> Text:
    looped, samples = sum(each.looped for each in result.samples), len(result.samples)
    share = f"{looped} of {count(samples, 'sample')}"
    return [quote(result.case), f": {share} repeated a call unchanged after its result"]


def _with_interval(share: Share) -> str:
    if share.interval is None:
        return NOTHING
    low, high = (percent(end).rstrip("%") for end in share.interval)
    return f"{percent(share.value)} ({low}-{high})"


def _with_count(share: Share) -> str:
    return f"{percent(share.value)} ({share.count:,}/{share.of:,})" if share.of else NOTHING
