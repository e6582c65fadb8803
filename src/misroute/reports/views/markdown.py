"""A view as GitHub's Markdown, short enough for a comment on a pull request.

Other people's text goes into code spans: escaping would not stop GitHub from turning an @name
into a mention, or a bare URL into a link.
"""

import re

from tabulate import tabulate

from misroute.core.text import count, printable
from misroute.reports.views.model import (
    Entries,
    Entry,
    Lines,
    Listing,
    Section,
    Span,
    Table,
    Text,
    View,
    left_out,
    spans,
)

MOST_BYTES = 65_000  # a comment holds 65,536 characters, however those are counted
_FOLD_ABOVE = 10
_CUTS = (1000, 500, 300, 200, 150, 100, 70, 50, 30, 20, 10, 5, 2, 1)
_MARKUP = re.compile(r"[\\`*<\[\]&~$]|\b_|_\b")
_WRAPPERS = {"removed": "<del>{}</del>", "added": "<ins>{}</ins>"}
_SEE = "see `--format html` or `json`"


def render(view: View) -> str:
    """Long lists are cut first, and if that is not enough, whole parts from the end."""
    sections = [section for section in view.sections if section.listings]
    for most in _CUTS:
        parts = [f"## {_inline(view.title)}"]
        parts += [part for section in sections for part in _section(section, most)]
        if len(text := "\n\n".join(parts).encode()) <= MOST_BYTES:
            return text.decode()
    kept: list[str] = []
    size = 0
    for part in parts:
        if (size := size + len(part.encode()) + 2) > MOST_BYTES:
            break
        kept.append(part)
    return "\n\n".join([*kept, f"… and {count(len(parts) - len(kept), 'more part')}: {_SEE}"])


def _section(section: Section, most: int) -> list[str]:
    """In parts that each stand alone."""
    blocks = [_block(block, max(most, 10 * section.essential)) for block in section.listings]
    items = sum(len(block.items) for block in section.listings)
    if items > _FOLD_ABOVE and not section.essential:
        summary = f"<details><summary>Show {items:,} entries</summary>"
        blocks = ["\n\n".join([summary, *blocks, "</details>"])]
    if section.title:
        subject = f": {_code(section.subject)}" if section.subject else ""
        blocks[0] = f"### {section.title}{subject}\n\n{blocks[0]}"
    return blocks


def _block(block: Listing, most: int) -> str:
    if isinstance(block, Lines):
        lines = [f"{'- ' * block.bullets}{_inline(item)}" for item in block.items[:most]]
        text = ("\n" if block.bullets else "  \n").join(lines)
    elif isinstance(block, Entries):
        text = "\n".join(map(_entry, block.items[:most]))
    else:
        text = _table(block, most)
    more = len(block.items) - most
    return f"{text}\n\n{left_out(more)}: {_SEE}" if more > 0 else text


def _entry(entry: Entry) -> str:
    rows = (f"  - {label and f'{label}: '}{_inline(text)}" for label, text in entry.rows)
    return "\n".join([f"- {_inline(entry.title)}", *rows])


def _table(table: Table, most: int) -> str:
    rows = [table.headers, *table.items[:most]]
    cells = [[_inline(cell).replace("|", r"\|") for cell in row] for row in rows]
    sides = ["left" if index < table.words else "right" for index in range(len(table.headers))]
    return tabulate(cells[1:], cells[0], "pipe", disable_numparse=True, colalign=sides)


def _inline(text: Text) -> str:
    return "".join(map(_span, spans(text)))


def _span(span: Span) -> str:
    if span.style in ("quoted", "removed", "added"):
        return _WRAPPERS.get(span.style, "{}").format(_code(span.text))
    escaped = _MARKUP.sub(r"\\\g<0>", printable(span.text))
    return f"**{escaped}**" if span.style in ("good", "bad") else escaped


def _code(text: str) -> str:
    text = printable(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    # Markdown takes one space off each end, if both have one.
    pad = " " if text.strip(" ") and (text[0] in "` " or text[-1] in "` ") else ""
    return f"{fence}{pad}{text}{pad}{fence}"
