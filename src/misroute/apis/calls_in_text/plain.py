"""Writes the look-alikes in a text as the ASCII characters that they resemble."""

import re
import unicodedata
from functools import lru_cache

import regex

# By Unicode's name. Its list of confusables lacks most of these, and takes a bar for an `l`.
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


def without_invisibles(text: str) -> str:
    return _INVISIBLE.sub("", text)


def plain(text: str) -> str:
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
