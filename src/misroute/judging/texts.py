"""Compares texts: loosely, as `$text` does, and with a user's regular expression.

A loose text has no case, no spacing and none of the punctuation of a sentence.
"""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import regex

from misroute.core.errors import CaseError
from misroute.core.jsontext import composed, readable
from misroute.core.limits import PATTERN_SECONDS
from misroute.core.text import shorten

_BOLD = re.compile(r"(?<![\w*/])\*\*([^*]+)\*\*(?![\w*/])")
# A minus sign that starts a number, or a point within one.
_NUMBER_MARK = re.compile(r"(?<![a-z0-9])-(?=\.?\d)|(?<![a-z.])\.(?=\d)")
# Punctuation that is part of a name or a quantity.
_SIGN = re.compile(
    r"[#%‰‱٪@&*_\\§]|\[\]|!="  # C#, 50%, *.py, int[]
    r"|(?<!\d)/|/(?!\d)"
    r"|(?<![\w.!?-])(?:[.!]|--?)(?=[a-z])"  # .NET, --force
    r"|\b[a-z]{1,2}-(?![\w-])"  # the grade A-
)
_TOKEN = re.compile(r"[\w.@/\\:?=&%#~+*-]+")
# What makes a token an address, a path or the name of a file.
_ADDRESS = re.compile(r"[@\\]|(?<!\d)/|\w\.[a-z]")
_ABBREVIATION = re.compile(r"[a-z]{1,2}(?:\.[a-z])+")
# A brace that belongs to no escape and no count. In `/users/{id}`, `regex` would see a fuzzy match.
_PLAIN_BRACE = regex.compile(r"(?:\\[pPN]\{|\\.|\{\d*,?\d*\})(*SKIP)(*FAIL)|\{")


@dataclass
class _Gap:
    """What stands between two characters of a loose text."""

    marks: str = ""  # its punctuation
    signs: str = ""  # the part of that which has a meaning
    has_space: bool = False


def loose_text(text: str) -> str:
    """Returns a text without case, spacing or punctuation. A number keeps its sign and point."""
    return _split(text)[0]


def is_same_text(first: str, second: str) -> bool:
    """Says whether two texts are loosely equal, and agree in the punctuation that has a meaning."""
    return loose_text(first) == loose_text(second) and not punctuation_fault(first, second)


def punctuation_fault(first: str, second: str) -> str | None:
    """Says which punctuation tells two loosely equal texts apart, if any does."""
    loose, first_gaps = _split(first)
    other_loose, second_gaps = _split(second)
    if loose != other_loose:
        return None
    for place in sorted(first_gaps.keys() | second_gaps.keys()):
        one, other = first_gaps[place], second_gaps[place]
        if one.marks == other.marks:
            continue
        if not loose:
            return "punctuation counts in a text that has nothing else"
        is_between_digits = 0 < place < len(loose) and loose[place - 1 : place + 1].isdigit()
        if is_between_digits and not (_is_spacing(one) or _is_spacing(other)):
            return "punctuation between digits counts"
        if one.signs != other.signs and not (_parts_words(one) and _parts_words(other)):
            return "punctuation in a name, an address or a quantity counts"
    return None


def _is_spacing(gap: _Gap) -> bool:
    return gap.has_space and not gap.marks


def _parts_words(gap: _Gap) -> bool:
    """Whether it is an underscore, or a space that an underscore may stand for."""
    return gap.marks == "_" or _is_spacing(gap)


def _split(text: str) -> tuple[str, defaultdict[int, _Gap]]:
    """Returns the loose text, and what was left out before each of its places."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    folded = _BOLD.sub(r"\1", folded.replace("\u2212", "-"))
    number_marks = {mark.start() for mark in _NUMBER_MARK.finditer(folded)}
    signs = _places_of_signs(folded)
    kept: list[str] = []
    gaps: defaultdict[int, _Gap] = defaultdict(_Gap)
    for position, char in enumerate(folded):
        category = unicodedata.category(char)
        if char.isspace():
            gaps[len(kept)].has_space = True
        elif position in number_marks or not category.startswith("P"):
            kept.append(char)
        else:
            if category == "Pd":
                char = "-"
            gaps[len(kept)].marks += char
            if position in signs:
                gaps[len(kept)].signs += char
    return "".join(kept), gaps


def _places_of_signs(folded: str) -> set[int]:
    """Returns the positions at which punctuation has a meaning."""
    places: set[int] = set()
    for sign in _SIGN.finditer(folded):
        places.update(range(*sign.span()))
    for token in _TOKEN.finditer(folded):
        word = token[0].rstrip(".:?")
        if _ADDRESS.search(word) and not _ABBREVIATION.fullmatch(word):
            places.update(range(token.start(), token.start() + len(word)))
    return places


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str) -> regex.Pattern[str]:
    """Compiles a `$regex`, or a pattern of a schema. Raises ValueError if it is not valid."""
    try:
        return regex.compile(_PLAIN_BRACE.sub(r"\\{", composed(pattern)))
    except (regex.error, OverflowError, RecursionError) as error:
        raise ValueError(error) from None


def search(pattern: str, text: str) -> bool:
    """Says whether the text has a match. Raises CaseError if that can't be found out in time."""
    try:
        return compile_pattern(pattern).search(composed(text), timeout=PATTERN_SECONDS) is not None
    except TimeoutError:
        raise too_slow(pattern, text) from None
    except ValueError as error:
        problem = f"the regular expression `{shorten(pattern, 200)}` can't be read: {error}"
        raise CaseError(f"{problem}. Mend it.") from None


def too_slow(pattern: str, text: str) -> CaseError:
    """Returns the error for a search that ran out of time."""
    return CaseError(
        f"the regular expression `{shorten(pattern, 200)}` took more than {PATTERN_SECONDS} "
        f"seconds on {shorten(readable(text), 80)}. Rewrite it so that it can match a text in "
        "only one way: a repeat within a repeat, as in `(a+)+`, is the usual cause."
    )
