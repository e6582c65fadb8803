"""All that `misroute diff` finds: the verdicts on paired results, and what was left out."""

from collections import defaultdict
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from misroute.core.answers import NO_TOOL
from misroute.core.edits import Edit
from misroute.core.errors import InputError
from misroute.core.results import Key, Result, Sample
from misroute.diffing.broken import how_broken, is_itself_edited
from misroute.diffing.causes import Break, Findings, Retested, find_retests, nearest_edits
from misroute.diffing.lost import Loss, find_losses
from misroute.diffing.omissions import Omission, find_omissions
from misroute.diffing.pairing import Group, Pair, Pairing
from misroute.reports.columns import Column
from misroute.reports.coverage import new_tools_without_case
from misroute.reports.statistics import ALPHA, Interval, delta_interval, mcnemar, tarone_holm
from misroute.reports.usage import Spending, latest_recording, total


class Verdict(StrEnum):
    """What a comparison found. Of several verdicts, the first in this order stands for all."""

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
    retests: dict[str, Retested]  # by case

    @property
    def verdict(self) -> Verdict | None:
        verdicts = [self.selection.verdict, self.overall.verdict]
        for tool in self.tools:
            verdicts.append(tool.verdict)
        return _foremost(verdicts)


class ModelChange(NamedTuple):
    """Who served the same cases in the base and in the head, by the responses' own word."""

    before: tuple[str, ...]
    after: tuple[str, ...]  # only those that are new


