"""The requests behind results: their tokens, and what they cost."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from misroute.client.prices import cost, dollars
from misroute.core.answers import Outcome, Usage
from misroute.core.configuration import Configuration
from misroute.core.results import Report, Result, Sample, SideAnswer, Turn
from misroute.core.text import count


@dataclass
class Spending:
    """A sum of requests. Its fields are the `usage` of the commands' JSON."""

    requests: int = 0
    input: int | None = None  # includes the cached tokens; None if no request has a count
    cached_input: int | None = None
    output: int | None = None
    cost: float | None = None  # of the requests that have a price
    unpriced: int = 0  # requests without a price, or without a count of tokens

    def add(
        self,
        configuration: Configuration | None,
        usage: Usage | None,
        times: int = 1,
        priced_at: str | None = None,
    ) -> None:
        self.requests += times
        price = None
        if usage and is_count(usage.input, usage.cached_input, usage.output):
            self.input = (self.input or 0) + usage.input * times
            self.cached_input = (self.cached_input or 0) + usage.cached_input * times
            self.output = (self.output or 0) + usage.output * times
            if configuration:
                price = cost(configuration.model, usage, priced_at)
        if price is None:
            self.unpriced += times
        else:
            self.cost = (self.cost or 0) + price * times

    @property
    def amounts(self) -> str:
        """The tokens and the cost, in words."""
        if self.cost is None:
            price = "cost unknown"
        elif self.unpriced:
            price = f"{dollars(self.cost)} and {count(self.unpriced, 'request')} of unknown cost"
        else:
            price = dollars(self.cost)
        return f"{self.input or 0:,} tokens in, {self.output or 0:,} out, {price}"


def requests_of(sample: Sample) -> list[Turn]:
    """The turns that sent a request. The one at which a filter withheld a tool sent none."""
    if sample.outcome is Outcome.FILTERED_OUT:
        return sample.steps[:-1]
    return [turn for turn in sample.steps if turn.asked]


def is_count(*numbers: int) -> bool:
    """Whether these can have been counted. Any others are treated as unknown."""
    return min(numbers) >= 0 and max(numbers) < 2**53


def latest_recording(*reports: Report) -> str | None:
    """The time of the newest answer in the reports, if they hold times."""
    latest = ""
    for report in reports:
        for _, turn in _requests(report.results):
            latest = max(latest, turn.recorded_at or "")
        for _, answer in _side_requests(report.results):
            latest = max(latest, answer.recorded_at or "")
    return _valid(latest)


def total(report: Report, results: Sequence[Result], priced_at: str | None = None) -> Spending:
    """Sums every sample. Published prices are those of `priced_at`, or else of each recording."""
    alike: Counter[tuple[str, str | None, Usage | None, str | None]] = Counter()
    for result, turn in _requests(results):
        time = priced_at or _valid(turn.recorded_at)
        alike[result.configuration, turn.agent, turn.usage, time] += 1
    spending = Spending()
    for (key, agent, usage, time), times in alike.items():
        configuration = report.configurations.get(key)
        if configuration and agent:
            configuration = configuration.agents.get(agent)
        spending.add(configuration, usage, times, time)
    for result, answer in _side_requests(results):
        request = _request_of(answer, report.configurations.get(result.configuration))
        spending.add(request, answer.usage, priced_at=priced_at or _valid(answer.recorded_at))
    return spending


def _side_requests(results: Iterable[Result]) -> Iterator[tuple[Result, SideAnswer]]:
    """Yields the side answers that a model gave, which the list of models is not."""
    for result in results:
        for sample in result.samples:
            for answer in sample.side:
                if answer.model and not answer.fixed:
                    yield result, answer


def _request_of(answer: SideAnswer, configuration: Configuration | None) -> Configuration | None:
    """Returns a request to the answer's model, which knows its endpoint and its price."""
    if configuration is None:
        return None
    for request in [*configuration.side_requests, configuration]:
        if request.model.get("model") == answer.model:
            return request
    return None


def _requests(results: Iterable[Result]) -> Iterator[tuple[Result, Turn]]:
    for result in results:
        for sample in result.samples:
            for turn in requests_of(sample):
                yield result, turn


def _valid(time: str | None) -> str | None:
    try:
        if time and datetime.fromisoformat(time).tzinfo:
            return time
    except ValueError:
        pass
    return None
