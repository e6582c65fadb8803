"""A view as text for a terminal, at most 100 columns wide."""

from collections.abc import Iterator, Sequence

from tabulate import tabulate

from misroute.core.text import MARKS, printable
from misroute.reports.views.columns import width, wrap
from misroute.reports.views.model import (
    Entries,
    Entry,
    Lines,
    Listing,
    Span,
    Table,
    Text,
    View,
    left_out,
    spans,
)

WIDTH = 100
_MOST_ITEMS = 200
_INDENT = "  "
_COLOURS = {"bad": 31, "removed": 31, "good": 32, "added": 32, "unsure": 33}


def render(view: View, *, colour: bool = False) -> str:
    writer = _Writer(colour)
    parts = [writer.lines(view.title)]
    for section in view.sections:
        indent = _INDENT if section.title else ""
        blocks = [list(writer.block(block, indent)) for block in section.listings]
        if blocks and section.title:
            subject = f": {section.subject}" if section.subject else ""
            blocks[0][:0] = writer.lines(section.title + subject)
        parts += blocks
    return "\n\n".join("\n".join(line.rstrip() for line in part) for part in parts)


class _Writer:
    def __init__(self, colour: bool) -> None:
        self._colour = colour

    def block(self, block: Listing, indent: str) -> Iterator[str]:
        if isinstance(block, Lines):
            for item in block.items[:_MOST_ITEMS]:
                yield from self.lines(item, indent + "- " * block.bullets)
        elif isinstance(block, Entries):
            for number, entry in enumerate(block.items[:_MOST_ITEMS]):
                yield from [""] * (number > 0)
                yield from self._entry(entry, indent)
        else:
            yield from (indent + line for line in self._table(block, WIDTH - len(indent)))
        if len(block.items) > _MOST_ITEMS:
            yield f"{indent}{left_out(len(block.items) - _MOST_ITEMS)}: see --format json"

    def lines(self, text: Text, lead: str = "", room: int = WIDTH) -> list[str]:
        """The lines after the first are indented as far as `lead` is long."""
        wrapped = wrap(_shown(text), room - len(lead))
        return [
            (" " * len(lead) if number else lead) + "".join(map(self._paint, line))
            for number, line in enumerate(wrapped)
        ]

    def _entry(self, entry: Entry, indent: str) -> Iterator[str]:
        yield from self.lines(entry.title, indent)
        for label, text in entry.rows:
            yield from self.lines(text, indent + _INDENT + (label and f"{label:<9} "))

    def _table(self, table: Table, room: int) -> list[str]:
        rows = [table.headers, *table.items[:_MOST_ITEMS]]
        rooms = _fitted(rows, room)
        cells = [
            ["\n".join(self.lines(cell, room=n)) for cell, n in zip(row, rooms, strict=True)]
            for row in rows
        ]
        sides = ["left" if index < table.words else "right" for index in range(len(rooms))]
        return tabulate(cells[1:], cells[0], disable_numparse=True, colalign=sides).split("\n")

    def _paint(self, span: Span) -> str:
        code = self._colour and _COLOURS.get(span.style)
        return f"\x1b[{code}m{span.text}\x1b[0m" if code else span.text


def _shown(text: Text) -> list[Span]:
    return [
        Span(MARKS.get(style, "{}").format(printable(words)), style) for words, style in spans(text)
    ]


def _fitted(rows: Sequence[Sequence[Text]], room: int) -> list[int]:
    """How wide each column's cells may be. The widest column gives way first."""
    sizes = [[sum(width(span.text) for span in _shown(cell)) for cell in row] for row in rows]
    columns = list(zip(*sizes, strict=True))
    rooms = [max(2, *column) for column in columns]

    def taken(index: int) -> int:  # tabulate pads a header by two
        return max(rooms[index], min(columns[index][0], rooms[index]) + 2)

    indices = range(len(rooms))
    while sum(map(taken, indices)) + 2 * (len(rooms) - 1) > room and max(rooms) > 2:
        rooms[rooms.index(max(rooms))] -= 1
    return rooms
