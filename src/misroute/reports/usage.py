"""The requests behind results: their tokens, and what they cost."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from misroute.core.outcomes import Outcome
from misroute.core.results import Report, Result, Sample, Turn
from misroute.providers.prices import cost


@dataclass
class Totals:
    requests: int = 0
    input: int | None = None  # includes the cached tokens; None if no request has a count
    cached_input: int | None = None
    output: int | None = None
    cost: float | None = None  # of the requests that have a price
    unpriced: int = 0  # requests without a price, or without a count of tokens


def requests_of(sample: Sample) -> list[Turn]:
    """The step at which a filter withheld a tool sent nothing."""
    return sample.steps[:-1] if sample.outcome is Outcome.FILTERED_OUT else sample.steps


def is_count(*numbers: int) -> bool:
    """Whether these can have been counted. Any others are treated as unknown."""
    return min(numbers) >= 0 and max(numbers) < 2**53


def latest_recording(*reports: Report) -> str | None:
    results = (result for report in reports for result in report.results)
    times = (step.recorded_at for r in results for sample in r.samples for step in sample.steps)
    return _valid(max(filter(None, times), default=None))


def total(report: Report, results: Iterable[Result], priced_at: str | None = None) -> Totals:
    """Over every sample. Published prices are those of `priced_at`, or else of each recording."""
    requests = Counter(
        (result.configuration, step.usage, priced_at or _valid(step.recorded_at))
        for result in results
        for sample in result.samples
        for step in requests_of(sample)
    )
    totals = Totals(requests.total())
    for (key, usage, time), times in requests.items():
        usage = usage if usage and is_count(usage.input, usage.cached_input, usage.output) else None
        configuration = report.configurations.get(key)
        price = cost(configuration.model, usage, time) if configuration and usage else None
        if usage:
            totals.input = (totals.input or 0) + usage.input * times
            totals.cached_input = (totals.cached_input or 0) + usage.cached_input * times
            totals.output = (totals.output or 0) + usage.output * times
        if price is None:
            totals.unpriced += times
        else:
            totals.cost = (totals.cost or 0) + price * times
    return totals


def _valid(time: str | None) -> str | None:
    try:
        return time if time and datetime.fromisoformat(time).tzinfo else None
    except ValueError:
        return None
