"""Each provider's strict mode."""

import re
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from misroute.apis.limits import Provider, StrictBudget, StrictSize
from misroute.core.jsontext import JsonObject
from misroute.core.schemas import enum_of, is_object, properties_of, required_of, types_of
from misroute.core.text import listing
from misroute.core.tool import Tool
from misroute.linting import parts, rules
from misroute.linting.findings import Finding, Offer
from misroute.linting.rules import Rule

_MOST_PLACES = 8  # that one message names
_LOOK_AROUND = re.compile(r"\(\?<?[=!]")
_LITERALS = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]?", re.S)  # escapes and classes, in a pattern
_DEFINITIONS = ("$defs", "definitions")


def check(offer: Offer) -> Iterator[Finding]:
    says_strict = any(tool.strict for tool in offer.catalogue)
    for provider in offer.providers:
        if not provider.has_strict_mode:
            continue
        if provider.doubt and says_strict:
            yield Finding(rules.STRICT_MODE_DOUBT, provider.doubt)
        if provider.doubt and not offer.all_strict:
            continue
        for tool in offer.catalogue:
            if provider.all_or_none and says_strict and not tool.strict:
                message = f"{tool.name}: {provider.name} needs `strict: true` on all tools or none"
                yield Finding(rules.STRICT_MODE, message, tool)
            if (offer.all_strict or tool.strict) and tool.parameters is not None:
                yield from _check_tool(tool, tool.parameters, provider)
        if provider.budget:
            yield from _over_budget(offer, provider.name, provider.budget)


def _over_budget(offer: Offer, name: str, budget: StrictBudget) -> Iterator[Finding]:
    """Counts over all the strict tools. Under a filter, no request need hold them all."""
    tools = [tool for tool in offer.catalogue.on_wire if offer.all_strict or tool.strict]
    requests = [tools]
    if offer.has_filter:
        requests = [[tool] for tool in tools]
    for request in requests:
        optional = unions = 0
        for tool in request:
            for _, schema in parts.schemas_of(tool):
                optional += len(properties_of(schema).keys() - set(required_of(schema)))
                if "anyOf" in schema or len(types_of(schema)) > 1:
                    unions += 1
        measures = [
            (len(request), budget.tools, "strict tools"),
            (optional, budget.optional_parameters, "optional parameters"),
            (unions, budget.unions, "unions"),
        ]
        for found, most, what in measures:
            if found <= most:
                continue
            message = f"{name} allows {most} {what} in a request, not {found:,}"
            if len(request) == 1:
                yield Finding(rules.STRICT_MODE, f"{request[0].name}: {message}", request[0])
            else:
                yield Finding(rules.STRICT_MODE, message)


def _check_tool(tool: Tool, root: JsonObject, provider: Provider) -> Iterator[Finding]:
    """Gives one finding for each kind of problem, with all the places that have it."""
    places: dict[tuple[Rule, str], list[str]] = defaultdict(list)
    for value, schema in parts.schemas_of(tool):
        for breach in _schema_breaches(schema, provider):
            places[rules.STRICT_MODE, breach].append(value.label)
        if provider.all_required:
            required = set(required_of(schema))
            for key in properties_of(schema):
                if key not in required:
                    breach = "needs every property in `required`"
                    places[rules.STRICT_MODE, breach].append(f"`{value.member_path(key)}`")
        for keyword in provider.unverified:
            if keyword in schema:
                places[rules.STRICT_MODE_DOUBT, f"may reject `{keyword}`"].append(value.label)

    subject = f"{tool.name}: {provider.name}"
    for (rule, problem), labels in places.items():
        where = listing(list(dict.fromkeys(labels)), _MOST_PLACES)
        yield Finding(rule, f"{subject} {problem}: {where}", tool)
    for breach in _tool_breaches(tool, root, provider):
        yield Finding(rules.STRICT_MODE, f"{subject} {breach}", tool)


def _schema_breaches(schema: JsonObject, provider: Provider) -> Iterator[str]:
    for keyword in provider.rejected:
        if keyword in schema:
            yield f"rejects `{keyword}`"
    if is_object(schema) and schema.get("additionalProperties") is not False:
        yield "needs `additionalProperties: false`"
    is_nullable_enum = "null" in types_of(schema) and "enum" in schema
    if provider.enum_lists_null and is_nullable_enum and None not in enum_of(schema):
        yield "needs null in the `enum` of a value that may be null"
    if provider.formats and "format" in schema and schema["format"] not in provider.formats:
        yield f"rejects the format {schema['format']}"
    if schema.get("format") in provider.rejected_formats:
        yield f"rejects the format {schema['format']}"
    has_keys_beside_ref = "$ref" in schema and schema.keys() - {"$ref", *_DEFINITIONS}
    if has_keys_beside_ref and not provider.takes_keys_beside_ref:
        yield "rejects keys beside a `$ref`"
    pattern = _LITERALS.sub("x", str(schema.get("pattern", "")))
    if not provider.takes_look_around and _LOOK_AROUND.search(pattern):
        yield "rejects look-around in a `pattern`"
    min_items = schema.get("minItems")
    highest = provider.highest_min_items
    if highest is not None and isinstance(min_items, int) and min_items > highest:
        yield f"rejects `minItems` above {highest}"


def _tool_breaches(tool: Tool, root: JsonObject, provider: Provider) -> Iterator[str]:
    if root.get("type") != "object":
        yield "needs `type: object` at the top level"
    levels = _levels(tool, root)
    if levels is None and not provider.recursion:
        yield "rejects a recursive schema"
    if provider.size:
        yield from _oversize(tool, root, levels, provider.size)


def _oversize(tool: Tool, root: JsonObject, levels: int | None, size: StrictSize) -> Iterator[str]:
    names: list[str] = []
    enum_values: list[object] = []
    others: list[object] = []  # constants and the names of definitions
    for _, schema in parts.schemas_of(tool):
        names += properties_of(schema)
        enum_values += enum_of(schema)
        others.append(schema.get("const"))
    if isinstance(root.get("$defs"), dict):
        others += root["$defs"]

    characters = 0
    for text in [*names, *enum_values, *others]:
        if isinstance(text, str):
            characters += len(text)

    measures = [
        (len(names), size.properties, "properties"),
        (levels or 0, size.levels, "levels of objects"),
        (len(enum_values), size.enum_values, "enum values"),
        (characters, size.characters, "characters of names and values"),
    ]
    for found, most, what in measures:
        if found > most:
            yield f"allows {most:,} {what}, not {found:,}"


def _levels(tool: Tool, root: JsonObject) -> int | None:
    """Returns the most objects within each other, through every `$ref`. None if it is recursive."""
    schemas = {}
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for _, schema in parts.schemas_of(tool):
        schemas[id(schema)] = schema
        sorter.add(id(schema))
        for child, _ in parts.children(schema, root):
            sorter.add(id(schema), id(child))
    try:
        innermost_first = list(sorter.static_order())
    except CycleError:
        return None

    levels: dict[int, int] = {}
    for key in innermost_first:
        levels[key] = 0
        for child, added in parts.children(schemas[key], root):
            levels[key] = max(levels[key], levels[id(child)] + added)
    return levels[id(root)]
