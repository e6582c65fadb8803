"""A diff's renames: a line for each suite or label, and one for each case id."""

from collections import Counter

from misroute.core.text import count
from misroute.diffing.difference import Difference
from misroute.diffing.renames import Column
from misroute.views.model import Lines, Text
from misroute.views.wording import quote


def rename_lines(difference: Difference) -> Lines:
    moves: Counter[tuple[Column, Column]] = Counter()
    ids: dict[tuple[str, str, str], None] = {}  # each once, however many models ran it
    for comparison in difference.comparisons:
        group = comparison.group
        for base, head in group.renamed:
            if Column.of(base.key) != group.head:
                moves[Column.of(base.key), group.head] += 1
            if base.case != head.case:
                ids[base.case, head.case, head.suite] = None
    lines: list[Text] = []
    for (old, new), cases in moves.items():
        lines.append([quote(old), " -> ", quote(new), f", {count(cases, 'case')}"])
    for old_id, new_id, suite in ids:
        lines.append([quote(old_id), " -> ", quote(new_id), " in ", quote(suite)])
    return Lines(lines, bullets=True)
