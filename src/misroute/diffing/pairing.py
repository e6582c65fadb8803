"""Finds which results stand for the same case, in two reports, two models or a variant."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import Literal, NamedTuple

from misroute.core.configuration import Configuration
from misroute.core.edits import Edit, by_name
from misroute.core.errors import InputError, suggest
from misroute.core.results import Key, Report, Result, RetestVerdict
from misroute.diffing.broken import (
    Renames,
    got_worse,
    how_broken,
    is_excused,
    is_fixed,
    keeps_its_excuse,
)
from misroute.diffing.changes import distinct_edits
from misroute.diffing.renames import Lookalikes, Matches, match_leftovers, traits_of
from misroute.reports.columns import Column, by_column, is_scored
from misroute.suites.checks import edited_functions
from misroute.tools.comparing import are_other_agents, find_edits, tool_renames
from misroute.tools.side_requests import is_chat


@dataclass(slots=True)
class Pair:
    """One case's result in the base, and its result in the head. It unpacks to those two."""

    base: Result
    head: Result
    renames: Renames = field(default_factory=dict)  # of tools, between the two configurations
    configurations: tuple[Configuration, Configuration] | None = None  # if both are known

    def __iter__(self) -> Iterator[Result]:
        return iter((self.base, self.head))

    @property
    def why_broken(self) -> str | None:
        """Says how the head is worse than the base, or is None. Reworded cases can break too."""
        if not (is_scored(self.base) and is_scored(self.head)):
            return None
        return how_broken(self.base, self.head, self.renames)

    @property
    def broken(self) -> bool:
        return self.why_broken is not None

    @property
    def excused(self) -> bool:
        """Whether it got worse, and a retest against this base put that down to chance."""
        base, head = self
        if self.has_outside_cause:
            return False
        return got_worse(base, head, self.renames) and is_excused(base, head, self.renames)

    @property
    def has_outside_cause(self) -> bool:
        """Whether a retest found that the base's request fails now too, so no edit is to blame."""
        retest = self.head.retest
        if retest is None or retest.verdict is not RetestVerdict.OUTSIDE:
            return False
        return retest.against == self.base.configuration

    @property
    def outside(self) -> bool:
        """Whether it fails without being broken, for a cause that this or the last retest found."""
        base, head = self
        if head.passed is not False or self.broken:
            return False
        if head.retest is not None and head.retest != base.retest:
            return self.has_outside_cause
        return base.retest is not None and base.retest.verdict is RetestVerdict.OUTSIDE

    @property
    def fell(self) -> bool:
        """Whether its first answers lost their pass or their selection, as the statistics count."""
        base, head = self
        return bool((base.passed and not head.passed) or (base.selected and not head.selected))

    @property
    def rose(self) -> bool:
        """Whether its first answers gained a pass or a selection, as the statistics count."""
        base, head = self
        return bool((head.passed and not base.passed) or (head.selected and not base.selected))

    @property
    def fixed(self) -> bool:
        """Whether a known failure gained a selection, or a pass that was no luck."""
        if self.head.passed:
            return is_fixed(self.base, self.head)
        return self.rose and not self.base.is_protected

    @property
    def lucky(self) -> bool:
        """Whether a known failure passed, and its retest did not confirm that."""
        return self.head.is_unconfirmed_fix and not self.base.passed


