"""Which results of two reports, two models, or a variant and its base stand for the same case."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from misroute.core.edits import Edit, find_edits
from misroute.core.errors import InputError, suggest
from misroute.core.jsontext import compact
from misroute.core.results import Report, Result


class Column(NamedTuple):
    """One suite's results for one model, without a variant or with one."""

    suite: str
    model: str
    variant: str | None

    def __str__(self) -> str:
        if self.variant is None:
            return f"{self.suite}[{self.model}]"
        return f"{self.suite}[{self.model}+{self.variant}]"

    @property
    def sort_key(self) -> tuple[str, str, str]:
        return (self.suite, self.model, self.variant or "")


class Pair(NamedTuple):
    """One case's result in the base, and its result in the head."""

    base: Result
    head: Result

    @property
    def broken(self) -> bool:
        """Whether the case lost its pass, or its selection."""
        base, head = self
        return bool((base.passed and not head.passed) or (base.selected and not head.selected))

    @property
    def fixed(self) -> bool:
        """Whether the case gained a pass, or a selection."""
        base, head = self
        return bool((head.passed and not base.passed) or (head.selected and not base.selected))


@dataclass
class Group:
    """Two columns, case by case. The lists of text hold case ids."""

    base: Column
    head: Column
    only_in: Literal["base", "head"] | None = None  # where the other side has no results at all
    pairs: list[Pair] = field(default_factory=list)  # the same messages, and both scored
    unscored: list[Pair] = field(default_factory=list)  # the same messages, but one has no score
    reworded: list[Pair] = field(default_factory=list)  # other messages
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)  # reworded, or with another expectation
    missing: list[str] = field(default_factory=list)  # may well exist, but have no result

    @property
    def not_run(self) -> list[str]:
        """The cases that lack a result or a score on either side."""
        return sorted(self.missing + case_ids(self.unscored))


@dataclass
class Pairing:
    """Two reports, with their results paired column by column."""

    base: Report
    head: Report  # the same report, for models and for a variant
    groups: list[Group]
    within: Literal["models", "variant"] | None = None

    @property
    def head_name(self) -> str:
        """What a message calls the head."""
        if self.within:
            return "the run"
        return "the head"

    def edits(self, pairs: Iterable[Pair]) -> list[Edit]:
        """The edits between the pairs' configurations.

        Each is listed once, though cases with their own tools have configurations of their own.
        """
        keys = dict.fromkeys((old.configuration, new.configuration) for old, new in pairs)
        found: dict[str, Edit] = {}
        for base_key, head_key in keys:
            base = self.base.configurations.get(base_key)
            head = self.head.configurations.get(head_key)
            if base is None or head is None:
                continue
            if base_key != head_key or base != head:
                for edit in find_edits(base, head):
                    found.setdefault(edit_identity(edit), edit)
        return list(found.values())


def edit_identity(edit: Edit) -> str:
    """A text that equal edits share, and no others."""
    return compact([edit.kind, edit.tool, edit.before, edit.after])


def is_scored(result: Result) -> bool:
    return result.passed is not None and result.selected is not None


def case_ids(pairs: Iterable[Pair]) -> list[str]:
    return [pair.head.case for pair in pairs]


def by_column(report: Report) -> dict[Column, dict[str, Result]]:
    """The results by column, in order, and then by case id."""
    # Plain tuples are several times quicker to make than a Column for every result.
    found: dict[tuple[str, str, str | None], dict[str, Result]] = defaultdict(dict)
    for result in report.results:
        found[result.suite, result.model, result.variant][result.case] = result
    columns = _in_order(map(Column._make, found))
    return {column: found[column] for column in columns}


def pair_reports(base: Report, head: Report) -> Pairing:
    """Pairs two reports, with one group for each column that either has."""
    base_columns, head_columns = by_column(base), by_column(head)
    groups = []
    for column in _in_order(base_columns.keys() | head_columns.keys()):
        base_results = base_columns.get(column, {})
        head_results = head_columns.get(column, {})
        group = _pair_columns(column, column, base_results, head_results)
        group.added = sorted(head_results.keys() - base_results.keys())
        # A complete run shows which cases exist, but it need not have run their variants.
        existing = head_columns.get(column._replace(variant=None), {})
        for case in sorted(base_results.keys() - head_results.keys()):
            if head.complete and case not in existing:
                group.removed.append(case)
            else:
                group.missing.append(case)
        groups.append(group)
    return Pairing(base, head, groups)


def pair_models(report: Report, base: str, head: str) -> Pairing:
    """Pairs two models of one report, with one group for each suite that has either label."""
    columns = by_column(report)
    labels = dict.fromkeys(column.model for column in columns if column.variant is None)
    for label in (base, head):
        if label not in labels:
            raise InputError(f"the report has no model `{label}`", suggest(label, labels))
    if base == head:
        raise InputError(f"both models are `{base}`", "Name two different labels.")

    groups: dict[str, Group] = {}
    for suite, model, _ in columns:
        if model in (base, head) and suite not in groups:
            base_column, head_column = Column(suite, base, None), Column(suite, head, None)
            groups[suite] = _pair_within(base_column, head_column, columns)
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

    groups: dict[Column, Group] = {}
    for column in columns:
        base = column._replace(variant=None)
        if column.variant in (None, variant) and base not in groups:
            groups[base] = _pair_within(base, column._replace(variant=variant), columns)
    return Pairing(report, report, list(groups.values()), "variant")


def _in_order(columns: Iterable[Column]) -> list[Column]:
    return sorted(columns, key=lambda column: column.sort_key)


def _pair_within(base: Column, head: Column, columns: dict[Column, dict[str, Result]]) -> Group:
    """Pairs two columns of one run. A run has one set of cases, so none is added or removed."""
    base_results, head_results = columns.get(base, {}), columns.get(head, {})
    group = _pair_columns(base, head, base_results, head_results)
    group.missing = sorted(base_results.keys() ^ head_results.keys())
    return group


def _pair_columns(
    base: Column, head: Column, base_results: dict[str, Result], head_results: dict[str, Result]
) -> Group:
    """A group of the cases that both columns have. The caller accounts for the others."""
    if not base_results:
        return Group(base, head, only_in="head")
    if not head_results:
        return Group(base, head, only_in="base")
    group = Group(base, head)
    for case in sorted(head_results):
        if case not in base_results:
            continue
        before, after = base_results[case], head_results[case]
        pair = Pair(before, after)
        if _is_reworded(before, after):
            group.reworded.append(pair)
            group.edited.append(case)
            continue
        if _differ(before.expectation_hash, after.expectation_hash):
            group.edited.append(case)
        if is_scored(before) and is_scored(after):
            group.pairs.append(pair)
        else:
            group.unscored.append(pair)
    return group


def _is_reworded(base: Result, head: Result) -> bool:
    return _differ(base.messages_hash, head.messages_hash) or _differ(base.prompt, head.prompt)


def _differ(one: str, other: str) -> bool:
    """Whether two fields are known to differ. A report may leave one out, and then they are not."""
    return one != other and one != "" and other != ""
