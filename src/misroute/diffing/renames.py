"""Follows renamed suites, model labels and case ids, for `diff` and for the gate in pytest."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from misroute.core.configuration import Configuration
from misroute.core.jsontext import compact
from misroute.core.results import Key, Result
from misroute.reports.columns import Column


class Traits(NamedTuple):
    """What a case is known by, apart from its names. An empty text is not known."""

    messages: str
    expectation: str
    configuration: str
    settings: str  # the model's, which outlast an edit to the tools
    model_name: str


class Lookalikes(NamedTuple):
    """Cases with the same messages, of which it can't be told which became which."""

    base: list[Key]
    head: list[Key]


@dataclass
class Matches:
    """What became of the cases that did not keep both their key and their messages."""

    origins: dict[Key, Key] = field(default_factory=dict)  # the base's key, by the head's
    ambiguous: list[Lookalikes] = field(default_factory=list)
    successors: dict[Column, Column] = field(default_factory=dict)  # of each renamed column


# The names that must agree, from the strongest evidence to the weakest.
_AGREEMENTS = (
    ("suite", "model"),
    ("suite", "case"),
    ("model", "case"),
    ("case",),
    ("suite",),
    ("model",),
    (),
)
_TIE_BREAKERS = (
    ("expectation", "configuration"),
    ("expectation", "settings"),
    ("expectation", "model_name"),
    ("configuration",),
    ("settings",),
    ("model_name",),
    ("expectation",),
)


def traits(
    messages: str, expectation: str, key: str, configuration: Configuration | None
) -> Traits:
    """Returns a case's traits, from its hashes and its configuration, whose hash is `key`."""
    if configuration is None:
        return Traits(messages, expectation, key, "", "")
    model = configuration.model
    return Traits(messages, expectation, key, compact(model), str(model.get("model", "")))


def traits_of(result: Result, configurations: Mapping[str, Configuration]) -> Traits:
    """Returns a result's traits. The prompt stands in for the hash that a report left out."""
    messages = result.messages_hash or result.prompt
    configuration = configurations.get(result.configuration)
    return traits(messages, result.expectation_hash, result.configuration, configuration)


def match_leftovers(
    base: Mapping[Key, Traits], head: Mapping[Key, Traits], head_keys: Collection[Key]
) -> Matches:
    """Matches the cases that did not keep both their key and their messages, in linear time.

    They match by their messages, where that is unambiguous. The rest match by id, in their own
    column or in the one that it was renamed to. `head_keys` holds all of the head's keys.
    """
    if not base or not head:
        return Matches()
    matcher = _Matcher(dict(base), dict(head))
    for names in _AGREEMENTS:
        matcher.match_by_messages(names)
    renamed = _renamed_columns(matcher.origins, head_keys)
    matcher.match_by_id(renamed)
    successors = {old: new[0] for old, new in renamed.items()}
    return Matches(matcher.origins, matcher.lookalikes(()), successors)


@dataclass
class _Matcher:
    """A case leaves `base` or `head` when it is matched."""

    base: dict[Key, Traits]
    head: dict[Key, Traits]
    origins: dict[Key, Key] = field(default_factory=dict)

    def match_by_messages(self, names: tuple[str, ...]) -> None:
        for alike in self.lookalikes(names):
            if self._match_if_alone(alike):
                continue
            for tie_breaker in _TIE_BREAKERS:
                self._break_tie(alike, attrgetter(*tie_breaker))
            self._match_if_alone(self._unmatched(alike))

    def match_by_id(self, renamed: Mapping[Column, list[Column]]) -> None:
        for old in list(self.base):
            column = Column.of(old)
            for suite, model, variant in renamed.get(column, [column]):
                new = Key(suite, old.case, model, variant)
                if new in self.head:
                    self._match(old, new)
                    break

    def lookalikes(self, names: tuple[str, ...]) -> list[Lookalikes]:
        """Groups the cases that share their messages, their variant and these names."""
        shared_names = attrgetter("variant", *names)

        def likeness(key: Key, known: Traits) -> Hashable:
            if not known.messages:
                return None
            return known.messages, shared_names(key)

        return self._grouped(self.base, self.head, likeness)

    def _break_tie(self, alike: Lookalikes, trait: Callable[[Traits], Hashable]) -> None:
        base, head = self._unmatched(alike)
        for narrower in self._grouped(base, head, lambda _, known: trait(known)):
            self._match_if_alone(narrower)

    def _grouped(
        self, base: Iterable[Key], head: Iterable[Key], likeness: Callable[[Key, Traits], Hashable]
    ) -> list[Lookalikes]:
        """Returns the groups that have a case on both sides. A likeness of None makes none."""
        groups: dict[Hashable, Lookalikes] = defaultdict(lambda: Lookalikes([], []))
        for key in base:
            groups[likeness(key, self.base[key])].base.append(key)
        for key in head:
            groups[likeness(key, self.head[key])].head.append(key)
        groups.pop(None, None)
        return [group for group in groups.values() if group.base and group.head]

    def _unmatched(self, alike: Lookalikes) -> Lookalikes:
        base = [key for key in alike.base if key in self.base]
        head = [key for key in alike.head if key in self.head]
        return Lookalikes(base, head)

    def _match_if_alone(self, alike: Lookalikes) -> bool:
        if len(alike.base) != 1 or len(alike.head) != 1:
            return False
        self._match(alike.base[0], alike.head[0])
        return True

    def _match(self, old: Key, new: Key) -> None:
        self.origins[new] = old
        del self.base[old]
        del self.head[new]


def _renamed_columns(
    origins: Mapping[Key, Key], head_keys: Collection[Key]
) -> dict[Column, list[Column]]:
    """For each column that the head lacks, those to which its cases went, the commonest first."""
    existing = set(map(Column.of, head_keys))
    moves: dict[Column, Counter[Column]] = defaultdict(Counter)
    for new, old in sorted(origins.items(), key=lambda move: move[0].sort_key):
        if Column.of(old) not in existing:
            moves[Column.of(old)][Column.of(new)] += 1
    renamed = {}
    for column, destinations in moves.items():
        renamed[column] = [destination for destination, _ in destinations.most_common()]
    return renamed
