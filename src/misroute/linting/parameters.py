"""Whether a schema tells a model what to put into the arguments."""

import re
from collections.abc import Iterator

from misroute.core.catalogue import Catalogue
from misroute.core.text import listing
from misroute.core.tool import Tool
from misroute.linting import parts, rules
from misroute.linting.findings import Finding, Offer
from misroute.linting.parts import Value
from misroute.tools.words import adds_nothing, identifiers, last_word, quoted, words

_DEEPEST = 3
_SPELT_OUT = ("enum", "const", "format", "pattern", "examples", "example")
_DATE_WORDS = ("date", "datetime", "timestamp", "deadline")
# "Search query" or "Text to find" is all there is to say of free text.
_FREE_TEXT = ("query", "text", "title", "body", "description")
_EMPTY_NAME = re.compile(r"(?:arg|param|parameter|p|var)_?\d+|arg|param|foo|bar")
_FORMAT = re.compile(
    r"\d|yyyy|\biso|uuid|\bsha\b|hash|cve|format|unix|epoch|"
    r"numeric|start(s|ing) with|prefix|returned|obtain|"
    r"\bfrom (a|an|the)\b|格式|返回|开头",
    re.IGNORECASE,
)

_EXAMPLE = re.compile(r"e\.g\b|\beg\b|example|such as|\blike\b|etc\b|\.\.\.|如|等", re.IGNORECASE)

# How a description lists the values that a parameter takes.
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


def check(offer: Offer) -> Iterator[Finding]:
    for tool in offer.catalogue:
        for value in parts.parameters_of(tool):
            yield from _parameter(tool, value, offer.catalogue)
        yield from _structure(tool)
    yield from _left_open(offer)


def is_date(value: Value) -> bool:
    """Whether its format, its name or its description shows that a value is a date."""
    for schema in value.schemas:
        if schema.get("format") in ("date", "date-time"):
            return True
    if value.types != {"string"} or value.has("enum"):
        return False

    name = words(value.name or "")
    if name and name[-1] in ("format", "field", "type"):  # a setting, such as `date_format`
        return False
    if name and (name[0] in _DATE_WORDS or name[-1] in _DATE_WORDS):
        return True
    return name in (["since"], ["until"]) or "yyyy-mm-dd" in value.description.lower()


def _parameter(tool: Tool, value: Value, catalogue: Catalogue) -> Iterator[Finding]:
    name = value.name or ""
    description = value.description
    subject = f"{tool.name}: {value.label}"
    if _EMPTY_NAME.fullmatch(name):
        yield Finding(rules.VAGUE_NAME, f"{subject} doesn't say what it holds", tool)
    if value.has(*_SPELT_OUT) or _is_in_docstring(name, tool):
        return
    if not description and not value.has("properties"):
        yield Finding(rules.MISSING_PARAMETER_DESCRIPTION, f"{subject} has no description", tool)
    if value.types != {"string"}:
        return

    kind = _formatted_kind(value)
    if kind and not _shows_format(value, catalogue):
        yield Finding(rules.MISSING_FORMAT, f"{subject} is {kind} with no format or example", tool)
    elif description and adds_nothing(description, name) and last_word(name) not in _FREE_TEXT:
        message = f"{subject} is described only as {quoted(description)}"
        yield Finding(rules.VAGUE_PARAMETER_DESCRIPTION, message, tool)
    if kind is None:
        choices = _listed_choices(description)
        if choices:
            message = f"{subject} has no enum for {quoted(choices)}"
            yield Finding(rules.CHOICES_IN_PROSE, message, tool)


def _formatted_kind(value: Value) -> str | None:
    """Returns "a date" or "an id" for the kinds of text whose format a model can't guess."""
    if is_date(value):
        return "a date"
    if last_word(value.name or "") == "id":
        return "an id"
    return None


def _is_in_docstring(name: str, tool: Tool) -> bool:
    """Whether the tool's description has an entry for the parameter, as a docstring's `Args:`."""
    description = tool.description or ""
    if name not in description:
        return False
    entry = rf"^\s*(?:[-*] |:param )?`?{re.escape(name)}`?(?: \(.{{1,60}}\))?\s?[:：]"
    return re.search(entry, description, re.MULTILINE) is not None


def _shows_format(value: Value, catalogue: Catalogue) -> bool:
    """Whether it has a default, an example or a format, or names the tool that it comes from."""
    text = value.description
    if value.has("default") or _EXAMPLE.search(text) or _FORMAT.search(text):
        return True
    return any(name in catalogue and not name.isalpha() for name in identifiers(text))


def _structure(tool: Tool) -> Iterator[Finding]:
    values = parts.values_of(tool)
    if tool.parameters is not None and not values[0].has("type"):
        yield Finding(rules.INCOMPLETE_SCHEMA, f"{tool.name} has no `type: object`", tool)
    deepest = max(values, key=lambda value: value.level)
    if deepest.level > _DEEPEST:
        message = f"{tool.name}: {deepest.label} is {deepest.level} levels deep"
        yield Finding(rules.DEEP_NESTING, message, tool)
    for value in values:
        subject = f"{tool.name}: {value.label}"
        if "array" in value.types and not value.has("items", "prefixItems", "enum"):
            yield Finding(rules.INCOMPLETE_SCHEMA, f"{subject} is an array without `items`", tool)
        reference = value.schemas[0].get("$ref")
        if isinstance(reference, str) and not reference.startswith("#"):
            yield Finding(rules.INCOMPLETE_SCHEMA, f"{subject} refers to {reference}", tool)
        if _takes_any_key(value):
            yield Finding(rules.OPEN_OBJECT, f"{subject} takes any key, with any value", tool)


def _takes_any_key(value: Value) -> bool:
    for schema in value.schemas:
        if schema.get("additionalProperties") in (True, {}):
            return True
    if not value.path or "object" not in value.types:
        return False
    if value.description:  # a free-form object that has a description is meant to be one
        return False
    return not value.has("properties", "additionalProperties", "patternProperties")


def _left_open(offer: Offer) -> Iterator[Finding]:
    """Gives one finding for all the tools that leave `additionalProperties` out.

    They usually come from one habit, or from one generator of schemas.
    """
    tools = []
    for tool in offer.catalogue:
        is_on = offer.switches.is_on(rules.OPEN_OBJECT, tool)
        if is_on and any(map(_is_left_open, parts.values_of(tool))):
            tools.append(tool)
    if tools:
        names = listing([tool.name for tool in tools])
        only_tool = tools[0] if len(tools) == 1 else None
        message = f"`additionalProperties` is left out in {names}"
        yield Finding(rules.OPEN_OBJECT, message, only_tool)


def _is_left_open(value: Value) -> bool:
    return bool(value.properties) and not value.has("additionalProperties", "unevaluatedProperties")


def _listed_choices(description: str) -> str | None:
    """Returns the closed list of values that a description gives. Examples are no such list."""
    text = description[:_LONGEST]
    if _EXAMPLE.search(text):
        return None
    first_sentence = _SENTENCE_END.split(text)[0]
    found = _ANYWHERE.search(text) or _IN_FIRST_SENTENCE.search(first_sentence)
    if found is None:
        return None
    return found[found.lastgroup or 0].strip()
