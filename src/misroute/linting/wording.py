"""Whether names and descriptions let a model choose a tool, and send it to none that is gone."""

import re
from collections.abc import Iterator

from misroute.core.schemas import enum_of
from misroute.core.text import count
from misroute.core.tool import Tool
from misroute.linting import parts, rules
from misroute.linting.findings import Finding, Offer
from misroute.linting.parts import prose_of
from misroute.tools.similarity import LookAlikes
from misroute.tools.words import FILLER, VERBS, adds_nothing, identifiers, quoted, word_set, words

_MANY_TOOLS = 20
_EMPTY_VERBS = word_set("do perform process call function")
# These are filler in a description, but real things in many applications.
_EMPTY = FILLER - word_set("action call function item process request task text")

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

_RETIRED = r"(?:deprecated|obsolete|no longer supported)"
_IS_RETIRED = rf"(?:is|was|has been|will be)(?: now| being)? {_RETIRED}"
# What a tool says of itself, unlike "List deprecated packages" or "`sort` is deprecated".
_ADMISSION = re.compile(
    rf"(?:^|[.!\n])[\W_]{{0,8}}(?:(?:note|warning)\W{{1,4}})?{_RETIRED}"
    r"(?! +(?!(?:in|since|as|use|please|and|tool|function|alias|do)\b)\w)"
    rf"|[(\[]{_RETIRED}(?:[)\]] *(?:$|[.\n])|[,;:] use)"
    rf"|\bthis(?: (?:tool|function|endpoint|method|command|api|skill))? {_IS_RETIRED}"
    r"|(?:^|[。【\[(（]|[此该本](?:工具|接口|函数))已(?:弃用|废弃|过时)",
    re.IGNORECASE,
)
_OPENING = r"\s*(?:the\s+)?(?:old\s+|legacy\s+)?[`'\"“]?$"
_WARNS_OFF = re.compile(
    r"(?:\b(?:replaces|supersedes|instead of|than|unlike|over|avoid|formerly|deprecated|not|never"
    r"|(?:not|never|don't) (?:use|call)|(?:successor|replacement) (?:to|of|for))"
    rf"|取代|替代|代替|不要(?:使用|用|调用)){_OPENING}",
    re.IGNORECASE,
)
_ADVISES = re.compile(rf"(?:\b(?:use|using|call|calling|see|via|try|prefer)|用){_OPENING}|`$", re.I)
_CALLED_RETIRED = re.compile(
    rf"[`'\"”]?(?: tool)?,? (?:(?:which )?{_IS_RETIRED}|\({_RETIRED})", re.IGNORECASE
)
_REACH = 40  # characters before the name


def check(offer: Offer) -> Iterator[Finding]:
    catalogue = offer.catalogue
    for tool in catalogue.own:
        yield from _description(tool)
        if _says_nothing(tool.full_name):
            yield Finding(rules.VAGUE_NAME, f"{tool.name} doesn't say what it acts on", tool)

    for pair in offer.look_alikes:
        names = f"{pair.first.name} and {pair.second.name}"
        if pair.by_name and _pointers(pair) < 2:
            yield Finding(rules.SIMILAR_NAMES, f"{names} look alike", pair.first, pair.second)
        if pair.by_text and _pointers(pair) == 0:
            message = f"{names} overlap, and neither names the other"
            yield Finding(rules.SIMILAR_TOOLS, message, pair.first, pair.second)

    if len(catalogue.in_view) > _MANY_TOOLS and not offer.has_filter:
        tools = count(len(catalogue.in_view), "tool")
        tokens = f"an estimated {catalogue.in_view.estimated_tokens:,} tokens"
        yield Finding(rules.MANY_TOOLS, f"every request holds {tools}, {tokens}")
    yield from _unknown_mentions(offer)
    yield from _deprecated_mentions(offer)


def _description(tool: Tool) -> Iterator[Finding]:
    description = (tool.description or "").strip()
    if not description:
        if not tool.is_skill:  # in a skill it is an error
            yield Finding(rules.MISSING_DESCRIPTION, f"{tool.name} has no description", tool)
    elif adds_nothing(description, tool.name):
        message = f"{tool.name} is described only as {quoted(description)}"
        yield Finding(rules.VAGUE_DESCRIPTION, message, tool)


def _says_nothing(name: str) -> bool:
    """Whether a name has only verbs and filler, as `get_data` or `perform_action` has."""
    if not name:
        return False  # that is an invalid name
    said = []
    for word in words(name):
        if len(word) != 1 and not word.isdigit():
            said.append(word)
    telling_words = set(said)
    if said and said[0] in _EMPTY_VERBS:
        telling_words = set(said[1:]) - {"action"}
    return not telling_words.difference(_EMPTY, VERBS)


def _pointers(pair: LookAlikes) -> int:
    """Returns how many of the two name the other in their descriptions."""
    first_points = pair.second.name in identifiers(prose_of(pair.first))
    second_points = pair.first.name in identifiers(prose_of(pair.second))
    return [first_points, second_points].count(True)


def _unknown_mentions(offer: Offer) -> Iterator[Finding]:
    catalogue = offer.catalogue
    every_term: set[str] = set()
    first_words = set(VERBS)  # with which a tool's name might start
    for tool in catalogue:
        every_term |= _terms(tool)
        first_words.update(words(tool.name)[:1])

    for tool in catalogue:
        own_terms = _terms(tool)
        reported = set()
        for compound in _COMPOUND.finditer(prose_of(tool)):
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


def _deprecated_mentions(offer: Offer) -> Iterator[Finding]:
    deprecated = [tool for tool in offer.catalogue if _is_deprecated(tool)]
    if not deprecated:
        return
    for tool in offer.catalogue:
        prose = prose_of(tool)
        for other in deprecated:
            if other is not tool and _points_at(prose, other.name):
                message = f"{tool.name} points at {other.name}, which is deprecated"
                yield Finding(rules.DEPRECATED_TOOL_MENTIONED, message, tool, other)


def _is_deprecated(tool: Tool) -> bool:
    description = tool.description or ""
    if tool.annotations.get("deprecated") is True or _ADMISSION.search(description):
        return True
    if isinstance(tool.parameters, dict) and tool.parameters.get("deprecated") is True:
        return True
    own_mentions = _places(description, tool.name)
    return any(_CALLED_RETIRED.match(description, end) for _, end in own_mentions)


def _points_at(prose: str, name: str) -> bool:
    """Whether the prose names the tool, other than to warn of it. A plain word takes a "use"."""
    for start, end in _places(prose, name):
        reach = max(start - _REACH, 0)
        if _WARNS_OFF.search(prose, reach, start) or _CALLED_RETIRED.match(prose, end):
            continue
        if len(words(name)) > 1 or _ADVISES.search(prose, reach, start):
            return True
    return False


def _places(prose: str, name: str) -> list[tuple[int, int]]:
    if not name or name not in prose:
        return []
    pattern = rf"(?<![A-Za-z0-9_-]){re.escape(name)}(?![A-Za-z0-9_-])"
    return [found.span() for found in re.finditer(pattern, prose)]