@dataclass
class Group:
    """A column of the head, case by case. The lists of text hold case ids."""

    base: Column  # where most of its cases were
    head: Column
    only_in: Literal["base", "head"] | None = None  # where the other side has no results at all
    pairs: list[Pair] = field(default_factory=list)  # the same messages, and both scored
    unscored: list[Pair] = field(default_factory=list)  # the same messages, but one has no score
    reworded: list[Pair] = field(default_factory=list)  # other messages
    added: list[str] = field(default_factory=list)
    removed_results: list[Result] = field(default_factory=list)  # the base's
    edited: list[str] = field(default_factory=list)  # reworded, or with another expectation
    missing: list[str] = field(default_factory=list)  # may well exist, but have no result
    renamed: list[Pair] = field(default_factory=list)  # each is in one of the lists of pairs too
    ambiguous: list[str] = field(default_factory=list)  # added, with the messages of a removed case
    # Of those, each failure that took the place of a pass, whichever case became which.
    presumed: list[Pair] = field(default_factory=list)

    @property
    def removed(self) -> list[str]:
        return [result.case for result in self.removed_results]

    @property
    def matched(self) -> list[Pair]:
        """Every case that both sides have."""
        return self.pairs + self.unscored + self.reworded

    @property
    def broken(self) -> list[Pair]:
        """The broken cases, with those that stay out of the statistics last."""
        return [pair for pair in self.pairs + self.reworded + self.presumed if pair.broken]

    @property
    def outside(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.outside]

    @property
    def not_run(self) -> list[str]:
        """The cases that lack a result or a score on either side."""
        return sorted(self.missing + case_ids(self.unscored))

    def add(self, pair: Pair) -> None:
        """Puts a case that both sides have into the lists to which it belongs."""
        base, head = pair.base, pair.head
        if is_reworded(base, head):
            self.reworded.append(pair)
            self.edited.append(head.case)
            return
        has_new_code = edited_functions(base.checks, head.checks)
        if has_new_code or _differ(base.expectation_hash, head.expectation_hash):
            self.edited.append(head.case)
        if is_scored(base) and is_scored(head):
            self.pairs.append(pair)
        else:
            self.unscored.append(pair)


@dataclass
class Pairing:
    """Two reports, with their results paired column by column."""

    base: Report
    head: Report  # the same report, for models and for a variant
    groups: list[Group] = field(default_factory=list)
    within: Literal["models", "variant"] | None = None
    # Each is worked out once for any two configurations.
    _renames: dict[tuple[str, str], Renames] = field(default_factory=dict, init=False)
    _edits: dict[tuple[str, str], list[Edit]] = field(default_factory=dict, init=False)

    @property
    def head_name(self) -> str:
        """What a message calls the head."""
        if self.within:
            return "the run"
        return "the head"

    def was_made_draft(self, removed: Result) -> bool:
        """Whether a case of the base is a draft in the head, even under another id."""
        keys, messages = self._drafts
        return removed.key in keys or (removed.model, removed.messages_hash) in messages

    @cached_property
    def _drafts(self) -> tuple[set[Key], set[tuple[str, str]]]:
        drafts = self.head.drafts
        return {each.key for each in drafts}, {(each.model, each.messages_hash) for each in drafts}

    def pair(self, base: Result, head: Result) -> Pair:
        """Pairs two results, with the tools that were renamed between them."""
        keys = (base.configuration, head.configuration)
        both = self.configurations(*keys)
        if both and keeps_its_excuse(base, head, *both):
            base = replace(base, configuration=head.configuration)
            self.base.configurations.setdefault(head.configuration, both[1])
        if keys not in self._renames:
            self._renames[keys] = tool_renames(*both) if both else {}
        return Pair(base, head, self._renames[keys], both)

    def edits(self, pairs: Iterable[Pair]) -> list[Edit]:
        """The edits between the pairs' configurations.

        Each is listed once, though cases with their own tools have configurations of their own.
        """
        distinct = {(pair.base.configuration, pair.head.configuration): pair for pair in pairs}
        return distinct_edits(map(self.edits_of, distinct.values()))

    def edits_of(self, pair: Pair) -> list[Edit]:
        """One pair's edits, each whole and at every agent."""
        keys = (pair.base.configuration, pair.head.configuration)
        if keys not in self._edits:
            self._edits[keys] = self._find_edits(*keys)
        return self._edits[keys]

    def configurations(self, base: str, head: str) -> tuple[Configuration, Configuration] | None:
        """The two configurations with these keys, unless a report lacks its own."""
        if base not in self.base.configurations or head not in self.head.configurations:
            return None
        return self.base.configurations[base], self.head.configurations[head]

    def _find_edits(self, base: str, head: str) -> list[Edit]:
        both = self.configurations(base, head)
        if both is None or (base == head and both[0] == both[1]):
            return []
        edits = find_edits(*both)
        if self._was_rerouted(*both):
            return [edit for edit in edits if edit.side or edit.kind in ("model", "app_model")]
        return edits

    def _was_rerouted(self, base: Configuration, head: Configuration) -> bool:
        """Whether a side answer sent the case to another of the agents that both sides have."""
        if self.within or not any(map(is_chat, head.side or [])):
            return False
        if not are_other_agents(base, head):
            return False
        in_base, in_head = self._first_agents
        return _first_agent(base) in in_head and _first_agent(head) in in_base

    @cached_property
    def _first_agents(self) -> tuple[set[tuple[object, ...]], set[tuple[object, ...]]]:
        return _first_agents(self.base), _first_agents(self.head)


