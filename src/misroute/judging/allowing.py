"""A suite's `allow`: names and globs of the tools that every case may call on its way.

A step holds those that apply to it. An entry such as `get_* & *_docs` stands for the tools that
fit both globs.
"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from misroute.core.steps import Step, tools_of

_AND = " & "
_WILDCARD = re.compile(r"[][*?]")


def entries_for(step: Step, allow: Sequence[str], run: Sequence[str]) -> tuple[str, ...]:
    """Returns the entries that apply to a step. If `no_tool` is right, a tool must be in `run`."""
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


def suite_allows(step: Step, tool: str) -> bool:
    """Whether the suite's `allow` excuses a call. It never does for a tool that is expected."""
    for entry in step.suite_allow:
        if all(fnmatchcase(tool, glob) for glob in entry.split(_AND)):
            return tool not in tools_of(step.expected)
    return False


def covers(wider: str, entry: str) -> bool:
    """Whether every tool that fits an entry fits the wider one too. In doubt, it says no."""
    for wide in wider.split(_AND):
        if not any(_glob_covers(wide, glob) for glob in entry.split(_AND)):
            return False
    return True


def _glob_covers(wider: str, glob: str) -> bool:
    if _WILDCARD.search(glob) and set(_WILDCARD.findall(wider + glob)) != {"*"}:
        return wider in (glob, "*")
    return fnmatchcase(glob, wider)


def _may_overlap(one: str, other: str) -> bool:
    """Whether both have wildcards, and neither their starts nor their ends rule each other out."""
    ours, theirs = _WILDCARD.split(one), _WILDCARD.split(other)
    if len(ours) == 1 or len(theirs) == 1:
        return False
    starts_agree = ours[0].startswith(theirs[0]) or theirs[0].startswith(ours[0])
    return starts_agree and (ours[-1].endswith(theirs[-1]) or theirs[-1].endswith(ours[-1]))
