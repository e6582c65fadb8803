"""Results as pandas frames: one row for each case, route, request or run of the filter."""

from collections.abc import Sequence

import pandas as pd

from misroute.core.results import Result
from misroute.reports.confusion import routes_of
from misroute.reports.usage import is_count, requests_of


def cases(scored: Sequence[Result]) -> pd.DataFrame:
    rows = [(each.outcome.value, each.selected, each.passed, each.tags) for each in scored]
    return pd.DataFrame(rows, columns=["outcome", "selected", "passed", "tag"])


def routes(scored: Sequence[Result]) -> pd.DataFrame:
    rows = [(*route, route[0] == route[1]) for each in scored for route in routes_of(each)]
    return pd.DataFrame(rows, columns=["expected", "got", "right"])


def latencies(results: Sequence[Result]) -> "pd.Series[float]":
    steps = (step for each in results for sample in each.samples for step in requests_of(sample))
    return pd.Series([step.latency for step in steps], dtype=float).dropna()


def shortlists(scored: Sequence[Result]) -> pd.DataFrame:
    samples = filter(None, (each.typical_sample for each in scored))
    found = filter(None, (step.shortlist for sample in samples for step in sample.steps))
    rows = [(s.offered, s.needed, s.kept, s.tokens_saved, s.seconds) for s in found]
    rows = [row for row in rows if is_count(*row[:4])]
    columns = ["offered", "needed", "kept", "tokens_saved", "seconds"]
    return pd.DataFrame(rows, columns=columns, dtype=float)
