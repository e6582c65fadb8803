"""Each provider's strict mode."""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from misroute.core.jsontext import JsonObject
from misroute.core.schemas import enum_of, is_object, properties_of, required_of, types_of
from misroute.core.tool import Tool
from misroute.linting import parts, rules
from misroute.linting.findings import Finding, Offer
from misroute.linting.providers import Provider, StrictSize
from misroute.linting.words import listing


def check(offer: Offer) -> Iterator[Finding]:
    says_strict = any(tool.strict for tool in offer.catalogue)
    for provider in offer.providers:
        if provider.doubt and says_strict:
            yield Finding(rules.STRICT_MODE_DOUBT, provider.doubt)
        if provider.doubt and not offer.all_strict:
            continue
        for tool in offer.catalogue:
            if provider.all_or_none and says_strict and not tool.strict:
                message = f"{tool.name}: {provider.name} needs `strict: true` on all tools or none"
                yield Finding(rules.STRICT_MODE, message, tool)
            if (offer.all_strict or tool.strict) and tool.parameters is not None:
                yield from _tool(tool, tool.parameters, provider)


def _tool(tool: Tool, root: JsonObject, provider: Provider) -> Iterator[Finding]:
    breaches: dict[str, list[str]] = defaultdict(list)
    doubts: dict[str, list[str]] = defaultdict(list)
    for value, schema in parts.schemas_of(tool):
        for breach in _breaches(schema, provider):
            breaches[breach].append(value.label)
        if provider.all_required:
            prefix, required = f"{value.path}." * bool(value.path), set(required_of(schema))
            for key in (key for key in properties_of(schema) if key not in required):
                breaches["needs every property in `required`"].append(f"`{prefix}{key}`")
        for keyword in (keyword for keyword in provider.unverified if keyword in schema):
            doubts[f"may reject `{keyword}`"].append(value.label)
    for rule, found in ((rules.STRICT_MODE, breaches), (rules.STRICT_MODE_DOUBT, doubts)):
        for problem, places in found.items():
            where = listing(list(dict.fromkeys(places)), 8)
            yield Finding(rule, f"{tool.name}: {provider.name} {problem}: {where}", tool)
    for problem in _whole(tool, root, provider):
        yield Finding(rules.STRICT_MODE, f"{tool.name}: {provider.name} {problem}", tool)


def _breaches(schema: JsonObject, provider: Provider) -> Iterator[str]:
    yield from (f"rejects `{keyword}`" for keyword in provider.rejected if keyword in schema)
    if is_object(schema) and schema.get("additionalProperties") is not False:
        yield "needs `additionalProperties: false`"
    is_nullable_enum = "null" in types_of(schema) and "enum" in schema
    if provider.enum_lists_null and is_nullable_enum and None not in enum_of(schema):
        yield "needs null in the `enum` of a value that may be null"
    if provider.formats and "format" in schema and schema["format"] not in provider.formats:
        yield f"rejects the format {schema['format']}"
    fewest, highest = schema.get("minItems"), provider.highest_min_items
    if highest is not None and isinstance(fewest, int) and fewest > highest:
        yield f"rejects `minItems` above {highest}"


def _whole(tool: Tool, root: JsonObject, provider: Provider) -> Iterator[str]:
    if root.get("type") != "object":
        yield "needs `type: object` at the top level"
    levels = _levels(tool, root)
    if levels is None and not provider.recursion:
        yield "rejects a recursive schema"
    if provider.size:
        yield from _oversize(tool, root, levels, provider.size)


def _oversize(tool: Tool, root: JsonObject, levels: int | None, size: StrictSize) -> Iterator[str]:
    schemas = [schema for _, schema in parts.schemas_of(tool)]
    names = [key for schema in schemas for key in properties_of(schema)]
    values = [value for schema in schemas for value in enum_of(schema)]
    definitions = root["$defs"] if isinstance(root.get("$defs"), dict) else {}
    texts = [*names, *values, *definitions, *(schema.get("const") for schema in schemas)]
    characters = sum(len(text) for text in texts if isinstance(text, str))
    for found, most, what in (
        (len(names), size.properties, "properties"),
        (levels or 0, size.levels, "levels of objects"),
        (len(values), size.enum_values, "enum values"),
        (characters, size.characters, "characters of names and values"),
    ):
        if found > most:
            yield f"allows {most:,} {what}, not {found:,}"


def _levels(tool: Tool, root: JsonObject) -> int | None:
    """The most objects within each other, through every `$ref`. None for a recursive schema."""
    inside = {
        id(schema): [(id(child), is_member) for child, is_member in parts.children(schema, root)]
        for _, schema in parts.schemas_of(tool)
    }
    graph = {key: [child for child, _ in children] for key, children in inside.items()}
    levels: dict[int, int] = {}
    try:
        for key in TopologicalSorter(graph).static_order():
            levels[key] = max((levels[child] + step for child, step in inside[key]), default=0)
    except CycleError:
        return None
    return levels[id(root)]
