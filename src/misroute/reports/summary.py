"""The figures of `misroute report`. These classes are its JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from statistics import fmean
from typing import NamedTuple

from misroute.core.answers import BATCH, NO_TOOL, Outcome
from misroute.core.jsontext import JsonObject
from misroute.core.results import Report, Result, Route, SearchMiss, Shortlist
from misroute.reports.columns import Column, by_column, is_scored
from misroute.reports.coverage import Coverage, find_coverage
from misroute.reports.drafts import draft_fields
from misroute.reports.statistics import Interval, percentile, share_interval
from misroute.reports.usage import Spending, is_count, requests_of, total

_FORMAT = 1


@dataclass(frozen=True)
class Share:
    """So many of so many. It has no value and no interval where there is nothing to count."""

    count: int
    of: int
    value: float | None
    interval: Interval | None


class Confusion(NamedTuple):
    """A cell of the confusion matrix. Its two names are those of a Route."""

    expected: str | None
    got: str | None
    cases: int

    @property
    def is_mistake(self) -> bool:
        return self.expected != self.got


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


def report_document(label: str, report: Report, summaries: list[Summary]) -> JsonObject:
    """The JSON of `misroute report`."""
    entries = []
    for summary in summaries:
        entry = asdict(summary)
        entry["confusion"] = [cell._asdict() for cell in summary.confusion]
        entries.append(entry)
    return {
        "format": _FORMAT,
        "report": label,
        "complete": report.complete,
        "summaries": entries,
        **draft_fields(report),
    }


def routes_of(result: Result) -> list[Route]:
    """The routes of one typical sample, so that a case that was asked more often weighs no more."""
    sample = result.typical_sample
    if sample is None:
        return []
    routes = []
    for turn in sample.steps:
        routes += turn.routes
    return routes


def confusions(routes_by_case: Iterable[Iterable[Route]]) -> list[Confusion]:
    """Counts the cases that took each route, with the commonest first."""
    distinct = chain.from_iterable(map(set, routes_by_case))
    cells = []
    for (expected, got), cases in Counter(distinct).items():
        cells.append(Confusion(expected, got, cases))
    return sorted(cells, key=lambda cell: (-cell.cases, cell.expected or "", cell.got or ""))


def count_looped(result: Result) -> int:
    """How many of a result's samples repeated a call."""
    looped = 0
    for sample in result.samples:
        if sample.looped:
            looped += 1
    return looped


def _summary(report: Report, column: Column, results: list[Result]) -> Summary:
    scored = list(filter(is_scored, results))
    routes = list(map(routes_of, scored))
    return Summary(
        *column,
        cases=len(results),
        scored=len(scored),
        selection=_selection(scored),
        overall=_overall(scored),
        over_calling=_share(sum(map(_has_call_too_many, scored)), len(scored)),
        missed_calls=_share(sum(map(_lacks_a_call, scored)), len(scored)),
        outcomes=_outcomes(results),
        tools=_tools(chain.from_iterable(routes)),
        tags=_tags(scored),
        confusion=confusions(routes),
        flaky=[result.case for result in results if result.flaky],
        looped=[result.case for result in results if count_looped(result)],
        search=_search_misses(scored),
        usage=total(report, results),
        latency=_latency(results),
        filter=_filter(scored),
        coverage=find_coverage(report, results),
    )


def _has_call_too_many(result: Result) -> bool:
    """Also where a worse outcome hides it, as when the call is forbidden or its tool unknown."""
    if result.passed:
        return False
    for expected, got in routes_of(result):
        if expected in (None, NO_TOOL) and got not in (None, NO_TOOL):
            return True
    return result.outcome is Outcome.UNWANTED_CALL  # an old report has no routes


def _lacks_a_call(result: Result) -> bool:
    """Whether no call took an expected one's place, as in an empty or truncated answer too."""
    if result.passed:
        return False
    for expected, got in routes_of(result):
        if expected not in (None, NO_TOOL) and got in (None, NO_TOOL):
            return True
    return result.outcome is Outcome.MISSED_CALL


def _share(hits: int, of: int) -> Share:
    if not 0 <= hits <= of or of == 0:
        return Share(hits, of, None, None)
    return Share(hits, of, hits / of, share_interval(hits, of))


def _selection(scored: list[Result]) -> Share:
    return _share(sum(bool(result.selected) for result in scored), len(scored))


def _overall(scored: list[Result]) -> Share:
    return _share(sum(bool(result.passed) for result in scored), len(scored))


def _outcomes(results: Sequence[Result]) -> dict[str, int]:
    """How many results have each outcome that occurs, in the order of the outcomes."""
    found = Counter(result.outcome for result in results)
    return {outcome.value: found[outcome] for outcome in Outcome if outcome in found}


def _tools(routes: Iterable[Route]) -> list[ToolFigures]:
    times_expected: Counter[str] = Counter()
    times_called: Counter[str] = Counter()
    times_right: Counter[str | None] = Counter()
    for expected, got in routes:
        if expected is not None:
            times_expected[expected] += 1
        if got is not None:
            times_called[got] += 1
        if expected == got:
            times_right[got] += 1
    figures = []
    for tool in sorted(times_expected | times_called):
        precision = _share(times_right[tool], times_called[tool])
        recall = _share(times_right[tool], times_expected[tool])
        figures.append(ToolFigures(tool, precision, recall))
    return figures


def _tags(scored: list[Result]) -> list[TagFigures]:
    by_tag = defaultdict(list)
    for result in scored:
        for tag in result.tags:
            by_tag[tag].append(result)
    figures = []
    for tag, tagged in sorted(by_tag.items()):
        figures.append(TagFigures(tag, _selection(tagged), _overall(tagged)))
    return figures


def _search_misses(results: list[Result]) -> dict[str, list[SearchMiss]]:
    misses = {}
    for result in results:
        sample = result.typical_sample
        if sample and sample.search:
            misses[result.case] = sample.search
    return misses


def _latency(results: list[Result]) -> dict[str, float] | None:
    seconds = []
    for result in results:
        for sample in result.samples:
            for turn in requests_of(sample):
                in_batch = turn.usage is not None and turn.usage.tier == BATCH
                if turn.latency is not None and not in_batch:
                    seconds.append(turn.latency)
    if not seconds:
        return None
    return {f"p{rank}": percentile(seconds, rank) for rank in (50, 90, 95, 99)}


def _filter(scored: list[Result]) -> FilterFigures | None:
    shortlists = _shortlists(scored)
    if not shortlists:
        return None
    reached = [result for result in scored if result.outcome is not Outcome.FILTERED_OUT]
    kept = sum(each.kept for each in shortlists)
    needed = sum(each.needed for each in shortlists)
    seconds = [each.seconds for each in shortlists if each.seconds is not None]
    return FilterFigures(
        recall=_share(kept, needed),
        filtered_out=len(scored) - len(reached),
        model_selection=_selection(reached),
        model_overall=_overall(reached),
        mean_offered=fmean(each.offered for each in shortlists),
        mean_tokens_saved=fmean(each.tokens_saved for each in shortlists),
        mean_seconds=sum(seconds) / len(seconds) if seconds else None,
    )


def _shortlists(scored: list[Result]) -> list[Shortlist]:
    """What the filter did in each result's typical sample."""
    found = []
    for result in scored:
        sample = result.typical_sample
        if sample is None:
            continue
        for turn in sample.steps:
            each = turn.shortlist
            if each and is_count(each.offered, each.needed, each.kept, each.tokens_saved):
                found.append(each)
    return found
