"""Confusions in sentences and as a heat map. Both count the same cases."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from misroute.core.answers import NO_TOOL
from misroute.core.results import Route
from misroute.core.text import count
from misroute.reports.summary import Confusion, confusions
from misroute.views.model import Block, HeatMap, Lines, Link, Span, Text, left_out
from misroute.views.wording import names, quote

_MOST_CONFUSIONS = 10
_MOST_TOOLS = 2 * _MOST_CONFUSIONS  # so that every sentence has its cell
_EXTRA, _UNUSABLE, _OTHER = "(extra call)", "(unusable)", "(other tools)"

Routes = Mapping[str, Collection[Route]]  # by case


def confusion_blocks(caption: str, routes: Routes, examples: int = 0) -> list[Block]:
    """The commonest mistakes among the routes of these cases, and a map of all the routes."""
    cells = confusions(routes.values())
    ranked = _most_confused_first(cells)
    shown = [*sorted(ranked[:_MOST_TOOLS]), NO_TOOL]
    if len(ranked) > _MOST_TOOLS:
        caption += f" The {_MOST_TOOLS} most confused of {len(ranked):,} tools are shown."
    cases = _cases_by_cell(routes, shown)
    if not cases:
        return [ranked_confusions({"": routes}, examples)]

    rows, columns = zip(*cases, strict=True)
    heat_map = HeatMap(
        caption,
        [name for name in [*shown, _OTHER, _EXTRA] if name in rows],
        [name for name in [*shown, _OTHER, _UNUSABLE] if name in columns],
        cases,
    )
    return [ranked_confusions({"": routes}, examples), heat_map]


def _most_confused_first(cells: Sequence[Confusion]) -> list[str]:
    """Every tool: those of the sentences, then the rest by the mistakes they had a part in."""
    in_sentences: list[str | None] = []
    mistakes: Counter[str | None] = Counter()
    for cell in cells:
        if cell.is_mistake and len(in_sentences) < _MOST_TOOLS:
            in_sentences += [cell.expected, cell.got]
        for name in (cell.expected, cell.got):
            mistakes.setdefault(name, 0)
            if cell.is_mistake:
                mistakes[name] += cell.cases
    ranked = []
    for name in dict.fromkeys([*in_sentences, *dict(mistakes.most_common())]):
        if name is not None and name != NO_TOOL:
            ranked.append(name)
    return ranked


def _cases_by_cell(routes: Routes, shown: list[str]) -> dict[tuple[str, str], list[str]]:
    cases: dict[tuple[str, str], list[str]] = defaultdict(list)
    for case, taken in routes.items():
        cells = set()
        for expected, got in taken:
            cells.add((_label(expected, shown, _EXTRA), _label(got, shown, _UNUSABLE)))
        cells.discard((_OTHER, _OTHER))  # which would hold right and wrong ones alike
        for cell in sorted(cells):
            cases[cell].append(case)
    return dict(cases)


def _label(name: str | None, shown: list[str], absent: str) -> str:
    if name is None:
        return absent
    if name in shown:
        return name
    return _OTHER


def ranked_confusions(routes: Mapping[str, Routes], examples: int) -> Lines:
    """The commonest mistakes of these models, each a link to its cases, and a count of the rest.

    Each names so many `examples`. A model whose name is empty is the one that its section is about.
    """
    found = []
    for model, own in routes.items():
        found += [(model, cell) for cell in confusions(own.values()) if cell.is_mistake]
    found.sort(key=lambda each: -each[1].cases)
    lines: list[Text] = []
    for model, (expected, got, number) in found[:_MOST_CONFUSIONS]:
        line = Link([f"{count(number, 'case')}: "])
        line.cell = {"model": model, "expected": expected or _EXTRA, "got": got or _UNUSABLE}
        if model:
            line += [quote(model), " "]
        line += mistake(expected, got)
        if examples:
            cases = [case for case, taken in routes[model].items() if (expected, got) in taken]
            line += [" (", *names(cases, examples), ")"]
        lines.append(line)
    if len(found) > _MOST_CONFUSIONS:
        lines.append(left_out(len(found) - _MOST_CONFUSIONS))
    return Lines(lines, bullets=True)


def mistake(expected: str | None, got: str | None) -> list[str | Span]:
    if expected is None:
        return ["made an extra call of ", quote(got)]
    if got is None and expected == NO_TOOL:
        return ["gave no usable reply"]
    if got is None:
        return ["gave no usable answer instead of calling ", quote(expected)]
    if expected == NO_TOOL:
        return ["called ", quote(got), " instead of no tool"]
    if got == NO_TOOL:
        return ["called no tool instead of ", quote(expected)]
    return ["called ", quote(got), " instead of ", quote(expected)]
