"""Finds descriptions that point at a tool which is not there."""

import re
from collections.abc import Iterator

from misroute.core.schemas import enum_of
from misroute.core.tool import Tool
from misroute.core.words import VERBS, words
from misroute.linting import parts, rules
from misroute.linting.findings import Finding, Offer

# Only a compound such as `get_order` or `getOrder` can be told from a plain word.
_COMPOUND = re.compile(
    r"(?<![A-Za-z0-9_./:@$=-])[a-z][a-z0-9]*(?:(?:_[a-z0-9]+)+|(?:[A-Z][a-z0-9]+)+)"
    r"(?![A-Za-z0-9_=/-]|\.[a-z]|:\S)"
)
_ADVICE = re.compile(
    r"(?:\b(?:use|using|call|calling|see|via|prefer|try|run|from|by|after|before|with|than|instead"
    r" of|unlike)\s+(?:the\s+)?|(?:用|通过|参见)\s*)[`'\"“]?$",
    re.IGNORECASE,
)
_ADVICE_REACH = 30  # characters before the name
_CALLED_A_TOOL = re.compile(r"[`'\"”]?(?:\(\))?\s*(?:tool\b|function\b|工具|函数)")
_CALLED_A_FIELD = re.compile(r"[`'\"”]?\s*(?:param|arg|field|method|option|key|value|参数|字段)")


def check(offer: Offer) -> Iterator[Finding]:
    catalogue = offer.catalogue
    every_term: set[str] = set()
    first_words = set(VERBS)  # with which a tool's name might start
    for tool in catalogue:
        every_term |= _terms(tool)
        first_words.update(words(tool.name)[:1])

    for tool in catalogue:
        own_terms = _terms(tool)
        reported = set()
        for compound in _COMPOUND.finditer(parts.prose_of(tool)):
            name = compound[0]
            if name in catalogue or name in own_terms or name in reported:
                continue
            is_named_like_a_tool = words(name)[0] in first_words and name not in every_term
            if _speaks_of_a_tool(compound, is_named_like_a_tool):
                reported.add(name)
                message = f"{tool.name} points at {name}, which is not a tool"
                yield Finding(rules.UNKNOWN_TOOL_MENTIONED, message, tool)


def _speaks_of_a_tool(compound: re.Match[str], is_named_like_a_tool: bool) -> bool:
    """Whether the words around a compound show that it is meant as a tool's name."""
    prose = compound.string
    start, end = compound.span()
    if _CALLED_A_FIELD.match(prose, end):
        return False
    if _CALLED_A_TOOL.match(prose, end):
        return True
    if not _ADVICE.search(prose, max(start - _ADVICE_REACH, 0), start):
        return False
    if is_named_like_a_tool:
        return True
    return "_" in compound[0] and prose[end:].lstrip("`'\" ").startswith("instead")


def _terms(tool: Tool) -> set[str]:
    """Returns the names of a tool's parameters, and the texts in their enums."""
    terms = set()
    for value in parts.values_of(tool):
        if value.name is not None:
            terms.add(value.name)
    for _, schema in parts.schemas_of(tool):
        for choice in enum_of(schema):
            if isinstance(choice, str):
                terms.add(choice)
    return terms
