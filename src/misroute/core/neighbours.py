"""Ranks a catalogue's tools by how much their words are like those of one tool."""

import math
from collections import defaultdict

from misroute.core.catalogue import Catalogue
from misroute.core.tool import Tool
from misroute.core.words import FILLER, plain_words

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