def pair_reports(base: Report, head: Report) -> Pairing:
    """Pairs two reports. Each column of the head is a group, and so is each that vanished."""
    before = {result.key: result for result in base.results}
    after = {result.key: result for result in head.results}
    origins = {}
    for key, result in after.items():
        if key in before and not is_reworded(before[key], result):
            origins[key] = key
    leftovers = _sort_leftovers(base, head, origins)
    matches = _follow_renames(base, head, leftovers, origins)
    origins |= matches.origins

    pairing = Pairing(base, head)
    groups = {}
    for column, results in by_column(head).items():
        group = groups[column] = Group(column, column)
        for case in sorted(results):
            key = results[case].key
            if key not in origins:
                group.added.append(case)
                continue
            pair = pairing.pair(before[origins[key]], results[case])
            group.add(pair)
            if origins[key] != key:
                group.renamed.append(pair)

    _add_unmatched(groups, leftovers, matches)
    for alike in matches.ambiguous:
        for key in alike.head:
            groups[Column.of(key)].ambiguous.append(key.case)
        for old, new in _presumed_breaks(alike, before, after):
            groups[Column.of(new.key)].presumed.append(pairing.pair(old, new))
    for group in groups.values():
        _name_base(group)
    pairing.groups = sorted(groups.values(), key=lambda group: group.head.sort_key)
    return pairing


def pair_models(report: Report, base: str, head: str) -> Pairing:
    """Pairs two models of one report, with one group for each suite that has either label."""
    columns = by_column(report)
    labels = dict.fromkeys(sorted(each.model for each in report.all_results if not each.variant))
    for label in (base, head):
        if label not in labels:
            raise InputError(f"the report has no model `{label}`", suggest(label, labels))
    if base == head:
        raise InputError(f"both models are `{base}`", "Name two different labels.")

    pairing = Pairing(report, report, within="models")
    groups: dict[str, Group] = {}
    for suite, model, _ in columns:
        if model in (base, head) and suite not in groups:
            base_column, head_column = Column(suite, base, None), Column(suite, head, None)
            groups[suite] = _pair_within(base_column, head_column, columns, pairing)
    pairing.groups = list(groups.values())
    return pairing


def pair_variant(report: Report, variant: str) -> Pairing:
    """Pairs the results without a variant and with it, in one group for each suite and model."""
    columns = by_column(report)
    names = dict.fromkeys(sorted(each.variant for each in report.all_results if each.variant))
    if variant not in names:
        remedy = "Run pytest with --misroute-variant=NAME first."
        if names:
            remedy = f"{suggest(variant, names)} Or else: {remedy}"
        raise InputError(f"the report has no results for the variant `{variant}`", remedy)

    pairing = Pairing(report, report, within="variant")
    groups: dict[Column, Group] = {}
    for column in columns:
        base = column._replace(variant=None)
        if column.variant in (None, variant) and base not in groups:
            groups[base] = _pair_within(base, column._replace(variant=variant), columns, pairing)
    pairing.groups = list(groups.values())
    return pairing


