"""Finds which results stand for the same case, in two reports, two models or a variant."""

from collections import Counter
from collections.abc import Collection
from operator import attrgetter
from typing import NamedTuple

from misroute.core.errors import InputError, suggest
from misroute.core.results import Key, Report, Result
from misroute.diffing.broken import Renames
from misroute.diffing.pairing import Group, Pair, Pairing, by_column, in_order, is_reworded
from misroute.diffing.renames import Column, Lookalikes, Matches, match_leftovers, traits_of
from misroute.tools.comparing import tool_renames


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

    pairer = Pairer(base, head)
    groups = {}
    for column, results in by_column(head).items():
        group = groups[column] = Group(column, column)
        for case in sorted(results):
            key = results[case].key
            if key not in origins:
                group.added.append(case)
                continue
            pair = pairer.pair(before[origins[key]], results[case])
            group.add(pair)
            if origins[key] != key:
                group.renamed.append(pair)

    _add_unmatched(groups, leftovers, matches)
    for alike in matches.ambiguous:
        for key in alike.head:
            groups[Column.of(key)].ambiguous.append(key.case)
        for old, new in _presumed_breaks(alike, before, after):
            groups[Column.of(new.key)].presumed.append(pairer.pair(old, new))
    for group in groups.values():
        _name_base(group)
    return Pairing(base, head, [groups[column] for column in in_order(groups)])


def pair_models(report: Report, base: str, head: str) -> Pairing:
    """Pairs two models of one report, with one group for each suite that has either label."""
    columns = by_column(report)
    labels = dict.fromkeys(column.model for column in columns if column.variant is None)
    for label in (base, head):
        if label not in labels:
            raise InputError(f"the report has no model `{label}`", suggest(label, labels))
    if base == head:
        raise InputError(f"both models are `{base}`", "Name two different labels.")

    pairer = Pairer(report, report)
    groups: dict[str, Group] = {}
    for suite, model, _ in columns:
        if model in (base, head) and suite not in groups:
            base_column, head_column = Column(suite, base, None), Column(suite, head, None)
            groups[suite] = _pair_within(base_column, head_column, columns, pairer)
    return Pairing(report, report, list(groups.values()), "models")


def pair_variant(report: Report, variant: str) -> Pairing:
    """Pairs the results without a variant and with it, in one group for each suite and model."""
    columns = by_column(report)
    names = dict.fromkeys(column.variant for column in columns if column.variant is not None)
    if variant not in names:
        remedy = "Run pytest with --misroute-variant=NAME first."
        if names:
            remedy = f"{suggest(variant, names)} Or else: {remedy}"
        raise InputError(f"the report has no results for the variant `{variant}`", remedy)

    pairer = Pairer(report, report)
    groups: dict[Column, Group] = {}
    for column in columns:
        base = column._replace(variant=None)
        if column.variant in (None, variant) and base not in groups:
            groups[base] = _pair_within(base, column._replace(variant=variant), columns, pairer)
    return Pairing(report, report, list(groups.values()), "variant")


class Pairer:
    """Makes pairs, and finds the renamed tools once for any two configurations."""

    def __init__(self, base: Report, head: Report) -> None:
        self._base = base.configurations
        self._head = head.configurations
        self._renames: dict[tuple[str, str], Renames] = {}

    def pair(self, base: Result, head: Result) -> Pair:
        old, new = base.configuration, head.configuration
        if (old, new) not in self._renames:
            self._renames[old, new] = {}
            if old in self._base and new in self._head:
                self._renames[old, new] = tool_renames(self._base[old], self._head[new])
        return Pair(base, head, self._renames[old, new])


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
    base: Column, head: Column, columns: dict[Column, dict[str, Result]], pairer: Pairer
) -> Group:
    """Pairs two columns of one run. A run has one set of cases, so none is added or removed."""
    base_results, head_results = columns.get(base, {}), columns.get(head, {})
    group = Group(base, head, missing=sorted(base_results.keys() ^ head_results.keys()))
    if not base_results:
        group.only_in = "head"
    elif not head_results:
        group.only_in = "base"
    for case in sorted(base_results.keys() & head_results.keys()):
        group.add(pairer.pair(base_results[case], head_results[case]))
    return group
