"""What people write in the `expect` and `forbid` cells: names of tools, and how they are joined."""

import re
import sys
from collections.abc import Container, Iterator

from misroute.core.errors import InputError, Location
from misroute.core.text import shorten
from misroute.importers.drafts import Remarks

_NO_TOOL = re.compile(r"\(?(no[ _-]?(tools?|calls?|tool[ _-]calls?)|none)\)?\.?", re.I)
_NAME = re.compile(r"\w[\w.&+-]*")
_JOINT = re.compile(r"( or |\|| and |[,;\n]|(?<!\S)[&+]|[&+](?!\S)(?<!\+\+))", re.I)
_TIGHT_JOINT = re.compile(r"[&+]")
_TIGHT_BAR = re.compile(r"\S\|\S")
_OR = (" or ", "|")
_MOST_JOINTS = 8  # within one known name
_REMEDY = (
    "Write `no_tool`, a name, `a, b` for both or `a or b`. Arguments go under `args`. "
    "The names of the tools under --tools are read whatever they hold."
)


class NameReader:
    """Reads such cells. A name among the `known` tools is that tool, whatever it looks like."""

    def __init__(self, known: Container[str], alone: Container[str], remarks: Remarks) -> None:
        """`alone` has the texts that fill a cell of the sheet, for where no tool is known."""
        self._known = known
        self._alone = alone
        self._remarks = remarks

    def alternatives(self, cell: str, at: Location) -> list[list[str]]:
        """Returns the tools of each alternative: `a, b or none` is both a and b, or no call."""
        groups: list[list[str]] = [[]]
        has_bar = False
        for part, joint in self._parts(cell):
            if part:
                groups[-1] += self._names(part, at)
            if joint.lower() in _OR:
                groups.append([])
            if joint == "|":
                has_bar = True
        alternatives = [self._tools(names, cell, at) for names in groups]
        if has_bar:
            self._explain_bar(cell, alternatives, at)
        return alternatives

    def names(self, cell: str, at: Location) -> list[str]:
        """Returns the tools that a cell lists, or none for `no_tool` and its other spellings."""
        first, *others = self.alternatives(cell, at)
        if others:
            raise _unreadable(cell, at)
        return first

    def _parts(self, cell: str) -> Iterator[tuple[str, str]]:
        """Yields each part with the joint after it. A joint within a known name is none."""
        pieces = [*_JOINT.split(cell), ""]
        start = 0
        while start < len(pieces):
            end = start + 1
            for later in range(end + 2, min(len(pieces), end + 2 * _MOST_JOINTS + 1), 2):
                if "".join(pieces[start:later]).strip() in self._known:
                    end = later
            yield "".join(pieces[start:end]).strip(), pieces[end]
            start = end + 1

    def _names(self, part: str, at: Location) -> list[str]:
        """Reads `a&b` and `a+b`, which may be one name or two."""
        pieces = _TIGHT_JOINT.split(part)
        if part in self._known or len(pieces) == 1:
            return [part]
        if self._are_known(pieces):
            return pieces
        shown = shorten(part, 60)
        if all(pieces) and ("&" not in part or all(piece in self._alone for piece in pieces)):
            self._remarks.add(f"Read `{shown}` as several tools (for one, give --tools)", at)
            return pieces
        self._remarks.add(f"Read `{shown}` as one tool's name (for two, write `a, b`)", at)
        return [part]

    def _tools(self, names: list[str], cell: str, at: Location) -> list[str]:
        """Returns the tools among one alternative's names. `no_tool` can't stand beside one."""
        tools = []
        for name in names:
            if name not in self._known:
                if _means_no_tool(name):
                    continue
                if not _NAME.fullmatch(name):
                    raise _unreadable(cell, at)
            tools.append(sys.intern(name))  # rows share them
        if not names or 0 < len(tools) < len(names):
            raise _unreadable(cell, at)
        return tools

    def _are_known(self, names: list[str]) -> bool:
        return all(name in self._known for name in names)

    def _explain_bar(self, cell: str, alternatives: list[list[str]], at: Location) -> None:
        """Says that `|` was read as `or`, or refuses it where it may be a part of a name."""
        if _TIGHT_BAR.search(cell) and not all(map(self._are_known, alternatives)):
            problem = f"`{shorten(cell, 60)}` may be one tool's name, or several tools"
            remedy = "Write `a or b` for either and `a, b` for both. For a name, give --tools."
            raise InputError(problem, remedy, at)
        self._remarks.add("Read `|` as `or`, so any one passes (for both, write `a, b`)", at)


def _means_no_tool(name: str) -> bool:
    return _NO_TOOL.fullmatch(" ".join(name.split())) is not None


def _unreadable(cell: str, at: Location) -> InputError:
    return InputError(f"`{shorten(cell, 60)}` does not name tools", _REMEDY, at)
