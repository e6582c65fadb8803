"""Tools' names and descriptions as words, and which tools are alike in them.

Chinese and Japanese, which have no spaces, come in pairs of characters.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import readable
from misroute.core.text import shorten
from misroute.core.tool import Tool

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_RUN = re.compile(rf"[{_UNSPACED}]+|\d+|[^\W\d_{_UNSPACED}]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_IDENTIFIER = re.compile(r"[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+)*")
_UNSPACED_FILLER = re.compile(
    "获取|查询|得到|用于|用来|一个|这个|相关|信息|数据|工具|函数|功能|参数|待补充|的"
)

_SHORT_PHRASE = 3  # words

# Verbs that mean the same in a tool's name, under the first of them.
_SYNONYMS = (
    "get fetch retrieve read show view load",
    "search find query lookup",
    "list",
    "create add new make insert",
    "update edit modify change set patch",
    "write",
    "delete remove destroy erase",
)
VERBS: dict[str, str] = {}
for _group in _SYNONYMS:
    _verbs = _group.split()
    VERBS |= dict.fromkeys(_verbs, _verbs[0])


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_GRAMMAR = word_set(
    "a an the of to for in on at by with from and or is are be it its this that as all any"
)
# Words that would fit any tool, and placeholders.
FILLER = _GRAMMAR | word_set(
    "get do doe run call execute perform handle process use used return new given specific tool "
    "function func fn method api helper util data info information detail value thing stuff "
    "something result item action operation task request string text parameter param argument arg "
    "input description todo tbd fixme xxx none na n misc foo bar my"
)


def words(text: str) -> list[str]:
    """Returns the words in lower case and the singular. `camelCase` and `snake_case` come apart."""
    found = []
    spaced = _HUMP.sub(" ", unicodedata.normalize("NFKC", text))
    for run in _RUN.findall(spaced):
        if not is_unspaced(run):
            found.append(_singular(run.casefold()))
        elif len(run) == 1:
            found.append(run)
        else:
            for index in range(len(run) - 1):
                found.append(run[index : index + 2])
    return found


def plain_words(text: str) -> list[str]:
    """Returns the words, with one verb for all its synonyms: `fetch` becomes `get`."""
    return [VERBS.get(word, word) for word in words(text)]


def word_runs(said: list[str], length: int) -> set[tuple[str, ...]]:
    """Returns every run of so many words in a row."""
    return {tuple(said[start : start + length]) for start in range(len(said) - length + 1)}


def padded(said: list[str]) -> str:
    """Returns the words with a space on each side, so that `in` matches only whole words."""
    return f" {' '.join(said)} "


def last_word(text: str) -> str:
    found = words(text)
    if not found:
        return ""
    return found[-1]


def adds_nothing(description: str, name: str) -> bool:
    """Whether a description has only the words of the name, their synonyms, and filler."""
    known = FILLER.union(plain_words(name))
    said = words(_UNSPACED_FILLER.sub(" ", description))
    new = []
    for word in said:
        if word not in known and VERBS.get(word, word) not in known:
            new.append(word)
    if new:  # a single Chinese word can do no more than translate the name
        return len(new) == 1 and is_unspaced(new[0])

    # A long name says enough, and a description may well make a sentence of it.
    telling_words = set(said) - FILLER
    if len(telling_words) == 2:
        without_articles = [word for word in said if word not in ("a", "an", "the")]
        return len(without_articles) <= _SHORT_PHRASE or without_articles == words(name)
    return len(telling_words) < 2


def is_unspaced(word: str) -> bool:
    return _IS_UNSPACED.match(word) is not None


def identifiers(text: str) -> set[str]:
    """Returns all that could be a tool's name: `math.sum`, and also `math` and `sum`."""
    found = set()
    for identifier in _IDENTIFIER.findall(text):
        found.add(identifier)
        found.update(identifier.split("."))
    return found


def quoted(description: str) -> str:
    """Returns the start of a description, on one line and in quotes."""
    return readable(shorten(re.sub(r"\s+", " ", description), 60))


def _singular(word: str) -> str:
    if len(word) > 4 and word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("ches", "shes", "sses", "xes")):
        return word[:-2]
    if len(word) > 2 and word.endswith("s") and not word.endswith(("ss", "us", "is")):
        return word[:-1]
    return word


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
