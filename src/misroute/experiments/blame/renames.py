"""Finds the renamed tools, also one that was edited too, and so shows as removed and added."""

from misroute.core.edits import Edit
from misroute.diffing.pairing import Pair


def find_renames(edits: list[Edit], pair: Pair) -> dict[str, str]:
    """Returns each renamed tool's old name by its new one.

    A tool was renamed if the case's expectation followed it, or if nothing but its name differs.
    """
    newly_expected = _among_edits(pair.head.expected_tools, edits, "added")
    formerly_expected = _among_edits(pair.base.expected_tools, edits, "removed")
    renames = dict(pair.renames)
    if len(newly_expected) == len(formerly_expected):
        renames.update(zip(newly_expected, formerly_expected, strict=True))
    return renames


def _among_edits(tools: list[str], edits: list[Edit], kind: str) -> list[str]:
    """Returns those of the tools that have an edit of this kind."""
    edited = set()
    for edit in edits:
        if edit.kind == kind:
            edited.add(edit.tool)
    return [name for name in tools if name in edited]
