"""Finds a closed list of values in a parameter's description."""

import re

EXAMPLE = re.compile(r"e\.g\b|\beg\b|example|such as|\blike\b|etc\b|\.\.\.|如|等", re.IGNORECASE)

_QUOTED = r"""['"`“‘][\w./+ -]{1,30}['"`”’]"""
_CHOICE = rf"(?:{_QUOTED}|[\w+-]{{1,30}})"
_OR = r"(?:,? or |\s?或者?\s?)"
_COMMA = r"\s?[,，、|/]\s?"
_END = r"(?=\s?(?:[.。;；()（）]|$))"
_ANNOUNCED = (
    r"(?:\bone of(?: the following)?"
    r"|\b(?:possible|valid|allowed|supported|accepted) values(?: are)?"
    r"|\b(?:options|choices)(?: are|:)|可选值|取值|可选[:：]|只能是)[为是:：\s\[(]{0,4}"
)
_ANYWHERE = re.compile(
    rf"{_ANNOUNCED}(?P<values>{_CHOICE}(?:(?:{_OR}|{_COMMA}){_CHOICE})+|- {_QUOTED}[^\n]*\n)",
    re.IGNORECASE,
)
# Later sentences tend to speak of special cases, and "(user or team)" of kinds, not of values.
_IN_FIRST_SENTENCE = re.compile(
    rf"(?:: |：|\beither |\b(?:must|can) be )(?P<two>{_CHOICE}(?:{_COMMA}{_CHOICE})*{_OR}{_CHOICE})"
    rf"{_END}|(?:: |[：(（])(?P<three>{_CHOICE}(?:(?:{_OR}|{_COMMA}){_CHOICE}){{2,}}){_END}"
    rf"|(?:^|[,(] ?)(?P<quoted>{_QUOTED}(?:, {_QUOTED}){{0,20}}{_OR}{_QUOTED})",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.。]\s(?!(?:Either|Must be|Can be) )|\n")
_LONGEST = 2000  # characters that are searched


def listed_choices(description: str) -> str | None:
    """Returns the list as it was written. A list of examples is not closed, and gives None."""
    text = description[:_LONGEST]
    if EXAMPLE.search(text):
        return None
    first_sentence = _SENTENCE_END.split(text)[0]
    found = _ANYWHERE.search(text) or _IN_FIRST_SENTENCE.search(first_sentence)
    if found is None:
        return None
    return found[found.lastgroup or 0].strip()
