"""From paired results to verdicts."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from operator import attrgetter

from misroute.core.answers import NO_TOOL
from misroute.core.results import Result, Sample
from misroute.diffing.pairing import Group, Pair, Pairing
from misroute.reports.statistics import ALPHA, Interval, delta_interval, mcnemar, tarone_holm


class Verdict(StrEnum):
    """What a comparison found. Of several verdicts, the first in this order is the headline."""

    REGRESSION = "regression"
    IMPROVEMENT = "improvement"
    INCONCLUSIVE = "inconclusive"
    UNCHANGED = "unchanged"


@dataclass(frozen=True)
class AccuracyChange:
    """What became of one accuracy. With no pairs there are no figures, and no verdict."""

    base: float | None
    head: float | None
    delta: float | None
    interval: Interval | None
    p_value: float | None
    verdict: Verdict | None
    broken: list[str]
    fixed: list[str]


@dataclass(frozen=True)
class ToolChange:
    """The cases that expect one tool. `broken` holds those that lost a pass or a selection."""

    tool: str
    verdict: Verdict
    cases: int
    broken: list[str]
    fixed: list[str]
    p_value: float  # before the correction for the number of tools


@dataclass(frozen=True)
class Comparison:
    """The figures and verdicts of one group."""

    group: Group
    selection: AccuracyChange
    overall: AccuracyChange
    tools: list[ToolChange]
    counts: bool  # towards the headline and --fail-on; a variant does only when it is asked for

    @property
    def verdict(self) -> Verdict | None:
        verdicts = [self.selection.verdict, self.overall.verdict]
        for tool in self.tools:
            verdicts.append(tool.verdict)
        return _foremost(verdicts)


@dataclass
class _Tally:
    """How many cases expect a tool, and which of them flipped."""

    cases: int = 0
    broken: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)


def compare(pairing: Pairing) -> list[Comparison]:
    """One comparison for each group.

    It leaves out a variant that only one side ran, and a suite that lacks one of two columns.
    """
    comparisons = []
    for group in pairing.groups:
        is_variant = group.head.variant is not None
        if group.only_in and (pairing.within or is_variant):
            continue
        comparison = Comparison(
            group,
            selection=_accuracy_change(group.pairs, attrgetter("selected")),
            overall=_accuracy_change(group.pairs, attrgetter("passed")),
            tools=_tool_changes(group.pairs),
            counts=not is_variant or pairing.within is not None,
        )
        comparisons.append(comparison)
    return comparisons


def counted(comparisons: Iterable[Comparison]) -> list[Comparison]:
    """The comparisons that count towards the headline and --fail-on."""
    return [comparison for comparison in comparisons if comparison.counts]


def headline(comparisons: Iterable[Comparison]) -> Verdict | None:
    """The verdict of a whole diff, or None if no case pairs."""
    return _foremost([comparison.verdict for comparison in counted(comparisons)])


def _foremost(verdicts: list[Verdict | None]) -> Verdict | None:
    for verdict in Verdict:
        if verdict in verdicts:
            return verdict
    return None


def _accuracy_change(pairs: list[Pair], is_right: Callable[[Result], bool]) -> AccuracyChange:
    if not pairs:
        return AccuracyChange(None, None, None, None, None, None, [], [])
    right_in_base = 0
    broken: list[str] = []
    fixed: list[str] = []
    for base, head in pairs:
        if is_right(base):
            right_in_base += 1
            if not is_right(head):
                broken.append(head.case)
        elif is_right(head):
            fixed.append(head.case)
    total = len(pairs)
    gain = len(fixed) - len(broken)
    p_value = mcnemar(len(broken), len(fixed))
    return AccuracyChange(
        base=right_in_base / total,
        head=(right_in_base + gain) / total,
        delta=gain / total,
        interval=delta_interval(len(broken), len(fixed), total),
        p_value=p_value,
        verdict=verdict_on(len(broken), len(fixed), significant=p_value <= ALPHA),
        broken=broken,
        fixed=fixed,
    )


def _tool_changes(pairs: list[Pair]) -> list[ToolChange]:
    tallies = _tally_by_tool(pairs)
    flips = [(len(tally.broken), len(tally.fixed)) for tally in tallies.values()]
    changes = []
    for (tool, tally), significant in zip(tallies.items(), tarone_holm(flips), strict=True):
        broken, fixed = len(tally.broken), len(tally.fixed)
        change = ToolChange(
            tool=tool,
            verdict=verdict_on(broken, fixed, significant),
            cases=tally.cases,
            broken=tally.broken,
            fixed=tally.fixed,
            p_value=mcnemar(broken, fixed),
        )
        changes.append(change)
    return changes


def _tally_by_tool(pairs: list[Pair]) -> dict[str, _Tally]:
    """A tally for each expected tool, in the order of their names."""
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    for pair in pairs:
        for tool in pair.head.expected_tools or _evident_tools(pair):
            tally = tallies[tool]
            tally.cases += 1
            if pair.fell:
                tally.broken.append(pair.head.case)
            elif pair.fixed:
                tally.fixed.append(pair.head.case)
    return dict(sorted(tallies.items()))


def _evident_tools(pair: Pair) -> list[str]:
    """The tools that a right answer called, for a report that doesn't say what its cases expect."""
    if pair.head.expected:
        return []  # the case only forbids
    for result in pair:
        if not result.selected:
            continue
        for sample in result.samples:
            if sample.outcome.selected:
                return _called_tools(sample) or [NO_TOOL]
    return []


def _called_tools(sample: Sample) -> list[str]:
    """The names that a sample called, apart from its detours."""
    names = set()
    for turn in sample.steps:
        if not turn.detour:
            for call in turn.calls:
                names.add(call.name)
    return sorted(names)


def verdict_on(broken: int, fixed: int, significant: bool) -> Verdict:
    if significant and broken > fixed:
        return Verdict.REGRESSION
    if significant:
        return Verdict.IMPROVEMENT
    if broken or fixed:
        return Verdict.INCONCLUSIVE
    return Verdict.UNCHANGED
