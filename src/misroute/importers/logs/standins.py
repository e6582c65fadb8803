"""Keeps secrets and personal data out of one case, so that it still asks the same of the model.

Stand-ins are numbered in the order in which the case has them. So the same request always gives
the same text, and no stand-in tells anything of its original.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import Any

import regex

from misroute.core.jsontext import JsonObject
from misroute.core.secrets import scrub
from misroute.importers.keys import MARK, keys_in, replaced
from misroute.importers.logs import numbers
from misroute.importers.logs.numbers import Number, digits_of
from misroute.importers.logs.redaction import Rewriter

EMAIL = "e-mail addresses"
KEY = "keys, tokens and passwords"

_LETTER = r"\p{Latin}\p{Cyrillic}\p{Greek}\d"  # not of scripts that put no space between words
_ADDRESS = regex.compile(
    rf"(?<![{_LETTER}])[{_LETTER}_][{_LETTER}_.+'-]{{0,63}}(@|%40)(?!\dx\.|github\.com:)"
    rf"(?:[{_LETTER}-]{{1,63}}\.){{1,8}}(?:\p{{Latin}}{{2,24}}|\p{{Cyrillic}}{{2,8}})"
)
_NUMBER_START = re.compile(
    r"(?=[(+\d])(?:\(?\+\(?\d|(?<![A-Za-z\d_+])(?<![A-Z\d][.-])(?<![a-f]-)\(?\d)"
)
_NUMBER = re.compile(r"[(+]{0,2}\d{1,20}(?:(?:[ ./-]| - | ?\(|\)[ -]?)\d{1,20}){0,8}")
_NUMBER_END = re.compile(r"\d(?![A-Za-wyz\d_]|[.:-]\d|-[a-f\d]{4}|\))")
_LAST_FOUR = re.compile(r"(?:last|ending|ends|[*x•]{4})\D{0,12}4?\W*$")
_CONTEXT = 50  # characters before a number
_MOST_REPEATED = 200  # secrets that are looked for in the rest of a case


class StandIns(Rewriter):
    """Rewrites the parts of one case."""

    def __init__(self, *, public: str = "", keep_personal: bool = False) -> None:
        """What `public` holds stays: the model will see that text as it is."""
        super().__init__()
        self._keep_personal = keep_personal
        self._public = _public_values(public)
        self._secrets: dict[str, None] = {}
        self._numbers: dict[str, Number] = {}  # by each way to dial or write it
        self._others: set[str] = set()  # numbers that the case calls something else
        self._last_fours: dict[str, Number] = {}
        self._given: dict[tuple[str, str], str] = {}  # by kind and original
        self._taken: set[str] = set()
        self._supplies: dict[Any, Iterator[str]] = {}
        self._before = ""  # the end of the last text, which may have asked for a number
        self._is_reading = False

    def continued(self) -> "StandIns":
        """Returns a copy that goes on from the stand-ins given so far, as those in the tools."""
        other = StandIns(keep_personal=self._keep_personal)
        other._public = self._public
        other._given = dict(self._given)
        other._taken = set(self._taken)
        return other

    def read(self, messages: list[JsonObject], arguments: Any = None) -> None:
        """Looks through a case first, as an argument's name may tell what a number is."""
        self._is_reading = True
        self.data(arguments)
        self.messages(messages)
        self._is_reading = False
        self._before = ""

    def counts(self) -> Counter[str]:
        """Returns how many different values of each kind were replaced."""
        return Counter(kind for kind, _ in self._given)

    def expected(self, arguments: JsonObject) -> JsonObject:
        """Returns those arguments that the model can still know. Rewrite the request first."""
        known: JsonObject = {}
        for name, value in arguments.items():
            given = len(self._given)
            rewritten = self.data({name: value})
            if str(rewritten).count(MARK) == str(value).count(MARK) and given == len(self._given):
                known |= rewritten
            while len(self._given) > given:  # the request doesn't hold it
                self._given.popitem()
        return known

    def text(self, text: str, name: str = "") -> str:
        text = scrub(text)  # a variable's secret gets the variable's name
        spans = list(keys_in(text, name))
        if self._is_reading:
            for start, end in spans[: _MOST_REPEATED - len(self._secrets)]:
                if end - start > 5 and not re.fullmatch("[A-Z]?[a-z]{1,8}", text[start:end]):
                    self._secrets[text[start:end]] = None
        else:
            for secret in filter(text.__contains__, self._secrets):
                spans += [found.span() for found in re.finditer(re.escape(secret), text)]
            for start, end in spans:
                self._given[KEY, text[start:end]] = MARK
        text = replaced(text, [(start, end, MARK) for start, end in spans])
        if self._keep_personal:
            return text
        if "@" in text or "%40" in text or "＠" in text:
            text = replaced(text, list(self._addresses(text)))
        return replaced(text, list(self._phones_and_cards(text, name)))

    def _addresses(self, text: str) -> Iterator[tuple[int, int, str]]:
        for found in _ADDRESS.finditer(_plain(text)):
            address = found[0].lower().replace("%40", "@")
            if not self._is_reading and address not in self._public:
                supply = (f"person{serial}@example.com" for serial in count(1))
                stand_in = self._stand_in((EMAIL, address), EMAIL, supply)
                yield found.start(), found.end(), stand_in.replace("@", found[1])

    def _phones_and_cards(self, text: str, name: str) -> Iterator[tuple[int, int, str]]:
        plain = _plain(text)
        lead = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name) + " "
        if name in ("content", "text"):
            lead, self._before = self._before, plain[-_CONTEXT:] + " "
        done = 0
        for first in _NUMBER_START.finditer(plain):
            start = first.start()
            run = _NUMBER.match(plain, start)
            if start < done or run is None or len(run[0]) < 4:
                continue
            before = (lead + plain[max(0, start - _CONTEXT) : start])[-_CONTEXT:].lower()
            is_inside = start > done + 1 and re.search(r"\b\w{3}\d $", before)
            if is_inside and re.match(r"\d{1,4} ", run[0]):
                continue  # a group of a longer number, such as an IBAN
            for end in range(run.end(), start, -1):
                if not _NUMBER_END.match(plain, end - 1):
                    continue
                if end < run.end() and re.fullmatch(r"(\d{4} ){2,}\d{4}", plain[start : end + 5]):
                    continue
                if number := self._number(plain[start:end], before):
                    done = end
                    if not self._is_reading and number.digits not in self._public:
                        yield start, end, self._written_like(text[start:end], number)
                    break

    def _number(self, written: str, before: str) -> Number | None:
        digits = digits_of(written)
        if written in self._last_fours and _LAST_FOUR.search(before):
            return self._last_fours[written]
        if not 7 <= len(digits) <= 19:
            return None
        known = self._numbers.get(digits.lstrip("0"))
        if known and not (self._is_reading and "+" in written):  # which tells the country for sure
            return known
        if numbers.is_called_otherwise(before):
            self._others.add(digits)
        if written in self._others and not numbers.is_named(before):
            return None
        number = numbers.read_number(written, before)
        if number:
            code = number.country_code
            for lead in ("", code, code + "0"):
                self._numbers[lead + number.digits] = number
            self._numbers[digits.lstrip("0")] = number
            if number.kind == numbers.CARD:
                self._last_fours[digits[-4:]] = number
        return number

    def _written_like(self, written: str, number: Number) -> str:
        """Puts the stand-in's digits in the place of the last ones, each in the same script."""
        sort = (number.region or number.digits[:2], len(number.digits))
        digits = list(self._stand_in((number.kind, number.digits), sort, numbers.made_up(number)))
        characters = []
        for character in reversed(written):
            if character.isdecimal() and digits:
                character = chr(ord(character) - int(character) + int(digits.pop()))
            characters.append(character)
        return "".join(reversed(characters))

    def _stand_in(self, original: tuple[str, str], sort: Any, supply: Iterator[str]) -> str:
        supply = self._supplies.setdefault(sort, supply)
        while original not in self._given:
            made = next(supply)
            is_real = made == original[1] or made in self._numbers or made in self._public
            if not is_real and made not in self._taken:
                self._taken.add(made)
                self._given[original] = made
        return self._given[original]


def _public_values(text: str) -> frozenset[str]:
    """Returns the addresses in a text, and each number with and without what may lead it."""
    values = {found[0].lower() for found in _ADDRESS.finditer(text)}
    for found in _NUMBER.finditer(text):
        digits = digits_of(found[0])
        values.update(digits[lead:] for lead in range(5))
    return frozenset(values)


def _plain(text: str) -> str:
    """Returns a text of the same length, with ASCII for other digits, dashes and wide signs."""
    if text.isascii():
        return text
    return "".join(map(_plain_character, text))


@cache
def _plain_character(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    if character in "‐‑‒–−ー":
        return "-"
    narrow = unicodedata.normalize("NFKC", character)
    if len(narrow) == 1 and not narrow.isdecimal():
        return narrow
    return character
