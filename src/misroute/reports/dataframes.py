"""Results as pandas frames: one row for each case, route, request or run of the filter."""

from collections.abc import Sequence

import pandas as pd

from misroute.core.results import Result
from misroute.reports.confusion import routes_of
from misroute.reports.usage import is_count, requests_of

_FIELDS = ("suite", "case", "model", "variant", "outcome", "passed", "selected", "flaky")
_DETAILS = ("critical", "tags", "prompt", "expected", "expected_tools", "location")


def results(listed: Sequence[Result]) -> pd.DataFrame:
    """One row for each result, with the names of the tools that its typical sample called."""
    columns = {}
    for name in _FIELDS + _DETAILS:
        columns[name] = [getattr(result, name) for result in listed]
    columns["outcome"] = [result.outcome.value for result in listed]
    columns["called_tools"] = [_called_tools(result) for result in listed]
    return pd.DataFrame(columns).astype({"passed": "boolean", "selected": "boolean"})


def _called_tools(result: Result) -> list[str]:
    names = []
    if result.typical_sample:
        for turn in result.typical_sample.steps:
            names += [call.name for call in turn.calls]
    return names


def cases(scored: Sequence[Result]) -> pd.DataFrame:
    rows = []
    for result in scored:
        rows.append((result.outcome.value, result.selected, result.passed, result.tags))
    return pd.DataFrame(rows, columns=["outcome", "selected", "passed", "tag"])


def routes(scored: Sequence[Result]) -> pd.DataFrame:
    rows = []
    for result in scored:
        for expected, got in routes_of(result):
            rows.append((expected, got, expected == got))
    return pd.DataFrame(rows, columns=["expected", "got", "right"])


def latencies(results: Sequence[Result]) -> "pd.Series[float]":
    seconds = []
    for result in results:
        for sample in result.samples:
            for turn in requests_of(sample):
                seconds.append(turn.latency)
    return pd.Series(seconds, dtype=float).dropna()


def shortlists(scored: Sequence[Result]) -> pd.DataFrame:
    rows = []
    for result in scored:
        sample = result.typical_sample
        if sample is None:
            continue
        for turn in sample.steps:
            shortlist = turn.shortlist
            if shortlist is None:
                continue
            counts = (shortlist.offered, shortlist.needed, shortlist.kept, shortlist.tokens_saved)
            if is_count(*counts):
                rows.append((*counts, shortlist.seconds))
    columns = ["offered", "needed", "kept", "tokens_saved", "seconds"]
    return pd.DataFrame(rows, columns=columns, dtype=float)
