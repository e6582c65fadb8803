"""Which tools are alike, by the words of their names and descriptions."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from misroute.core.catalogue import Catalogue
from misroute.core.tool import Tool
from misroute.tools.words import FILLER, VERBS, plain_words, words

_DIRECTIONS = {"to", "from", "by", "for"}
_VERSION = re.compile(r"[_-]?[vV]?\d+$|_(new|old)$")
# Each tool is compared with at most this many others for each of its rarest words.
_RARE_WORDS = 4
_CANDIDATES = 30
# Shares of the words of two descriptions that are in both.
_SAME_TEXT = 0.8
_CLOSE_TEXT = 0.5
_RELATED_TEXT = 0.3
# Different verbs that can serve one request. The first two do only if their texts are close.
_FINDING = {"search", "get"}
_OVERLAPPING = ({"search", "list"}, {"write", "create"}, {"write", "update"})


@dataclass(frozen=True)
class LookAlikes:
    """Two tools, in the catalogue's order, and what makes them alike."""

    first: Tool
    second: Tool
    by_name: bool
    by_text: bool


class _Profile:
    """The words of a tool's name and description, for comparing it with another."""

    def __init__(self, tool: Tool) -> None:
        self.tool = tool
        name = plain_words(tool.name)
        self.verb = _first_verb(name)
        self.subject = frozenset(name) - FILLER - {self.verb}
        self.target = words(tool.name.partition("_to_")[2])  # tells `usd_to_eur` from `eur_to_usd`
        self.text = frozenset(plain_words(tool.description or "")) - FILLER
        self.words = self.text | self.subject

    def likeness(self, other: "_Profile") -> float:
        """Returns a score up to 1, which is 0 unless one request could fit both tools."""
        if not self.text or not other.text:
            return 0
        if self.tool.description == other.tool.description:
            return 1
        if self.target and other.target and self.target != other.target:
            return 0
        verbs = {self.verb, other.verb}
        if len(verbs) > 1 and verbs != _FINDING and verbs not in _OVERLAPPING:
            return 0

        shared = len(self.text & other.text) / len(self.text | other.text)
        is_told_apart = self._has_own_subject(other) and other._has_own_subject(self)
        if shared >= _SAME_TEXT and not is_told_apart:
            return shared

        # Otherwise, one name's subject must lie within the other's.
        narrow, wide = sorted((self.subject, other.subject), key=len)
        if not narrow or not narrow <= wide:
            return 0
        extra = wide - narrow
        if extra == {"id"} or (not extra and verbs != _FINDING):
            return max(shared, _RELATED_TEXT)
        least = _CLOSE_TEXT if verbs == _FINDING else _RELATED_TEXT
        if shared >= least and extra <= (self.words & other.words):
            return shared
        return 0

    def _has_own_subject(self, other: "_Profile") -> bool:
        """Whether its name and its description share a word that the other tool lacks."""
        return bool((self.subject & self.text) - other.words)


def _first_verb(name: list[str]) -> str | None:
    for word in name:
        if word in VERBS:
            return word
    return None


def find_look_alikes(catalogue: Catalogue) -> list[LookAlikes]:
    """Returns each pair of tools whose names or whose descriptions are alike."""
    tools = list(catalogue.by_name.values())
    by_name = dict.fromkeys(_by_name(tools))
    by_text = dict.fromkeys(_by_text(tools))
    found = []
    for pair in by_name | by_text:
        first, second = pair
        found.append(LookAlikes(first, second, by_name=pair in by_name, by_text=pair in by_text))
    return found


def _by_name(tools: list[Tool]) -> Iterator[tuple[Tool, Tool]]:
    """Pairs each tool with the first one whose name has the same words."""
    first_with: dict[tuple[str, ...], Tool] = {}
    for tool in tools:
        name = plain_words(_VERSION.sub("", tool.name))
        if _DIRECTIONS.isdisjoint(name):  # in `usd_to_eur`, the order matters
            name.sort()
        first = first_with.setdefault(tuple(name), tool)
        if first is not tool:
            yield first, tool


def _by_text(tools: list[Tool]) -> Iterator[tuple[Tool, Tool]]:
    """Pairs each tool with the one that is most like it, among those that share a rare word."""
    profiles = [_Profile(tool) for tool in tools]
    indexes_with: dict[str, list[int]] = defaultdict(list)
    for index, profile in enumerate(profiles):
        for word in profile.words:
            indexes_with[word].append(index)

    for index, profile in enumerate(profiles):
        candidates: set[int] = set()
        for word in _rarest(profile.subject, indexes_with) + _rarest(profile.text, indexes_with):
            candidates.update(indexes_with[word][:_CANDIDATES])
        candidates.discard(index)

        nearest = None
        highest = 0.0
        for candidate in sorted(candidates):
            likeness = profile.likeness(profiles[candidate])
            if likeness > highest:
                nearest, highest = candidate, likeness
        if nearest is not None:
            yield tools[min(index, nearest)], tools[max(index, nearest)]


def _rarest(among: frozenset[str], indexes_with: dict[str, list[int]]) -> list[str]:
    """Returns the words that the fewest tools have, leaving out those that only one has."""
    shared = [word for word in among if len(indexes_with[word]) > 1]
    shared.sort(key=lambda word: (len(indexes_with[word]), word))
    return shared[:_RARE_WORDS]


_MOST_PER_WORD = 200  # a word that more tools have says little, and would make this quadratic


class Neighbours:
    """Finds a tool's nearest others. The rarer the words that they share, the nearer (TF-IDF)."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._tools = catalogue.own.tools
        self._words: dict[str, list[str]] = {}
        self._positions_with: dict[str, list[int]] = defaultdict(list)
        for position, tool in enumerate(self._tools):
            said = plain_words(f"{tool.name} {tool.description or ''}")
            self._words[tool.name] = sorted(set(said) - FILLER)
            for word in self._words[tool.name]:
                self._positions_with[word].append(position)
        self._lengths = []
        for tool in self._tools:
            self._lengths.append(math.hypot(*map(self._weight, self._words[tool.name])))

    def of(self, name: str, most: int) -> list[Tool]:
        """Returns the nearest tools first. Those that share no word follow in their own order."""
        nearness: dict[int, float] = defaultdict(float)
        for word in self._words[name]:
            for position in self._positions_with[word][:_MOST_PER_WORD]:
                nearness[position] += self._weight(word) ** 2 / self._lengths[position]
        ranked = sorted(nearness, key=lambda position: (-nearness[position], position))
        positions = dict.fromkeys([*ranked, *range(min(most + 1, len(self._tools)))])
        others = []
        for position in positions:
            if self._tools[position].name != name:
                others.append(self._tools[position])
        return others[:most]

    def _weight(self, word: str) -> float:
        return math.log(1 + len(self._tools) / len(self._positions_with[word]))


def overlap(one: set[str], other: set[str]) -> float:
    """Returns the share of all their members that are in both (Dice), or 0 if they have none."""
    return 2 * len(one & other) / (len(one) + len(other) or 1)
