"""The cases that failed under every wording that was tried on them, and what may be wrong."""

from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum

from misroute.core.catalogue import Catalogue
from misroute.core.results import Route
from misroute.experiments.tune.confusions import wrong_routes
from misroute.experiments.tune.router import Router, Wording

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


def find_unfixed(router: Router, wording: Wording, tools: Catalogue) -> list[Unfixed]:
    """Groups the cases that never passed by their route under `wording`, the largest group first.

    A case is left out unless it was asked under a new description of a tool on that route.
    """
    cases: dict[Route, dict[str, None]] = defaultdict(dict)
    for trial, result in router.known(wording).items():
        routes = wrong_routes(result)
        if trial in router.ever_passed or not routes:
            continue
        if router.tried[trial].intersection(routes[0]):
            cases[routes[0]][result.case] = None
    found = []
    for (expected, got), ids in cases.items():
        suspicion = Suspicion.MISLABELLED
        is_mutual = min(len(ids), len(cases.get((got, expected), ()))) >= _MERGE_FROM
        if is_mutual and {expected, got} <= tools.by_name.keys():
            suspicion = Suspicion.MERGE
        found.append(Unfixed(expected, got, list(ids), suspicion))
    return sorted(found, key=lambda each: -len(each.cases))
