"""Pairs of results that stand for the same case, in groups. `pairer.py` finds them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from misroute.core.edits import Edit
from misroute.core.jsontext import compact
from misroute.core.results import Report, Result
from misroute.diffing.broken import Renames, got_worse, how_broken, is_excused
from misroute.diffing.renames import Column as Column
from misroute.suites.checks import edited_functions
from misroute.tools.comparing import find_edits


@dataclass(slots=True)
class Pair:
    """One case's result in the base, and its result in the head. It unpacks to those two."""

    base: Result
    head: Result
    renames: Renames = field(default_factory=dict)  # of tools, between the two configurations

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
        return got_worse(base, head, self.renames) and is_excused(base, head, self.renames)

    @property
    def fell(self) -> bool:
        """Whether its first answers lost their pass or their selection, as the statistics count."""
        base, head = self
        return bool((base.passed and not head.passed) or (base.selected and not head.selected))

    @property
    def fixed(self) -> bool:
        """Whether the case gained a pass, or a selection."""
        base, head = self
        return bool((head.passed and not base.passed) or (head.selected and not base.selected))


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
    return compact([edit.kind, edit.tool, edit.before, edit.after, edit.agent])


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
    columns = in_order(map(Column._make, found))
    return {column: found[column] for column in columns}


def in_order(columns: Iterable[Column]) -> list[Column]:
    return sorted(columns, key=lambda column: column.sort_key)


def is_reworded(base: Result, head: Result) -> bool:
    return _differ(base.messages_hash, head.messages_hash) or _differ(base.prompt, head.prompt)


def _differ(one: str, other: str) -> bool:
    """Whether two fields are known to differ. A report may leave one out, and then they are not."""
    return one != other and one != "" and other != ""
