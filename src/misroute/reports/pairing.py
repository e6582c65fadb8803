"""Which results of two reports, two models, or a variant and its base stand for the same case."""

from collections import defaultdict
from collections.abc import Callable, Iterable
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
        variant = "" if self.variant is None else f"+{self.variant}"
        return f"{self.suite}[{self.model}{variant}]"

    @property
    def sort_key(self) -> tuple[str, str, str]:
        return (self.suite, self.model, self.variant or "")


class Pair(NamedTuple):
    base: Result
    head: Result

    @property
    def broken(self) -> bool:
        """It lost its pass, or its selection."""
        base, head = self
        return bool((base.passed and not head.passed) or (base.selected and not head.selected))

    @property
    def fixed(self) -> bool:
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
        return sorted([*self.missing, *(pair.head.case for pair in self.unscored)])


@dataclass
class Pairing:
    base: Report
    head: Report  # the same report, for models and for a variant
    groups: list[Group]
    within: Literal["models", "variant"] | None = None

    def edits(self, pairs: Iterable[Pair]) -> list[Edit]:
        """Each edit once, though cases with their own tools have configurations of their own."""
        found: dict[str, Edit] = {}
        for old, new in dict.fromkeys((a.configuration, b.configuration) for a, b in pairs):
            base, head = self.base.configurations.get(old), self.head.configurations.get(new)
            if base and head and (old != new or base != head):
                for edit in find_edits(base, head):
                    found.setdefault(edit_identity(edit), edit)
        return list(found.values())


def edit_identity(edit: Edit) -> str:
    return compact([edit.kind, edit.tool, edit.before, edit.after])


def is_scored(result: Result) -> bool:
    return result.passed is not None and result.selected is not None


def by_column(report: Report) -> dict[Column, dict[str, Result]]:
    """Results by column, in order, and by case id."""
    found: dict[tuple[str, str, str | None], dict[str, Result]] = defaultdict(dict)
    for result in report.results:
        found[result.suite, result.model, result.variant][result.case] = result
    columns = sorted((Column(*key) for key in found), key=lambda column: column.sort_key)
    return {column: found[column] for column in columns}


def pair_reports(base: Report, head: Report) -> Pairing:
    old, new = by_column(base), by_column(head)
    groups = []
    for column in sorted(old.keys() | new.keys(), key=lambda column: column.sort_key):
        group, lost, gained = _pair(column, column, old, new)
        group.added = gained
        # A complete run shows which cases exist, but it need not have run their variants.
        existing = new.get(column._replace(variant=None), {})
        for case in lost:
            is_gone = head.complete and case not in existing
            (group.removed if is_gone else group.missing).append(case)
        groups.append(group)
    return Pairing(base, head, groups)


def pair_models(report: Report, base: str, head: str) -> Pairing:
    """One group for each suite that has either label."""
    columns = by_column(report)
    labels = dict.fromkeys(column.model for column in columns if column.variant is None)
    for label in (base, head):
        if label not in labels:
            raise InputError(f"the report has no model `{label}`", suggest(label, labels))
    if base == head:
        raise InputError(f"both models are `{base}`", "Name two different labels.")
    heads = [Column(each.suite, head, None) for each in columns if each.model in (base, head)]
    groups = _within(columns, heads, lambda column: column._replace(model=base))
    return Pairing(report, report, groups, "models")


def pair_variant(report: Report, variant: str) -> Pairing:
    """One group for each suite and model: without the variant, and with it."""
    columns = by_column(report)
    names = dict.fromkeys(column.variant for column in columns if column.variant is not None)
    if variant not in names:
        remedy = "Run pytest with --misroute-variant=NAME first."
        remedy = f"{suggest(variant, names)} Or else: {remedy}" if names else remedy
        raise InputError(f"the report has no results for the variant `{variant}`", remedy)
    heads = [each._replace(variant=variant) for each in columns if each.variant in (None, variant)]
    groups = _within(columns, heads, lambda column: column._replace(variant=None))
    return Pairing(report, report, groups, "variant")


def _within(
    columns: dict[Column, dict[str, Result]],
    heads: list[Column],
    base_of: Callable[[Column], Column],
) -> list[Group]:
    groups = []
    for head in dict.fromkeys(heads):
        group, lost, gained = _pair(base_of(head), head, columns, columns)
        group.missing = sorted(lost + gained)  # one run has one set of cases
        groups.append(group)
    return groups


def _pair(
    base: Column,
    head: Column,
    old_columns: dict[Column, dict[str, Result]],
    new_columns: dict[Column, dict[str, Result]],
) -> tuple[Group, list[str], list[str]]:
    """The group, and the cases that only the base has, and only the head."""
    old, new = old_columns.get(base, {}), new_columns.get(head, {})
    group = Group(base, head, None if old and new else "base" if old else "head")
    for case in sorted(case for case in new if case in old):
        before, after = pair = Pair(old[case], new[case])
        reworded = _differ(before.messages_hash, after.messages_hash)
        if reworded or _differ(before.prompt, after.prompt):
            group.reworded.append(pair)
            group.edited.append(case)
            continue
        if _differ(before.expectation_hash, after.expectation_hash):
            group.edited.append(case)
        (group.pairs if is_scored(before) and is_scored(after) else group.unscored).append(pair)
    return group, sorted(old.keys() - new.keys()), sorted(new.keys() - old.keys())


def _differ(one: str, other: str) -> bool:
    """A report may leave these fields out, and then nothing is known to differ."""
    return one != other and bool(one and other)
