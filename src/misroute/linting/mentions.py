"""Finds descriptions that point at a tool which is not there."""

import re
from collections.abc import Iterator

from misroute.core.schemas import enum_of
from misroute.core.tool import Tool
from misroute.linting import parts, rules
from misroute.linting.findings import Finding, Offer
from misroute.linting.words import VERBS, words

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
_CALLED_A_TOOL = re.compile(r"[`'\"”]?(?:\(\))?\s*(?:tool\b|function\b|工具|函数)")
_CALLED_A_FIELD = re.compile(r"[`'\"”]?\s*(?:param|arg|field|method|option|key|value|参数|字段)")


def check(offer: Offer) -> Iterator[Finding]:
    catalogue = offer.catalogue
    terms = {tool: _terms(tool) for tool in catalogue}
    every_term = set().union(*terms.values())
    openings = {*VERBS, *(word for tool in catalogue for word in words(tool.name)[:1])}
    for tool in catalogue:
        prose = parts.prose_of(tool)
        unknown = {}
        for found in _COMPOUND.finditer(prose):
            name, start, end = found[0], found.start(), found.end()
            if name in catalogue or name in terms[tool] or _CALLED_A_FIELD.match(prose, end):
                continue
            is_advised = _ADVICE.search(prose, max(start - 30, 0), start) is not None
            is_like_a_tool = words(name)[0] in openings and name not in every_term
            is_told = (
                is_advised and "_" in name and prose[end:].lstrip("`'\" ").startswith("instead")
            )
            if _CALLED_A_TOOL.match(prose, end) or is_told or (is_advised and is_like_a_tool):
                unknown[name] = f"{tool.name} points at {name}, which is not a tool"
        yield from (Finding(rules.UNKNOWN_TOOL_MENTIONED, text, tool) for text in unknown.values())


def _terms(tool: Tool) -> set[str]:
    """The names and values of a tool's parameters."""
    names = {value.name for value in parts.values_of(tool)}
    choices = [choice for _, schema in parts.schemas_of(tool) for choice in enum_of(schema)]
    return {term for term in [*names, *choices] if isinstance(term, str)}
