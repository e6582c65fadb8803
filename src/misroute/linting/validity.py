"""What any provider would reject, and what no call could satisfy."""

import re
from collections.abc import Iterator

from jsonschema import Draft202012Validator

from misroute.core.errors import suggest
from misroute.core.jsontext import JsonObject, readable
from misroute.core.schemas import enum_of, follow, is_pointer, properties_of, required_of, types_of
from misroute.core.text import count, shorten
from misroute.core.tool import Tool
from misroute.judging.validation import schema_problem
from misroute.linting import parts, rules
from misroute.linting.findings import Finding, Offer

_NOT_IN_NAMES = re.compile("[^A-Za-z0-9_-]")
_BOUNDS = (("minimum", "maximum"), ("minLength", "maxLength"), ("minItems", "maxItems"))


def check(offer: Offer) -> Iterator[Finding]:
    longest = min(provider.longest_name for provider in offer.providers)
    seen: set[str] = set()
    for tool in offer.catalogue:
        if tool.name in seen:
            yield Finding(rules.DUPLICATE_NAME, f"a second tool is named {tool.name}", tool)
        seen.add(tool.name)
        yield from _name(tool, longest)
        if problem := _schema_problem(tool):
            yield Finding(rules.INVALID_SCHEMA, problem, tool)
        else:
            yield from _references(tool)
            yield from _values(tool)
        yield from _required(tool)
    limits = [provider.most_tools for provider in offer.providers if provider.most_tools]
    if limits and len(offer.catalogue) > min(limits) and not offer.has_filter:
        message = f"{count(len(offer.catalogue), 'tool')} are offered; the limit is {min(limits)}"
        yield Finding(rules.TOO_MANY_TOOLS, message)


def _name(tool: Tool, longest: int) -> Iterator[Finding]:
    if not tool.name:
        yield Finding(rules.INVALID_NAME, "a tool's name is empty", tool)
    elif wrong := _NOT_IN_NAMES.search(tool.name):
        yield Finding(rules.INVALID_NAME, f"{tool.name} has {readable(wrong[0])} in its name", tool)
    elif len(tool.name) > longest:
        message = (
            f"{shorten(tool.name, 40)} has {len(tool.name)} characters; the limit is {longest}"
        )
        yield Finding(rules.INVALID_NAME, message, tool)


def _schema_problem(tool: Tool) -> str | None:
    if tool.schema_fault:
        return f"the schema of {tool.name} is not valid: {tool.schema_fault}"
    if problem := schema_problem(tool):
        return problem
    types = types_of(tool.parameters or {})
    if types and "object" not in types:
        return f"the schema of {tool.name} has the type {types[0]}, but arguments are an object"
    return None


def _references(tool: Tool) -> Iterator[Finding]:
    root = tool.parameters or {}
    # Below an `$id`, a pointer starts from there and not from the top.
    rebased = any("$id" in schema for _, schema in parts.schemas_of(tool) if schema is not root)
    for value, schema in parts.schemas_of(tool):
        reference = schema.get("$ref")
        if is_pointer(reference) and not rebased and follow(reference, root) is None:
            message = f"{tool.name}: {value.label} refers to {reference}, which is not there"
            yield Finding(rules.INVALID_SCHEMA, message, tool)


def _required(tool: Tool) -> Iterator[Finding]:
    for value in parts.values_of(tool):
        known = {key: None for schema in value.schemas for key in properties_of(schema)}
        others = [schema.get("additionalProperties") for schema in value.schemas]
        is_closed = False in others
        is_free_form = any(others) or (not known and bool(value.path))
        unseen = any(
            "$ref" in schema and not is_pointer(schema["$ref"]) for schema in value.schemas
        )
        if (is_free_form and not is_closed) or unseen or value.has("patternProperties"):
            continue
        for name in (name for schema in value.schemas for name in required_of(schema)):
            if name not in known:
                place = f" in {value.label}" if value.path else ""
                message = f"{tool.name} requires `{name}`{place}, which is not a property."
                hint = f" {suggest(name, known)}" if known else ""
                yield Finding(rules.UNKNOWN_REQUIRED, message + hint, tool)


def _values(tool: Tool) -> Iterator[Finding]:
    for value, schema in parts.schemas_of(tool):
        if problem := _impossible(schema):
            is_avoidable = not value.needed or schema is not value.schemas[0]
            is_avoidable = is_avoidable or len(types_of(schema)) > 1
            message = f"{tool.name}: {value.label} has {problem}"
            yield Finding(rules.IMPOSSIBLE_VALUE, message, tool, harmless=is_avoidable)


def _impossible(schema: JsonObject) -> str | None:
    if schema.get("enum") == []:
        return "an empty `enum`"
    types = types_of(schema)
    if types and (values := enum_of(schema)):
        is_type = Draft202012Validator.TYPE_CHECKER.is_type
        known = {"string", "integer", "number", "boolean", "array", "object", "null"}
        if set(types) <= known and not any(is_type(v, name) for v in values for name in types):
            return f"the type {types[0]}, and no such value in its `enum`"
    for low, high in _BOUNDS:
        bounds = [schema.get(low), schema.get(high)]
        numbers = [bound for bound in bounds if isinstance(bound, int | float)]
        if len(numbers) == 2 and numbers[0] > numbers[1]:
            return f"`{low}` {numbers[0]} above `{high}` {numbers[1]}"
    return None
