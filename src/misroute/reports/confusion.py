"""Which tool was called in the place of which."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from misroute.core.results import Result, Route


class Confusion(NamedTuple):
    """A cell of the confusion matrix. Its two names are those of a Route."""

    expected: str | None
    got: str | None
    cases: int

    @property
    def is_mistake(self) -> bool:
        return self.expected != self.got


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
