"""A view as text for a terminal, at most 100 columns wide."""

import re
from collections.abc import Sequence

import wcwidth
from tabulate import tabulate

from misroute.core.text import printable
from misroute.views.model import (
    Code,
    Command,
    Entries,
    Entry,
    Lines,
    Listing,
    Section,
    Table,
    Text,
    View,
    left_out,
    spans,
)

_WIDTH = 100
_MOST_ITEMS = 200
_MOST_LINES = 60
_INDENT = "  "
_GAP = 2  # that tabulate puts between two columns, and adds to a header
_NARROWEST = 2  # column, which still holds a Chinese character
_COLOURS = {"bad": 31, "removed": 31, "good": 32, "added": 32, "unsure": 33}
_SLASH_WITHOUT_BREAK = "/\N{WORD JOINER}"
# wcwidth takes quadratic time over one word, so a huge one is cut into lines of its own first.
_HUGE_WORD = re.compile(r"[^ ]{2000}(?=[^ ])")


def render(view: View, *, colour: bool = False) -> str:
    """The view as text.

    A folded section is shown only if the text stays short with it, and else named at the end.
    """
    writer = _Writer(colour)
    paragraphs = [writer.lines(view.title)]
    hidden: dict[str, None] = {}
    for section in view.sections:
        blocks = writer.section(section)
        if blocks and section.folded and _height(paragraphs + blocks) > _MOST_LINES:
            hidden[section.title.lower()] = None
        else:
            paragraphs += blocks
    if hidden:
        paragraphs.append(writer.lines(f"--all also shows: {'; '.join(hidden)}."))
    return "\n\n".join(map(_joined, paragraphs))


def _height(paragraphs: list[list[str]]) -> int:
    return sum(len(lines) + 1 for lines in paragraphs)


def _joined(lines: list[str]) -> str:
    return "\n".join(map(str.rstrip, lines))


class _Writer:
    """Turns the parts of a view into lines."""

    def __init__(self, colour: bool) -> None:
        self._colour = colour

    def section(self, section: Section) -> list[list[str]]:
        """The lines of each block. The heading stands with the first."""
        indent = _INDENT if section.title else ""
        blocks = [self._block(block, indent) for block in section.listings]
        if blocks and section.title:
            heading = section.title
            if section.subject:
                heading += f": {section.subject}"
            blocks[0] = self.lines(heading) + blocks[0]
        return blocks

    def lines(self, text: Text, lead: str = "") -> list[str]:
        """The text after `lead`, wrapped. Further lines are indented as far as `lead` is long."""
        if any(isinstance(span, Command) for span in spans(text)):
            return [lead + self._shown(text)]
        first, *rest = _wrap(self._shown(text), _WIDTH - len(lead))
        lines = [lead + first]
        for line in rest:
            lines.append(" " * len(lead) + line)
        return lines

    def _block(self, block: Listing, indent: str) -> list[str]:
        if isinstance(block, Code):
            return list(map(printable, block.items))
        lines: list[str] = []
        if isinstance(block, Lines):
            lead = f"{indent}- " if block.bullets else indent
            for item in block.items[:_MOST_ITEMS]:
                lines += self.lines(item, lead)
        elif isinstance(block, Entries):
            for entry in block.items[:_MOST_ITEMS]:
                if lines:
                    lines.append("")
                lines += self._entry(entry, indent)
        else:
            for line in self._table(block, _WIDTH - len(indent)):
                lines.append(indent + line)
        if len(block.items) > _MOST_ITEMS:
            lines.append(f"{indent}{left_out(len(block.items) - _MOST_ITEMS)}: see --format json")
        return lines

    def _entry(self, entry: Entry, indent: str) -> list[str]:
        lines = self.lines(entry.title, indent)
        for label, text in entry.rows:
            lead = indent + _INDENT
            if label:
                lead += f"{label:<9} "
            lines += self.lines(text, lead)
        return lines

    def _table(self, table: Table, room: int) -> list[str]:
        rows = []
        for row in [table.headers, *table.items[:_MOST_ITEMS]]:
            rows.append(list(map(self._shown, row)))
        for index, width in enumerate(_column_widths(rows, room)):
            for cells in rows:
                cells[index] = "\n".join(_wrap(cells[index], width))
        headers, *body = rows
        return tabulate(body, headers, disable_numparse=True, colalign=table.alignments).split("\n")

    def _shown(self, text: Text) -> str:
        """The text with its colours, and with no control character of its own."""
        parts = []
        for words, style in spans(text):
            part = _HUGE_WORD.sub("\\g<0>\n", printable(words))
            if self._colour and style in _COLOURS:
                part = f"\x1b[{_COLOURS[style]}m{part}\x1b[0m"
            parts.append(part)
        return "".join(parts)


def _wrap(text: str, width: int) -> list[str]:
    """The text as one line or more. A Chinese character takes two columns, and a colour none."""
    if wcwidth.width(text) <= width:
        return [text]
    text = text.replace("/", _SLASH_WITHOUT_BREAK)  # so that a path can be clicked and copied
    lines = wcwidth.wrap(text, width, break_on_hyphens=False, replace_whitespace=False) or [""]
    return [line.replace(_SLASH_WITHOUT_BREAK, "/") for line in lines]


def _column_widths(rows: Sequence[Sequence[str]], room: int) -> list[int]:
    """How wide each column's cells may be for the table to fit. The widest gives way first."""
    headers = list(map(wcwidth.width, rows[0]))
    widths = []
    for column in zip(*rows, strict=True):
        widest = max(map(wcwidth.width, column))
        widths.append(min(max(widest, _NARROWEST), room))
    while _table_width(widths, headers) > room and max(widths) > _NARROWEST:
        widths[widths.index(max(widths))] -= 1
    return widths


def _table_width(widths: list[int], headers: list[int]) -> int:
    """How wide tabulate draws a table, given the widths of its cells and of its headers."""
    total = _GAP * (len(widths) - 1)
    for width, header in zip(widths, headers, strict=True):
        total += max(width, min(header, width) + _GAP)
    return total
