"""Tells a tool that the search never found from one that was found and not chosen."""

from collections.abc import Sequence

from misroute.core.catalogue import Catalogue
from misroute.core.results import SearchMiss, SearchVerdict, Turn
from misroute.core.tool import TOOL_SEARCH


def search_misses(turns: Sequence[Turn], offered: Catalogue) -> list[SearchMiss]:
    """Returns why each deferred tool that the last turn should have called was not called."""
    if not offered.has_search:
        return []
    called = _called(turns[-1])
    if TOOL_SEARCH in called:  # the application's own search, which has found nothing yet
        return []
    found: set[str] = set()
    has_searched = False
    for turn in turns:
        found.update(turn.found)
        if TOOL_SEARCH in turn.hosted or TOOL_SEARCH in _called(turn):
            has_searched = True
    misses = []
    for expected, _ in turns[-1].routes:
        tool = offered.by_name.get(expected or "")
        if tool is None or not tool.is_deferred or tool.name in called:
            continue
        verdict: SearchVerdict = "not_searched"
        if tool.name in found:
            verdict = "not_chosen"
        elif has_searched:
            verdict = "not_found"
        misses.append(SearchMiss(tool.name, verdict))
    return list(dict.fromkeys(misses))


def _called(turn: Turn) -> set[str]:
    return {call.name for call in turn.calls}
