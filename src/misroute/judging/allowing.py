"""Which tools the entries of `allow` stand for, in a case and in a suite.

An entry is a name, a glob, or `annotations` for the tools that only read. One such as
`get_* & *_docs` stands for the tools that fit both parts.
"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from misroute.core.steps import CallPattern, Step, tools_of
from misroute.core.tool import Tool

READ_ONLY = "annotations"
_AND = " & "
_WILDCARD = re.compile(r"[][*?]")


def is_glob(entry: str) -> bool:
    """Whether an entry can stand for several tools."""
    return entry == READ_ONLY or _AND in entry or bool(_WILDCARD.search(entry))


def needs_annotations(entry: str) -> bool:
    return READ_ONLY in entry.split(_AND)


def fits(entry: str, tool: Tool, other_name: str | None = None) -> bool:
    """Whether an entry stands for a tool. A glob may know a renamed tool by its `other_name`."""
    for part in entry.split(_AND):
        if part == tool.name:
            continue
        if part == READ_ONLY:
            if tool.annotations.get("readOnlyHint") is not True:
                return False
            continue
        names = [tool.name, tool.full_name]
        if other_name and is_glob(entry):
            names.append(other_name)
        if not any(fnmatchcase(name, part) for name in names):
            return False
    return True


def allowing(step: Step, tool: Tool, other_name: str | None = None) -> list[CallPattern]:
    """Returns the step's entries for a tool, the most particular first.

    A tool that the step expects is allowed only where the case itself names it.
    """
    named, others = [], []
    for entry in step.allowed:
        if entry.names(tool.name):
            named.append(entry)
        elif fits(entry.tool, tool, other_name) and tool.name not in tools_of(step.expected):
            others.append(entry)
    return named + others


def entries_for(step: Step, allow: Sequence[str], run: Sequence[str]) -> tuple[str, ...]:
    """Returns the suite's entries for a step. If `no_tool` is right, a tool must be in `run`."""
    if all(alternative.calls for alternative in step.alternatives):
        return tuple(sorted(set(allow)))
    entries = set()
    for allowed in allow:
        for running in run:
            if covers(running, allowed):
                entries.add(allowed)
            elif covers(allowed, running):
                entries.add(running)
            elif _may_overlap(allowed, running):
                entries.add(allowed + _AND + running)
    return tuple(sorted(entries))


def covers(wider: str, entry: str) -> bool:
    """Whether every tool that fits an entry fits the wider one too. In doubt, it says no."""
    for wide in wider.split(_AND):
        if not any(_glob_covers(wide, glob) for glob in entry.split(_AND)):
            return False
    return True


def _glob_covers(wider: str, glob: str) -> bool:
    has_rare_wildcard = set(_WILDCARD.findall(wider + glob)) != {"*"}
    if glob == READ_ONLY or (is_glob(glob) and has_rare_wildcard):
        return wider in (glob, "*")
    return fnmatchcase(glob, wider)


def _may_overlap(one: str, other: str) -> bool:
    """Whether some tools may fit both, though neither covers the other."""
    if READ_ONLY in (one, other):
        return True
    ours, theirs = _WILDCARD.split(one), _WILDCARD.split(other)
    if len(ours) == 1 or len(theirs) == 1:
        return False
    starts_agree = ours[0].startswith(theirs[0]) or theirs[0].startswith(ours[0])
    return starts_agree and (ours[-1].endswith(theirs[-1]) or theirs[-1].endswith(ours[-1]))
