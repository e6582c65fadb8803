"""From paired results to verdicts."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter

from misroute.core.outcomes import NO_TOOL
from misroute.core.results import Result
from misroute.reports.pairing import Group, Pair, Pairing
from misroute.reports.statistics import ALPHA, Interval, delta_interval, mcnemar, tarone_holm


class Verdict(StrEnum):
    """In the order in which they make a headline."""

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
    """The cases that expect one tool. One is broken if it lost its pass or its selection."""

    tool: str
    verdict: Verdict
    cases: int
    broken: list[str]
    fixed: list[str]
    p_value: float  # before the correction for the number of tools


@dataclass(frozen=True)
class Comparison:
    group: Group
    selection: AccuracyChange
    overall: AccuracyChange
    tools: list[ToolChange]
    counts: bool  # towards the headline and --fail-on; a variant does only when it is asked for

    @property
    def verdict(self) -> Verdict | None:
        tools = (tool.verdict for tool in self.tools)
        return foremost([self.selection.verdict, self.overall.verdict, *tools])


def compare(pairing: Pairing) -> list[Comparison]:
    """Leaves out a variant that only one side ran, and a suite that lacks one of two columns."""
    return [
        Comparison(
            group,
            selection=_change(group.pairs, attrgetter("selected")),
            overall=_change(group.pairs, attrgetter("passed")),
            tools=_tool_changes(group.pairs),
            counts=group.head.variant is None or pairing.within is not None,
        )
        for group in pairing.groups
        if not (group.only_in and (pairing.within or group.head.variant is not None))
    ]


def foremost(verdicts: Iterable[Verdict | None]) -> Verdict | None:
    given = set(verdicts)
    return next((verdict for verdict in Verdict if verdict in given), None)


def headline(comparisons: Iterable[Comparison]) -> Verdict | None:
    return foremost(each.verdict for each in comparisons if each.counts)


def _change(pairs: list[Pair], is_right: Callable[[Result], bool]) -> AccuracyChange:
    if not pairs:
        return AccuracyChange(None, None, None, None, None, None, [], [])
    before, broken, fixed = 0, list[str](), list[str]()
    for base, head in pairs:
        before += (was_right := is_right(base))
        if was_right != is_right(head):
            (broken if was_right else fixed).append(head.case)
    total, net = len(pairs), len(fixed) - len(broken)
    p_value = mcnemar(len(broken), len(fixed))
    return AccuracyChange(
        base=before / total,
        head=(before + net) / total,
        delta=net / total,
        interval=delta_interval(len(broken), len(fixed), total),
        p_value=p_value,
        verdict=_verdict(len(broken), len(fixed), significant=p_value <= ALPHA),
        broken=broken,
        fixed=fixed,
    )


def _tool_changes(pairs: list[Pair]) -> list[ToolChange]:
    by_tool: dict[str, list[Pair]] = defaultdict(list)
    for pair in pairs:
        for tool in pair.head.expected_tools or _evident_tools(pair):
            by_tool[tool].append(pair)
    flipped = {}
    for tool, own in sorted(by_tool.items()):
        moved = [p for p in own if p[0].passed != p[1].passed or p[0].selected != p[1].selected]
        broken = [pair.head.case for pair in moved if pair.broken]
        flipped[tool] = (broken, [pair.head.case for pair in moved if not pair.broken])
    flips = [(len(broken), len(fixed)) for broken, fixed in flipped.values()]
    return [
        ToolChange(
            tool, _verdict(*flip, significant), len(by_tool[tool]), *flipped[tool], mcnemar(*flip)
        )
        for tool, flip, significant in zip(flipped, flips, tarone_holm(flips), strict=True)
    ]


def _evident_tools(pair: Pair) -> list[str]:
    """For a report that doesn't say what its cases expect: what the side that was right called."""
    if pair.head.expected:
        return []  # the case only forbids
    samples = (sample for side in pair if side.selected for sample in side.samples)
    right = next((sample for sample in samples if sample.outcome.selected), None)
    if right is None:
        return []
    names = {call.name for step in right.steps if not step.detour for call in step.calls}
    return sorted(names) or [NO_TOOL]


def _verdict(broken: int, fixed: int, significant: bool) -> Verdict:
    if significant:
        return Verdict.REGRESSION if broken > fixed else Verdict.IMPROVEMENT
    return Verdict.INCONCLUSIVE if broken or fixed else Verdict.UNCHANGED