@dataclass
class Difference:
    """A pairing and what follows from it. Each part is worked out when it is first used."""

    pairing: Pairing
    base_label: str
    head_label: str
    outdated: InputError | None = None  # if the head's files have changed since it ran
    within: str | None = None  # the label of the one report that holds both sides
    findings: Findings | None = None
    blame_command: str = "misroute blame"  # for the same two sides
    pytest_command: str = "pytest"  # that runs the head's suites
    # Reads the working tree's baseline, if the head is the latest run, which pytest judged by it.
    read_accepted: Callable[[], dict[Key, Result]] | None = None
    only: Column | None = None  # the one that counts, if a reader has picked it

    def of_column(self, column: Column) -> "Difference":
        """The same difference, with all that is worked out so far, where only one column counts."""
        narrowed = copy(self)
        narrowed.only = column
        return narrowed

    @property
    def warnings(self) -> list[str]:
        return as_warnings(self.outdated)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return _compare(self.pairing)

    @property
    def counted(self) -> list[Comparison]:
        """The comparisons that count towards the verdict and --fail-on."""
        if self.only:
            return [each for each in self.comparisons if each.group.head == self.only]
        return [comparison for comparison in self.comparisons if comparison.counts]

    @property
    def verdict(self) -> Verdict | None:
        """The verdict of the whole diff, or None if no case pairs."""
        return _foremost([comparison.verdict for comparison in self.counted])

    @cached_property
    def breaks(self) -> list[Break]:
        """The broken cases: critical ones first, then confirmed ones, and variants' last."""
        breaks = []
        for comparison in self.comparisons:
            for pair in comparison.group.broken:
                edits = self.pairing.edits_of(pair)
                found = Break(
                    pair=pair,
                    column=comparison.group.head,
                    counts=comparison.counts,
                    retested=comparison.retests.get(pair.head.case),
                    edits=edits,
                    suspects=nearest_edits(pair, edits),
                    finding=self.findings.find(pair, edits) if self.findings else None,
                )
                breaks.append(found)
        return sorted(
            breaks,
            key=lambda each: (not each.counts, not each.pair.head.critical, not each.is_real),
        )

    @property
    def counted_breaks(self) -> list[Break]:
        columns = {each.group.head for each in self.counted}
        return [each for each in self.breaks if each.column in columns]

    @cached_property
    def losses(self) -> dict[Column, list[Loss]]:
        """The lost cases of each comparison, by its head's column."""
        found = find_losses(self.pairing)
        return {each.group.head: found[each.group.head] for each in self.comparisons}

    @cached_property
    def added(self) -> dict[Column, list[Result]]:
        """The results that the base has no counterpart of, by their column."""
        added: dict[Column, list[Result]] = defaultdict(list)
        if self.pairing.within:
            return added
        new = set()
        for comparison in self.comparisons:
            group = comparison.group
            for case in set(group.added).difference(group.ambiguous):
                new.add((group.head, case))
        for result in self.pairing.head.results:
            column = Column.of(result.key)
            if (column, result.case) in new:
                added[column].append(result)
        return added

    def is_known_failure(self, result: Result) -> bool:
        """Whether the working tree's baseline holds this failure, so that pytest lets it pass."""
        known = self._accepted.get(result.key)
        if known is None or known.passed is None or result.critical:
            return False
        return not is_itself_edited(known, result, {}) and not how_broken(known, result, {})

    @cached_property
    def _accepted(self) -> dict[Key, Result]:
        if self.read_accepted is None:
            return {}
        return self.read_accepted()

    @cached_property
    def uncovered_tools(self) -> dict[Column, list[str]]:
        """The new tools that no case of the suite expects. Only a whole run can tell."""
        head = self.pairing.head
        uncovered: dict[Column, list[str]] = {column: [] for column in self.edits}
        if self.pairing.within or not head.complete:
            return uncovered
        for column, edits in self.edits.items():
            cases = (each for each in head.results if each.suite == column.suite)
            uncovered[column] = new_tools_without_case(edits, cases)
        return uncovered

    @cached_property
    def model_changes(self) -> dict[Column, ModelChange]:
        """By the head's column. A side that doesn't name its models shows no change."""
        changes = {}
        for comparison in self.comparisons:
            change = find_model_change(comparison.group.matched)
            if change and self.pairing.within != "models":
                changes[comparison.group.head] = change
        return changes

    @cached_property
    def omissions(self) -> list[Omission]:
        return find_omissions(self.pairing)

    @cached_property
    def edits(self) -> dict[Column, list[Edit]]:
        """The edits of each comparison, by its head's column.

        Unscored and reworded cases count too, since an edit may be why they are stale or broken.
        """
        edits = {}
        for comparison in self.comparisons:
            group = comparison.group
            edits[group.head] = self.pairing.edits(group.matched)
        return edits

    @cached_property
    def usage(self) -> dict[Column, tuple[Spending, Spending]]:
        """What each comparison's paired cases spent in the base and in the head.

        Both are at one moment's prices, so that a price cut is no improvement.
        """
        base, head = self.pairing.base, self.pairing.head
        priced_at = latest_recording(base, head)
        usage = {}
        for comparison in self.comparisons:
            group = comparison.group
            in_base = total(base, [pair.base for pair in group.pairs], priced_at)
            in_head = total(head, [pair.head for pair in group.pairs], priced_at)
            usage[group.head] = (in_base, in_head)
        return usage


def as_warnings(outdated: InputError | None) -> list[str]:
    """Returns the warning of a command that only shows the run."""
    if outdated is None:
        return []
    return [f"{outdated.problem}. {outdated.remedy}"]


@dataclass
class _Tally:
    """How many cases expect a tool, and which of them flipped."""

    cases: int = 0
    broken: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)


def _compare(pairing: Pairing) -> list[Comparison]:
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
            retests=find_retests(group, pairing),
        )
        comparisons.append(comparison)
    return comparisons


def find_model_change(pairs: list[Pair]) -> ModelChange | None:
    """Returns who else serves these cases now, if anyone does."""
    before: set[str] = set()
    after: set[str] = set()
    for base, head in pairs:
        old, new = base.served_by, head.served_by
        if old and new and old != new:
            before |= old
            after |= new
    if after <= before:  # as where a provider spreads requests over the same few builds
        return None
    return ModelChange(tuple(sorted(before)), tuple(sorted(after - before)))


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
            elif pair.rose:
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
