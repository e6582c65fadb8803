"""Tells a renamed tool among the edits, where it shows as one removed and one added."""

from misroute.core.edits import Edit
from misroute.reports.pairing import Pair


def find_renames(edits: list[Edit], pair: Pair) -> dict[str, str]:
    """The old name, by the new: where nothing else differs, or the case's expectation followed."""
    added = {edit.tool: edit.after for edit in edits if edit.tool and edit.kind == "added"}
    removed = {edit.tool: edit.before for edit in edits if edit.tool and edit.kind == "removed"}
    renames = {}
    newly = [name for name in pair.head.expected_tools if name in added]
    formerly = [name for name in pair.base.expected_tools if name in removed]
    if len(newly) == len(formerly):
        renames = dict(zip(newly, formerly, strict=True))
    for new, definition in added.items():
        for old in removed.keys() - renames.values():
            if new not in renames and definition | {"name": old} == removed[old]:
                renames[new] = old
    return renames
