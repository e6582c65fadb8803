"""A guess at the edit that broke a case, from the tools that the case expected and called."""

from collections.abc import Iterable
from typing import NamedTuple

from misroute.core.answers import Outcome
from misroute.core.edits import Edit
from misroute.core.results import Result
from misroute.diffing.pairing import Pair

_SETTINGS = ("system", "frame", "params", "filter", "base_url", "namespace", "agent", "order")


class Suspect(NamedTuple):
    edit: Edit
    why: str  # what ties it to the case


def nearest_edits(pair: Pair, edits: list[Edit]) -> list[Suspect]:
    """Returns those of the pair's edits that touch its case, the likeliest cause first."""
    expected = {*pair.base.expected_tools, *pair.head.expected_tools}
    before, now = called_tools(pair.base), called_tools(pair.head)
    newly_called = now - before - expected
    outcome = pair.head.outcome
    by_tool = _tool_edits(edits, outcome)

    groups = {
        "the expected tool is gone": _of_tools(_of_kinds(edits, "removed"), expected),
        "another model answered": _of_kinds(edits, "model"),
    }
    if outcome is Outcome.FILTERED_OUT:
        groups["the filter withheld a tool"] = _of_kinds(edits, "filter")
    if outcome is Outcome.UNCONFIRMED:
        groups["its call was not held"] = _of_tools(_of_kinds(edits, "annotations"), now)
    groups["called now"] = _of_tools(by_tool, newly_called)
    groups["expected"] = _of_tools(by_tool, expected)
    groups["called before"] = _of_tools(by_tool, before)
    groups["it touches every case"] = _of_kinds(edits, *_SETTINGS)

    suspects: dict[int, Suspect] = {}
    for why, found in groups.items():
        for edit in found:
            suspects.setdefault(id(edit), Suspect(edit, why))
    if not suspects and len(edits) == 1:
        return [Suspect(edits[0], "the only edit")]
    return list(suspects.values())


def called_tools(result: Result) -> set[str]:
    """Returns the name of every tool that any of the result's samples called."""
    names = set()
    for sample in result.samples:
        for turn in sample.steps:
            for call in turn.calls:
                names.add(call.name)
    return names


def _tool_edits(edits: list[Edit], outcome: Outcome) -> list[Edit]:
    """Returns the edits of tools that a model sees. Parameters lead if the tool was right."""
    if outcome.selected:
        return _of_kinds(edits, "parameters", "description", "renamed", "added", "removed")
    return _of_kinds(edits, "added", "removed", "renamed", "description", "parameters")


def _of_kinds(edits: list[Edit], *kinds: str) -> list[Edit]:
    """Returns the edits of these kinds, in the order of the kinds."""
    found = [edit for edit in edits if edit.kind in kinds]
    return sorted(found, key=lambda edit: kinds.index(edit.kind))


def _of_tools(edits: Iterable[Edit], tools: set[str]) -> list[Edit]:
    return [edit for edit in edits if edit.tool in tools]