def _first_agents(report: Report) -> set[tuple[object, ...]]:
    return set(map(_first_agent, report.configurations.values()))


def _first_agent(configuration: Configuration) -> tuple[object, ...]:
    return configuration.system, *by_name(configuration.tools)


def case_ids(pairs: Iterable[Pair]) -> list[str]:
    return [pair.head.case for pair in pairs]


def is_reworded(base: Result, head: Result) -> bool:
    return _differ(base.messages_hash, head.messages_hash) or _differ(base.prompt, head.prompt)


def _differ(one: str, other: str) -> bool:
    """Whether two fields are known to differ. A report may leave one out, and then they are not."""
    return one != other and one != "" and other != ""


class _Leftovers(NamedTuple):
    """The base's results that the head lacks, under their key and with their messages."""

    gone: list[Result]
    not_run: list[Result]  # they may well exist, so they can't have been renamed


def _sort_leftovers(base: Report, head: Report, unchanged: Collection[Key]) -> _Leftovers:
    leftovers = _Leftovers([], [])
    ran = {result.key for result in head.results}
    for result in base.results:
        key = result.key
        if key in unchanged:
            continue
        # A complete run shows which cases exist, but it need not have run their variants.
        if key in ran or (head.complete and key._replace(variant=None) not in ran):
            leftovers.gone.append(result)
        else:
            leftovers.not_run.append(result)
    return leftovers


def _follow_renames(
    base: Report, head: Report, leftovers: _Leftovers, unchanged: Collection[Key]
) -> Matches:
    if not leftovers.gone:
        return Matches()
    gone = {result.key: traits_of(result, base.configurations) for result in leftovers.gone}
    new = {}
    for result in head.results:
        if result.key not in unchanged:
            new[result.key] = traits_of(result, head.configurations)
    return match_leftovers(gone, new, [result.key for result in head.results])


def _add_unmatched(groups: dict[Column, Group], leftovers: _Leftovers, matches: Matches) -> None:
    """Adds the results that only the base has. Those of a renamed column go to its successor."""

    def group_of(column: Column) -> Group:
        if column not in groups:
            groups[column] = Group(column, column, only_in="base")
        return groups[column]

    matched = set(matches.origins.values())
    for result in sorted(leftovers.gone, key=attrgetter("case")):
        if result.key not in matched:
            column = Column.of(result.key)
            group_of(matches.successors.get(column, column)).removed_results.append(result)
    for result in sorted(leftovers.not_run, key=attrgetter("case")):
        group_of(Column.of(result.key)).missing.append(result.case)


def _presumed_breaks(
    alike: Lookalikes, before: dict[Key, Result], after: dict[Key, Result]
) -> list[tuple[Result, Result]]:
    """Pairs the passes that the head has fewer of with the failures that it has more of."""
    passes = [before[key] for key in alike.base if before[key].is_protected]
    failures = [after[key] for key in alike.head if after[key].passed is False]
    known_failures = len(alike.base) - len(passes)
    other_results = len(alike.head) - len(failures)
    return list(zip(passes[other_results:], failures[known_failures:], strict=False))


def _name_base(group: Group) -> None:
    """Names the column from which most of the group's cases came, or notes that there is none."""
    if group.renamed:
        columns = Counter(Column.of(pair.base.key) for pair in group.matched)
        group.base = columns.most_common(1)[0][0]
    elif not (group.matched or group.removed_results or group.missing):
        group.only_in = "head"


def _pair_within(
    base: Column, head: Column, columns: dict[Column, dict[str, Result]], pairing: Pairing
) -> Group:
    """Pairs two columns of one run. A run has one set of cases, so none is added or removed."""
    base_results, head_results = columns.get(base, {}), columns.get(head, {})
    group = Group(base, head, missing=sorted(base_results.keys() ^ head_results.keys()))
    if not base_results:
        group.only_in = "head"
    elif not head_results:
        group.only_in = "base"
    for case in sorted(base_results.keys() & head_results.keys()):
        group.add(pairing.pair(base_results[case], head_results[case]))
    return group
