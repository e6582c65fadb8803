"""The confusion matrix, cut down to a size that can be read."""

from collections import Counter
from collections.abc import Sequence

from misroute.core.outcomes import NO_TOOL
from misroute.reports.confusion import Confusion
from misroute.reports.views.model import HeatMap

_MOST_TOOLS = 20
_EXTRA, _UNUSABLE, _OTHER = "(extra call)", "(unusable)", "(other tools)"


def heat_map(caption: str, cells: Sequence[Confusion]) -> list[HeatMap]:
    """One map, or none where there is nothing to show."""
    mistakes = _mistakes_by_tool(cells)
    tools = sorted(name for name, _ in mistakes.most_common(_MOST_TOOLS))
    if len(mistakes) > len(tools):
        caption += f" The {len(tools)} most confused of {len(mistakes):,} tools are shown."

    shown = [*tools, NO_TOOL]
    cases: Counter[tuple[str, str]] = Counter()
    for cell in cells:
        row = _label(cell.expected, shown, absent=_EXTRA)
        column = _label(cell.got, shown, absent=_UNUSABLE)
        if (row, column) != (_OTHER, _OTHER):  # which would hold right and wrong ones alike
            cases[row, column] += cell.cases
    if not cases:
        return []

    rows, columns = list(shown), list(shown)
    used_rows, used_columns = zip(*cases, strict=True)
    for label in (_OTHER, _EXTRA):
        if label in used_rows:
            rows.append(label)
    for label in (_OTHER, _UNUSABLE):
        if label in used_columns:
            columns.append(label)
    return [HeatMap(caption, rows, columns, dict(cases))]


def _mistakes_by_tool(cells: Sequence[Confusion]) -> Counter[str]:
    """How many mistakes each tool had a part in. A tool that had none is there with 0."""
    mistakes: Counter[str] = Counter()
    for cell in cells:
        cases = cell.cases if cell.is_mistake else 0
        for name in (cell.expected, cell.got):
            if name is not None and name != NO_TOOL:
                mistakes[name] += cases
    return mistakes


def _label(name: str | None, shown: list[str], absent: str) -> str:
    if name is None:
        return absent
    if name in shown:
        return name
    return _OTHER
