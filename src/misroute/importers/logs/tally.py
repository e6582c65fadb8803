"""Counts what happened to a log's records, in memory that doesn't grow with the log."""

from collections import defaultdict

from misroute.core.errors import Location

_MOST_LINES = 10


class LineNumbers:
    """How many records there are, and the first few lines that they stand on."""

    __slots__ = ("_first", "_has_more", "count")

    def __init__(self) -> None:
        self.count = 0
        self._first: list[int] = []
        self._has_more = False

    def add(self, at: Location) -> None:
        self.count += 1
        line = at.line or 1
        if line in self._first:
            return
        if len(self._first) < _MOST_LINES:
            self._first.append(line)
        else:
            self._has_more = True

    def __str__(self) -> str:
        if len(self._first) == 1:
            return f"line {self._first[0]}"
        text = "lines " + ", ".join(map(str, self._first))
        if self._has_more:
            text += " and others"
        return text


class Tally(defaultdict[str, LineNumbers]):
    """The records of which each remark is true."""

    def __init__(self) -> None:
        super().__init__(LineNumbers)

    def notes(self) -> list[str]:
        return [f"{lines.count:>9,}  {remark}: {lines}." for remark, lines in self.items()]
