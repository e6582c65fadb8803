"""The cases that failed under every wording, and what may be wrong with them."""

from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum

from misroute.core.catalogue import Catalogue
from misroute.core.results import Route
from misroute.experiments.tune.confusions import wrong_routes
from misroute.experiments.tune.router import Results

_MERGE_FROM = 2  # cases in each direction


class Suspicion(StrEnum):
    MISLABELLED = "mislabelled"
    MERGE = "merge"  # the two tools are taken for each other


@dataclass(frozen=True)
class Unfixed:
    expected: str | None
    got: str | None
    cases: list[str]
    suspicion: Suspicion


def find_unfixed(failing: Results, tools: Catalogue) -> list[Unfixed]:
    """Groups the cases by the route that they took, the largest group first."""
    cases: dict[Route, dict[str, None]] = defaultdict(dict)
    for result in failing.values():
        for route in wrong_routes(result)[:1]:
            cases[route][result.case] = None
    found = []
    for (expected, got), ids in cases.items():
        suspicion = Suspicion.MISLABELLED
        is_mutual = min(len(ids), len(cases.get((got, expected), ()))) >= _MERGE_FROM
        if is_mutual and {expected, got} <= tools.by_name.keys():
            suspicion = Suspicion.MERGE
        found.append(Unfixed(expected, got, list(ids), suspicion))
    return sorted(found, key=lambda each: -len(each.cases))
