"""Finds the renamed tools, also one that was edited too, and so shows as removed and added."""

from misroute.core.edits import Edit
from misroute.reports.pairing import Pair


def find_renames(edits: list[Edit], pair: Pair) -> dict[str, str]:
    """Returns each renamed tool's old name by its new one.

    A tool was renamed if the case's expectation followed it, or if nothing but its name differs.
    """
    added = {edit.tool for edit in edits if edit.kind == "added"}
    removed = {edit.tool for edit in edits if edit.kind == "removed"}
    renames = dict(pair.renames)
    newly_expected = [name for name in pair.head.expected_tools if name in added]
    formerly_expected = [name for name in pair.base.expected_tools if name in removed]
    if len(newly_expected) == len(formerly_expected):
        renames.update(zip(newly_expected, formerly_expected, strict=True))
    return renames
