"""Tells from the words of a request which case it belongs to.

A clue is a text that a case was given: its `{id}`, its prompt, or an answer. A text that the
application also sends of its own accord, such as an example in its system prompt, is no clue.
"""

import contextlib
import html
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import Any

from misroute.app.proxy.exchanges import Exchange
from misroute.core.jsontext import JsonObject, texts_in
from misroute.files.jsonfile import parse_json

_SHORTEST_CLUE = 8  # in letters, digits and spaces; a shorter text turns up by chance
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")


@lru_cache(maxsize=4096)
def _fold_line(line: str) -> str:
    line = _ESCAPE.sub(lambda escape: chr(int(escape[1] or "20", 16)), html.unescape(line))
    return " ".join(re.findall(r"\w+", unicodedata.normalize("NFKC", line).casefold()))


def _folded_lines(value: Any) -> list[str]:
    lines: list[str] = []
    for text in texts_in(value):
        lines += filter(None, map(_fold_line, text.splitlines()))
    return lines


def fold(value: Any) -> str:
    """Returns the words of a JSON value's texts, unescaped and in lower case, between spaces."""
    return f" {' '.join(_folded_lines(value))} "


class Words:
    """What a request says, apart from its tools."""

    def __init__(self, exchange: Exchange) -> None:
        body: Any = None
        if exchange.sent:
            body = exchange.sent.fields
        elif exchange.raw:
            body = exchange.raw.body
        self.lines = _folded_lines(body)
        self.text = f" {' '.join(self.lines)} "


class Told:
    """All that one play of a case was given, folded."""

    def __init__(self, play_id: str, prompt: str, case_input: JsonObject) -> None:
        self.id = fold(play_id)
        self.prompt = fold(prompt)
        self.text = self.id + self.prompt + fold(case_input)
        self.clues = [self.id]

    def resembles(self, other: "Told") -> bool:
        return self.prompt in other.text or other.prompt in self.text


class Evidence:
    """What one run has learnt about the application's requests. It takes no lock of its own."""

    def __init__(self) -> None:
        self._own_lines: set[str] = set()  # what the application says of its own accord
        self._own_text = bytearray(b" ")
        self._shows_id: bool | None = None
        # The clues of cases that are over, by one or two of their words: whether a user gave each.
        self._past: dict[tuple[str, ...], dict[str, bool]] = {}

    @property
    def shows_id(self) -> bool:
        """Whether each request so far has held its case's `{id}`."""
        return bool(self._shows_id)

    def is_own_text(self, text: str) -> bool:
        return text.encode() in self._own_text

    def is_clue(self, text: str) -> bool:
        return len(text.strip()) >= _SHORTEST_CLUE and not self.is_own_text(text)

    def tell(self, told: Told, text: str) -> None:
        """Adds a text to what a case was given. Of JSON, the application may use just one value."""
        pieces = [fold(text)]
        with contextlib.suppress(ValueError):
            pieces += [f" {line} " for line in _folded_lines(parse_json(text.encode()))]
        for piece in pieces:
            told.text += piece
            if piece not in told.clues and self.is_clue(piece):
                told.clues.append(piece)

    def owners(self, words: Words, inside: list[Told]) -> list[Told] | None:
        """Returns the cases that were given every clue in a request, or None if it holds none."""
        found = []
        for told in inside:
            found += [clue for clue in told.clues if clue in words.text]
        if not found:
            return None
        return [told for told in inside if all(clue in told.text for clue in found)]

    def past_clues(self, words: Words, inside: list[Told]) -> dict[str, bool]:
        """Returns the clues in a request that only cases which are over were given."""
        found = {}
        tokens = words.text.split()
        for key in self._past.keys() & {*pairwise(tokens), *zip(tokens)}:
            for clue, is_from_user in self._past[key].items():
                is_past = clue in words.text and not any(clue in told.text for told in inside)
                if is_past and not self.is_own_text(clue):
                    found[clue] = is_from_user
        return found

    def learn(self, words: Words, owner: Told) -> None:
        """Notes the rest of a request whose case is known as the application's own text."""
        self._shows_id = self._shows_id is not False and owner.id in words.text
        for line in words.lines:
            if line in self._own_lines or f" {line} " in owner.text:
                continue
            rest = f" {line} "
            for clue in owner.clues:
                rest = rest.replace(clue, " | ")
            self.learn_own([rest.strip()])

    def learn_own(self, lines: Iterable[str]) -> None:
        for line in lines:
            if line not in self._own_lines:
                self._own_lines.add(line)
                self._own_text += f"{line} ".encode()

    def remember(self, told: Told) -> None:
        """Keeps the clues of a case that is over, each under its least used pair of words."""
        for clue in told.clues:
            tokens = clue.split()
            keys: list[tuple[str, ...]] = [*pairwise(tokens)] or [tuple(tokens)]
            key = min(keys, key=lambda key: len(self._past.get(key, ())))
            self._past.setdefault(key, {})[clue] = clue in (told.id, told.prompt)

    def forget_past(self) -> None:
        """For a new process, which knows of no earlier case."""
        self._past.clear()
