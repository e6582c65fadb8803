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
    mistakes: Counter[str] = Counter()
    for cell in cells:
        for name in (cell.expected, cell.got):
            if name is not None and name != NO_TOOL:
                mistakes[name] += cell.cases * cell.is_mistake
    tools = sorted(name for name, _ in mistakes.most_common(_MOST_TOOLS))
    if len(mistakes) > len(tools):
        caption += f" The {len(tools)} most confused of {len(mistakes):,} tools are shown."

    def label(name: str | None, absent: str) -> str:
        return absent if name is None else name if name in (*tools, NO_TOOL) else _OTHER

    cases: Counter[tuple[str, str]] = Counter()
    for cell in cells:
        cases[label(cell.expected, _EXTRA), label(cell.got, _UNUSABLE)] += cell.cases
    del cases[_OTHER, _OTHER]  # right and wrong ones alike
    rows, columns = ({place[axis] for place in cases} for axis in (0, 1))
    return [
        HeatMap(
            caption,
            rows=[*tools, NO_TOOL, *(name for name in (_OTHER, _EXTRA) if name in rows)],
            columns=[*tools, NO_TOOL, *(name for name in (_OTHER, _UNUSABLE) if name in columns)],
            cases=dict(cases),
        )
    ] * bool(cases)
