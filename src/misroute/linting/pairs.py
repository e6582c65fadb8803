"""Finds the tools that a model could take for each other, without comparing all with all."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from misroute.core.catalogue import Catalogue
from misroute.core.tool import Tool
from misroute.linting.parts import prose_of
from misroute.linting.words import FILLER, GRAMMAR, VERBS, identifiers, words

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
class Pair:
    first: Tool
    second: Tool
    by_name: bool
    by_text: bool

    @property
    def pointers(self) -> int:
        """How many of the two name the other."""
        both_ways = ((self.first, self.second), (self.second, self.first))
        return sum(other.name in identifiers(prose_of(one)) for one, other in both_ways)


class _Profile:
    def __init__(self, index: int, tool: Tool) -> None:
        self.index = index
        self.tool = tool
        name = [VERBS.get(word, word) for word in words(tool.name) if word not in GRAMMAR]
        self.verb = next((word for word in name if word in VERBS), None)
        self.subject = frozenset(name) - FILLER - {self.verb}
        self.target = words(tool.name.partition("_to_")[2])  # sets `usd_to_eur` from `eur_to_usd`
        said = words(tool.description or "")
        self.text = frozenset(VERBS.get(word, word) for word in said) - FILLER
        self.words = self.text | self.subject

    def likeness(self, other: "_Profile") -> float:
        """Above 0 where one request could fit both."""
        if not (self.text and other.text):
            return 0
        if self.tool.description == other.tool.description:
            return 1
        if self.target and other.target and self.target != other.target:
            return 0
        verbs = {self.verb, other.verb}
        if len(verbs) > 1 and verbs not in (_FINDING, *_OVERLAPPING):
            return 0
        shared = len(self.text & other.text) / len(self.text | other.text)
        if shared >= _SAME_TEXT and not self._differs_by_name(other):
            return shared
        narrow, wide = sorted((self.subject, other.subject), key=len)
        extra = wide - narrow
        if not narrow or not narrow <= wide:
            return 0
        if extra == {"id"} or (not extra and verbs != _FINDING):
            return max(shared, _RELATED_TEXT)
        least = _CLOSE_TEXT if verbs == _FINDING else _RELATED_TEXT
        return shared if shared >= least and extra <= self.words & other.words else 0

    def _differs_by_name(self, other: "_Profile") -> bool:
        """Whether each name has a word that its own description bears out and the other lacks."""
        return bool(
            (self.subject & self.text) - other.words and (other.subject & other.text) - self.words
        )


def look_alikes(catalogue: Catalogue) -> list[Pair]:
    tools = list(catalogue.by_name.values())
    names, texts = dict.fromkeys(_by_name(tools)), dict.fromkeys(_by_text(tools))
    return [Pair(*two, by_name=two in names, by_text=two in texts) for two in names | texts]


def _by_name(tools: list[Tool]) -> Iterator[tuple[Tool, Tool]]:
    first_with: dict[tuple[str, ...], Tool] = {}
    for tool in tools:
        name = [VERBS.get(word, word) for word in words(_VERSION.sub("", tool.name))]
        has_direction = bool({"to", "from", "by", "for"} & set(name))  # `usd_to_eur`
        key = tuple(name if has_direction else sorted(name))
        if first_with.setdefault(key, tool) is not tool:
            yield first_with[key], tool


def _by_text(tools: list[Tool]) -> Iterator[tuple[Tool, Tool]]:
    """Each tool with the one that is most like it."""
    profiles = [_Profile(index, tool) for index, tool in enumerate(tools)]
    users: dict[str, list[_Profile]] = defaultdict(list)
    for profile in profiles:
        for word in profile.words:
            users[word].append(profile)

    def rarest(among: frozenset[str]) -> list[str]:
        shared = [word for word in among if len(users[word]) > 1]
        return sorted(shared, key=lambda word: (len(users[word]), word))[:_RARE_WORDS]

    for profile in profiles:
        keys = [*rarest(profile.subject), *rarest(profile.text)]
        others = {other.index for key in keys for other in users[key][:_CANDIDATES]}
        scores = {n: profile.likeness(profiles[n]) for n in sorted(others - {profile.index})}
        if any(scores.values()):
            first, second = sorted((profile.index, max(scores, key=scores.__getitem__)))
            yield tools[first], tools[second]
