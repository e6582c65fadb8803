"""Tells a renamed tool among the edits, where it shows as one removed and one added."""

from misroute.core.edits import Edit
from misroute.core.jsontext import JsonObject
from misroute.reports.pairing import Pair


def find_renames(edits: list[Edit], pair: Pair) -> dict[str, str]:
    """Returns each renamed tool's old name by its new one.

    A tool was renamed if the case's expectation followed it, or if nothing but its name differs.
    """
    added: dict[str, JsonObject] = {}
    removed: dict[str, JsonObject] = {}
    for edit in edits:
        if edit.tool and edit.kind == "added":
            added[edit.tool] = edit.after
        elif edit.tool and edit.kind == "removed":
            removed[edit.tool] = edit.before

    renames = {}
    newly_expected = [name for name in pair.head.expected_tools if name in added]
    formerly_expected = [name for name in pair.base.expected_tools if name in removed]
    if len(newly_expected) == len(formerly_expected):
        renames = dict(zip(newly_expected, formerly_expected, strict=True))

    for new, definition in added.items():
        if new in renames:
            continue
        for old in removed:
            if definition | {"name": old} == removed[old] and old not in renames.values():
                renames[new] = old
                break
    return renames
