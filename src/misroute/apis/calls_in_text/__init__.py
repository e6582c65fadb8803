"""Finds a call that the model wrote into its text, where no application would run it.

A leak has the shape of a call (`shapes`, `records`), and stands as the answer (`quoted`).
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import regex

from misroute.apis.calls_in_text import records, shapes
from misroute.apis.calls_in_text.quoted import stands_as_answer
from misroute.apis.calls_in_text.shapes import Candidate
from misroute.core.catalogue import Catalogue
from misroute.core.text import one_line

# These three bound the work, whatever the text holds.
_EDGE = 20_000  # characters at each end of a text in which every shape is sought
_MOST_SHAPES = 100  # of one kind, in one part of the text
_CONTEXT = 2_000  # characters on each side of a tag between the ends

# Look-alikes of ASCII signs, by Unicode's name.
# Its list of confusables lacks most of these, and takes a bar for an `l`.
_SIGNS = {
    r"LEFT.*ANGLE (?:BRACKET|QUOTATION)|^PRECEDES$": "<",
    r"RIGHT.*ANGLE (?:BRACKET|QUOTATION)|^SUCCEEDS$": ">",
    r"LEFT.*(?:SQUARE|LENTICULAR|SHELL) BRACKET": "[",
    r"RIGHT.*(?:SQUARE|LENTICULAR|SHELL) BRACKET": "]",
    r"LEFT.*CURLY BRACKET": "{",
    r"RIGHT.*CURLY BRACKET": "}",
    r"LEFT.*PARENTHESIS": "(",
    r"RIGHT.*PARENTHESIS": ")",
    r"DOUBLE.*(?:QUOTATION|PRIME|APOSTROPHE)|CORNER BRACKET": '"',
    r"SINGLE.*QUOTATION": "'",
    r"VERTICAL(?: BAR| LINE)?$|BROKEN BAR|^DIVIDES|DENTAL CLICK|IDEOGRAPH-4E28$": "|",
    r"LOW LINE|LOW MACRON|LOWER ONE EIGHTH BLOCK|UNDERTIE": "_",
    r"PALOCHKA": "l",
}
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}+")
_LETTER = r"[\p{Lu}\p{Ll}\p{Nd}]"
_UNUSUAL = regex.compile(
    r"(?P<title>[《«][\p{L}\s]++[》»])"  # as in 《Tool Use》, which is no tag
    rf"|(?P<word>(?<!{_LETTER})[A-Za-z0-9]*+{_LETTER}++)"
    r"|(?P<sign>[^\x00-\x7f])"
)


def leaked_call(text: str, offered: Catalogue) -> str | None:
    """Returns the start of the call that leaked into the text, or None if the text is a reply."""
    text = _INVISIBLE.sub("", text)
    plain_text = _plain(text)
    for lead_in, span in _parts(plain_text):
        part = lead_in + plain_text[span]
        standing = []
        for find in (shapes.call_tags, records.calls, shapes.labelled, shapes.bound_names):
            for shape in islice(find(part, offered), _MOST_SHAPES):
                if stands_as_answer(part, shape):
                    standing.append(shape)
                    break
        if standing:
            return _quote(lead_in + text[span], standing)
    return None


def _parts(text: str) -> Iterator[tuple[str, slice]]:
    """Yields the parts of a text to search: all of it, or its ends and what is around a tag.

    Each has a lead-in, so that what was cut in mid-line does not seem to start one.
    """
    if len(text) <= 2 * _EDGE:
        yield "", slice(None)
        return
    yield "", slice(_EDGE)
    yield "and ", slice(-_EDGE, None)
    for tag in islice(shapes.CALL_TAG.finditer(text, _EDGE), _MOST_SHAPES):
        yield "and ", slice(tag.start() - _CONTEXT, tag.end() + _CONTEXT)


def _quote(text: str, standing: list[Candidate]) -> str:
    start = min(shape.start for shape in standing)
    while start > 0 and not text[start - 1].isspace():
        start -= 1
    return one_line(text[start : start + 1000], 160)


def _plain(text: str) -> str:
    """Returns the text with look-alikes replaced. Each character keeps its position."""
    if text.isascii():
        return text
    return _UNUSUAL.sub(_plain_stretch, text)


def _plain_stretch(found: regex.Match[str]) -> str:
    """Replaces all of a word or none of it, so that one in another script stays what it is."""
    replaced = "".join(map(_plain_character, found[0]))
    if found["title"] or not replaced.isascii():
        return found[0]
    return replaced


@lru_cache(maxsize=65536)
def _plain_character(char: str) -> str:
    compatible = unicodedata.normalize("NFKC", char)
    if len(compatible) == 1 and compatible.isascii():
        return compatible
    name = unicodedata.name(char, "")
    for pattern, sign in _SIGNS.items():
        if re.search(pattern, name):
            return sign
    if name.startswith("CJK"):  # so that a Chinese text doesn't wait for the list
        return char
    twin = _twin(char) or _twin(char.upper()).lower() or char
    if twin == "l" and char.isupper():  # the list doesn't tell the two apart
        return "I"
    return twin


def _twin(char: str) -> str:
    """Returns the ASCII character that Unicode lists as confusable with this one, or nothing."""
    from confusable_homoglyphs.confusables import confusables_data  # slow to import

    for entry in confusables_data.get(char, ()):
        if len(entry["c"]) == 1 and entry["c"].isascii():
            return str(entry["c"])
    return ""
