"""Whether a schema tells a model what to put into the arguments."""

import re
from collections.abc import Iterator

from misroute.core.catalogue import Catalogue
from misroute.core.schemas import properties_of
from misroute.core.tool import Tool
from misroute.linting import parts, rules
from misroute.linting.choices import EXAMPLE, listed_choices
from misroute.linting.findings import Finding, Offer
from misroute.linting.parts import Value
from misroute.linting.wording import quoted
from misroute.linting.words import adds_nothing, identifiers, listing, words

_DEEPEST = 3
_SPELT_OUT = ("enum", "const", "format", "pattern", "examples", "example")
_EMPTY_NAME = re.compile(r"(?:arg|param|parameter|p|var)_?\d+|arg|param|foo|bar")
_FORMAT = re.compile(
    r"\d|yyyy|\biso|uuid|\bsha\b|hash|cve|format|unix|epoch|"
    r"numeric|start(s|ing) with|prefix|returned|obtain|"
    r"\bfrom (a|an|the)\b|格式|返回|开头",
    re.IGNORECASE,
)


def check(offer: Offer) -> Iterator[Finding]:
    for tool in offer.catalogue:
        for value in parts.parameters_of(tool):
            yield from _parameter(tool, value, offer.catalogue)
        yield from _structure(tool)
    yield from _left_open(offer)


def is_date(value: Value) -> bool:
    if any(schema.get("format") in ("date", "date-time") for schema in value.schemas):
        return True
    name = words(value.name or "")
    by_name = {"date", "datetime", "timestamp", "deadline"} & {*name[:1], *name[-1:]}
    is_setting = name[-1:] in (["format"], ["field"], ["type"])
    by_text = re.search(r"yyyy-mm-dd", value.description, re.IGNORECASE)
    is_text = value.types == {"string"} and not value.has("enum")
    return is_text and not is_setting and bool(by_name or by_text or name in (["since"], ["until"]))


def _parameter(tool: Tool, value: Value, catalogue: Catalogue) -> Iterator[Finding]:
    name, description = value.name or "", value.description
    subject = f"{tool.name}: {value.label}"
    if _EMPTY_NAME.fullmatch(name):
        yield Finding(rules.VAGUE_NAME, f"{subject} doesn't say what it holds", tool)
    if value.has(*_SPELT_OUT) or _is_in_docstring(name, tool):
        return
    is_text = value.types == {"string"}
    if not description and not value.has("properties"):
        yield Finding(rules.MISSING_PARAMETER_DESCRIPTION, f"{subject} has no description", tool)
    kind = "a date" if is_date(value) else "an id" if words(name)[-1:] == ["id"] else None
    if is_text and kind and not _shows_format(value, catalogue):
        yield Finding(rules.MISSING_FORMAT, f"{subject} is {kind} with no format or example", tool)
    elif is_text and description and _repeats(description, name):
        message = f"{subject} is described only as {quoted(description)}"
        yield Finding(rules.VAGUE_PARAMETER_DESCRIPTION, message, tool)
    if is_text and not kind and (choices := listed_choices(description)):
        message = f"{subject} has no enum for {quoted(choices)}"
        yield Finding(rules.CHOICES_IN_PROSE, message, tool)


def _is_in_docstring(name: str, tool: Tool) -> bool:
    """As in the `Args:` of a Python docstring, which some frameworks send whole."""
    if name not in (tool.description or ""):
        return False
    entry = rf"^\s*(?:[-*] |:param )?`?{re.escape(name)}`?(?: \(.{{1,60}}\))?\s?[:：]"
    return re.search(entry, tool.description or "", re.MULTILINE) is not None


def _repeats(description: str, name: str) -> bool:
    # "Search query" or "Text to find" is all there is to say of free text.
    is_free_text = words(name)[-1:] in (["query"], ["text"], ["title"], ["body"], ["description"])
    return adds_nothing(description, name) and not is_free_text


def _shows_format(value: Value, catalogue: Catalogue) -> bool:
    text = value.description
    names_a_tool = any(name in catalogue for name in identifiers(text) if not name.isalpha())
    return value.has("default") or names_a_tool or any(p.search(text) for p in (EXAMPLE, _FORMAT))


def _structure(tool: Tool) -> Iterator[Finding]:
    root, values = tool.parameters, parts.values_of(tool)
    if root is not None and not values[0].has("type"):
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
    if any(schema.get("additionalProperties") in (True, {}) for schema in value.schemas):
        return True
    is_shaped = value.has("properties", "additionalProperties", "patternProperties")
    # A free-form object that has a description is meant to be one.
    return "object" in value.types and bool(value.path) and not (is_shaped or value.description)


def _left_open(offer: Offer) -> Iterator[Finding]:
    """Usually one habit, or one generator of schemas, so it is one finding."""
    tools = [
        tool
        for tool in offer.catalogue
        if offer.switches.is_on(rules.OPEN_OBJECT, tool)
        and any(
            any(map(properties_of, value.schemas))
            and not value.has("additionalProperties", "unevaluatedProperties")
            for value in parts.values_of(tool)
        )
    ]
    if tools:
        message = f"`additionalProperties` is left out in {listing([tool.name for tool in tools])}"
        yield Finding(rules.OPEN_OBJECT, message, tools[0] if len(tools) == 1 else None)
