"""Which tool was called in the place of which."""

from collections import Counter
from collections.abc import Iterable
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
    """Of one sample only, so that a case which was asked more often weighs no more."""
    sample = result.typical_sample
    return [route for step in sample.steps for route in step.routes] if sample else []


def confusions(routes_by_case: Iterable[Iterable[Route]]) -> list[Confusion]:
    """The commonest first."""
    cases = Counter(route for routes in routes_by_case for route in set(routes))
    cells = [Confusion(*route, number) for route, number in cases.items()]
    return sorted(cells, key=lambda cell: (-cell.cases, cell.expected or "", cell.got or ""))
