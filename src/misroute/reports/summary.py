"""The figures of `misroute report`. These classes are its JSON."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from misroute.core.answers import Outcome
from misroute.core.results import Report, Result, SearchMiss
from misroute.diffing.pairing import by_column, is_scored
from misroute.diffing.renames import Column
from misroute.reports import dataframes
from misroute.reports.confusion import Confusion, confusions, routes_of
from misroute.reports.coverage import Coverage, find_coverage
from misroute.reports.statistics import Interval, share_interval
from misroute.reports.usage import Spending, total


@dataclass(frozen=True)
class Share:
    """So many of so many. It has no value and no interval where there is nothing to count."""

    count: int
    of: int
    value: float | None
    interval: Interval | None


@dataclass(frozen=True)
class ToolFigures:
    tool: str
    precision: Share  # of the calls to it, those that were expected
    recall: Share  # of the expected calls to it, those that were made


@dataclass(frozen=True)
class TagFigures:
    tag: str
    selection: Share
    overall: Share


@dataclass(frozen=True)
class FilterFigures:
    recall: Share  # of the tools that were needed, those that it kept
    filtered_out: int  # cases
    model_selection: Share  # among the other cases
    model_overall: Share
    mean_offered: float
    mean_tokens_saved: float  # an estimate
    mean_seconds: float | None


@dataclass(frozen=True)
class Summary:
    """The figures of one column."""

    suite: str
    model: str
    variant: str | None
    cases: int
    scored: int
    selection: Share
    overall: Share
    over_calling: Share
    missed_calls: Share
    outcomes: dict[str, int]
    tools: list[ToolFigures]
    tags: list[TagFigures]
    confusion: list[Confusion]
    flaky: list[str]
    looped: list[str]
    search: dict[str, list[SearchMiss]]  # by failing case
    usage: Spending
    latency: dict[str, float] | None  # seconds a request
    filter: FilterFigures | None
    coverage: Coverage | None

    @property
    def column(self) -> Column:
        return Column(self.suite, self.model, self.variant)


def summarise(report: Report) -> list[Summary]:
    """One summary for each column of the report."""
    summaries = []
    for column, results in by_column(report).items():
        summaries.append(_summary(report, column, list(results.values())))
    return summaries


def count_looped(result: Result) -> int:
    """How many of a result's samples repeated a call."""
    looped = 0
    for sample in result.samples:
        if sample.looped:
            looped += 1
    return looped


def _search_misses(results: list[Result]) -> dict[str, list[SearchMiss]]:
    misses = {}
    for result in results:
        sample = result.typical_sample
        if sample and sample.search:
            misses[result.case] = sample.search
    return misses


def _summary(report: Report, column: Column, results: list[Result]) -> Summary:
    scored = list(filter(is_scored, results))
    cases = dataframes.cases(scored)
    return Summary(
        *column,
        cases=len(results),
        scored=len(scored),
        selection=_share_of(cases["selected"]),
        overall=_share_of(cases["passed"]),
        over_calling=_share_of(cases["outcome"] == Outcome.UNWANTED_CALL.value),
        missed_calls=_share_of(cases["outcome"] == Outcome.MISSED_CALL.value),
        outcomes=_outcomes(results),
        tools=_tools(dataframes.routes(scored)),
        tags=_tags(cases),
        confusion=confusions(map(routes_of, scored)),
        flaky=[result.case for result in results if result.flaky],
        looped=[result.case for result in results if count_looped(result)],
        search=_search_misses(scored),
        usage=total(report, results),
        latency=_latency(results),
        filter=_filter(dataframes.shortlists(scored), cases),
        coverage=find_coverage(report, results),
    )


def _share(hits: float, of: float) -> Share:
    hits, of = int(hits), int(of)
    if not 0 <= hits <= of or of == 0:
        return Share(hits, of, None, None)
    return Share(hits, of, hits / of, share_interval(hits, of))


def _share_of(flags: "pd.Series[bool]") -> Share:
    return _share(flags.sum(), len(flags))


def _outcomes(results: Sequence[Result]) -> dict[str, int]:
    """How many results have each outcome that occurs, in the order of the outcomes."""
    found = Counter(result.outcome for result in results)
    return {outcome.value: found[outcome] for outcome in Outcome if outcome in found}


def _tools(routes: pd.DataFrame) -> list[ToolFigures]:
    counts = pd.DataFrame(
        {
            "right": routes.groupby("expected")["right"].sum(),
            "expected": routes["expected"].value_counts(),
            "got": routes["got"].value_counts(),
        },
        dtype=float,
    )
    figures = []
    for tool, right, expected, got in counts.fillna(0).sort_index().itertuples():
        figures.append(ToolFigures(tool, _share(right, got), _share(right, expected)))
    return figures


def _tags(cases: pd.DataFrame) -> list[TagFigures]:
    figures = []
    for tag, tagged in cases.explode("tag").groupby("tag"):
        selection, overall = _share_of(tagged["selected"]), _share_of(tagged["passed"])
        figures.append(TagFigures(str(tag), selection, overall))
    return figures


def _latency(results: Sequence[Result]) -> dict[str, float] | None:
    seconds = dataframes.latencies(results)
    if seconds.empty:
        return None
    percentiles = {}
    for rank in (50, 90, 95, 99):
        percentiles[f"p{rank}"] = float(seconds.quantile(rank / 100))
    return percentiles


def _filter(shortlists: pd.DataFrame, cases: pd.DataFrame) -> FilterFigures | None:
    if shortlists.empty:
        return None
    reached = cases[cases["outcome"] != Outcome.FILTERED_OUT.value]
    seconds = shortlists["seconds"].dropna()
    return FilterFigures(
        recall=_share(shortlists["kept"].sum(), shortlists["needed"].sum()),
        filtered_out=len(cases) - len(reached),
        model_selection=_share_of(reached["selected"]),
        model_overall=_share_of(reached["passed"]),
        mean_offered=float(shortlists["offered"].mean()),
        mean_tokens_saved=float(shortlists["tokens_saved"].mean()),
        mean_seconds=None if seconds.empty else float(seconds.mean()),
    )
