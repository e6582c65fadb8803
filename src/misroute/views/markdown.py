"""A view as GitHub's Markdown, short enough for a comment on a pull request.

Other people's text goes into code spans: escaping would not stop GitHub from turning an @name
into a mention, or a bare URL into a link.
"""

import re
from collections.abc import Sequence

from tabulate import tabulate

from misroute.core.text import count, printable
from misroute.views.model import (
    Code,
    Entries,
    Entry,
    Listing,
    Section,
    Span,
    Table,
    Text,
    View,
    Wording,
    left_out,
    spans,
)

_MOST_BYTES = 65_000  # a comment holds 65,536 characters, however those are counted
_FOLD_ABOVE = 10
_FEWEST_ESSENTIAL = 10  # items that each list of an essential section keeps
_CUTS = (1000, 500, 300, 200, 150, 100, 70, 50, 30, 20, 10, 5, 2, 1)
_MARKUP = re.compile(r"[\\`*<\[\]&~$]|\b_|_\b")
_SEE = "see `--format html` or `json`"


def render(view: View) -> str:
    """The view as Markdown that fits a comment.

    Long lists are cut first, and if that is not enough, whole parts from the end.
    """
    for most in _CUTS:
        parts = [f"## {_inline(view.title)}"]
        for section in view.sections:
            parts += _section(section, most)
        text = "\n\n".join(parts)
        if len(text.encode()) <= _MOST_BYTES:
            return text
    kept = []
    size = 0
    for part in parts:
        size += len(part.encode()) + len("\n\n")
        if size > _MOST_BYTES:
            break
        kept.append(part)
    ending = f"… and {count(len(parts) - len(kept), 'more part')}: {_SEE}"
    return "\n\n".join([*kept, ending])


def _section(section: Section, most: int) -> list[str]:
    """The section in parts that each stand alone, with `most` items of each list."""
    if section.essential:
        most = max(most, _FEWEST_ESSENTIAL)
    parts = []
    items = 0
    for block in section.listings:
        parts.append(_block(block, most))
        items += len(block.items)
    if parts and section.folded:
        summary = f"<details><summary>{section.title}</summary>"
        if section.subject:  # which can't stand in the summary, where no code span is read
            parts.insert(0, _code(section.subject))
        return ["\n\n".join([summary, *parts, "</details>"])]
    if items > _FOLD_ABOVE and not section.essential:
        summary = f"<details><summary>Show {items:,} entries</summary>"
        parts = ["\n\n".join([summary, *parts, "</details>"])]
    if parts and section.title:
        heading = f"### {section.title}"
        if section.subject:
            heading += f": {_code(section.subject)}"
        parts[0] = f"{heading}\n\n{parts[0]}"
    return parts


def _block(block: Listing, most: int) -> str:
    if isinstance(block, Code):
        code = "\n".join(map(printable, block.items))
        fence = _most_backticks(code) + "```"
        return f"{fence}{block.language}\n{code}\n{fence}"
    if isinstance(block, Table):
        text = _table(block, most)
    elif isinstance(block, Entries):
        text = "\n".join(map(_entry, block.items[:most]))
    elif block.bullets:
        text = "\n".join(f"- {_inline(item)}" for item in block.items[:most])
    else:
        text = "  \n".join(map(_inline, block.items[:most]))
    if len(block.items) > most:
        text += f"\n\n{left_out(len(block.items) - most)}: {_SEE}"
    return text


def _entry(entry: Entry) -> str:
    lines = [f"- {_inline(entry.title)}"]
    for label, text in entry.rows:
        if label:
            lines.append(f"  - {label}: {_inline(text)}")
        else:
            lines.append(f"  - {_inline(text)}")
    return "\n".join(lines)


def _table(table: Table, most: int) -> str:
    rows = [_cells(row) for row in table.items[:most]]
    headers = _cells(table.headers)
    return tabulate(rows, headers, "pipe", disable_numparse=True, colalign=table.alignments)


def _cells(row: Sequence[Text]) -> list[str]:
    return [_inline(cell).replace("|", r"\|") for cell in row]


def _inline(text: Text) -> str:
    parts = spans(text)
    if parts and isinstance(parts[0], Wording):  # which reads best in one piece
        return _code("".join(part.text for part in parts))
    return "".join(map(_span, parts))


def _span(span: Span) -> str:
    if span.style in ("quoted", "removed", "added"):
        return _code(span.text)
    escaped = _MARKUP.sub(r"\\\g<0>", printable(span.text))
    if span.style in ("good", "bad"):
        return f"**{escaped}**"
    return escaped


def _most_backticks(text: str) -> str:
    """The longest run of backticks in the text."""
    return max(re.findall("`+", text), key=len, default="")


def _code(text: str) -> str:
    """The text as a code span, fenced by more backticks than it holds in a row."""
    text = printable(text)
    fence = _most_backticks(text) + "`"
    if text.strip(" ") and (text[0] in "` " or text[-1] in "` "):
        text = f" {text} "  # Markdown takes one space off each end, if both have one
    return f"{fence}{text}{fence}"
