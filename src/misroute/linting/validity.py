"""What a provider or the Agent Skills standard would reject, and what no call could satisfy."""

import re
import unicodedata
from collections.abc import Iterator, Mapping

from misroute.apis.limits import Provider
from misroute.core.catalogue import LONGEST_TEXT, WHEN_TO_USE
from misroute.core.errors import Location, suggest
from misroute.core.jsontext import JsonObject, readable
from misroute.core.schemas import enum_of, follow, is_pointer, required_of, types_met_by, types_of
from misroute.core.text import count, shorten
from misroute.core.tool import Tool
from misroute.files.yamlfile import locate
from misroute.judging.validation import schema_problem
from misroute.linting import parts, rules
from misroute.linting.findings import Finding, Offer
from misroute.linting.parts import Value
from misroute.tools.skills import is_skill_file, read_front_matter

_JSON_TYPES = {"string", "integer", "number", "boolean", "array", "object", "null"}
_BOUNDS = (("minimum", "maximum"), ("minLength", "maxLength"), ("minItems", "maxItems"))
_LONGEST_FOR_CLAUDE_CODE = 2048  # characters of an MCP tool's description

# The limits of a skill.
_LONGEST_NAME = 64
_LONGEST_DESCRIPTION = 1024
_LONGEST_COMPATIBILITY = 500


def check(offer: Offer) -> Iterator[Finding]:
    seen: set[str] = set()
    for tool in offer.catalogue:
        if tool.name in seen:
            yield Finding(rules.DUPLICATE_NAME, f"a second tool is named {tool.name}", tool)
        seen.add(tool.name)
        if tool.is_hosted:
            continue
        if tool.is_skill:
            yield from _check_skill(tool)
            continue
        yield from _invalid_name(tool, offer.providers)
        if problem := _schema_problem(tool):
            yield Finding(rules.INVALID_SCHEMA, problem, tool)
        else:
            yield from _broken_references(tool)
            yield from _impossible_values(tool)
            for provider in offer.providers:
                yield from _past_limits(tool, provider)
        yield from _unknown_required(tool)
        length = len(tool.description or "")
        if tool.is_from_mcp and length > _LONGEST_FOR_CLAUDE_CODE:
            message = f"the description of {tool.name} has {length:,} characters"
            message += f"; Claude Code cuts it at {_LONGEST_FOR_CLAUDE_CODE:,}"
            yield Finding(rules.CUT_DESCRIPTION, message, tool)

    limits = []
    for provider in offer.providers:
        if provider.most_tools:
            limits.append(provider.most_tools)
    sent = len(offer.catalogue.in_view)
    if limits and sent > min(limits) and not offer.has_filter:
        message = f"{count(sent, 'tool')} are offered; the limit is {min(limits)}"
        yield Finding(rules.TOO_MANY_TOOLS, message)


def _invalid_name(tool: Tool, providers: tuple[Provider, ...]) -> Iterator[Finding]:
    longest = min(provider.longest_name for provider in providers)
    marks = min((provider.name_marks for provider in providers), key=len)
    wrong = re.search(f"[^A-Za-z0-9{re.escape(marks)}]", tool.own_name)
    needs_letter = any(provider.name_starts_with_letter for provider in providers)
    if not tool.name:
        yield Finding(rules.INVALID_NAME, "a tool's name is empty", tool)
    elif wrong:
        yield Finding(rules.INVALID_NAME, f"{tool.name} has {readable(wrong[0])} in its name", tool)
    elif len(tool.own_name) > longest:
        name = shorten(tool.name, 40)
        message = f"{name} has {len(tool.own_name)} characters; the limit is {longest}"
        yield Finding(rules.INVALID_NAME, message, tool)
    elif needs_letter and not re.match("[A-Za-z_]", tool.name):
        message = f"{tool.name} starts with neither a letter nor `_`"
        yield Finding(rules.INVALID_NAME, message, tool)


def _past_limits(tool: Tool, provider: Provider) -> Iterator[Finding]:
    """Finds what one provider refuses in a definition, in strict mode or out of it."""
    subject = f"{tool.name}: {provider.name}"
    root = tool.parameters or {}
    for keyword in provider.rejected_at_top:
        if keyword in root:
            message = f"{subject} rejects `{keyword}` at the top level"
            yield Finding(rules.INVALID_SCHEMA, message, tool)
    if provider.needs_object_type and root and root.get("type") != "object":
        message = f"{subject} needs `type: object` at the top level"
        yield Finding(rules.INVALID_SCHEMA, message, tool)
    if tool.description == "" and not provider.takes_empty_description:
        yield Finding(rules.PROVIDER_LIMIT, f"{subject} rejects an empty description", tool)
    if provider.parameter_names:
        for value in parts.parameters_of(tool):
            if not re.fullmatch(provider.parameter_names, str(value.name)):
                message = f"{subject} may reject the name of the parameter {value.label}"
                yield Finding(rules.PROVIDER_LIMIT, message, tool)


def _schema_problem(tool: Tool) -> str | None:
    if tool.schema_fault:
        return f"the schema of {tool.name} is not valid: {tool.schema_fault}"
    problem = schema_problem(tool)
    if problem:
        return problem
    types = types_of(tool.parameters or {})
    if types and "object" not in types:
        return f"the schema of {tool.name} has the type {types[0]}, but arguments are an object"
    return None


def _broken_references(tool: Tool) -> Iterator[Finding]:
    root = tool.parameters or {}
    for _, schema in parts.schemas_of(tool):
        if "$id" in schema and schema is not root:
            return  # below an `$id`, a pointer starts from there and not from the top
    for value, schema in parts.schemas_of(tool):
        reference = schema.get("$ref")
        if is_pointer(reference) and follow(reference, root) is None:
            message = f"{tool.name}: {value.label} refers to {reference}, which is not there"
            yield Finding(rules.INVALID_SCHEMA, message, tool)


def _unknown_required(tool: Tool) -> Iterator[Finding]:
    for value in parts.values_of(tool):
        if _may_have_other_members(value):
            continue
        known = dict.fromkeys(value.properties)
        place = f" in {value.label}" if value.path else ""
        for schema in value.schemas:
            for name in required_of(schema):
                if name in known:
                    continue
                message = f"{tool.name} requires `{name}`{place}, which is not a property."
                if known:
                    message += f" {suggest(name, known)}"
                yield Finding(rules.UNKNOWN_REQUIRED, message, tool)


def _may_have_other_members(value: Value) -> bool:
    """Whether a value is meant to have members that its schemas don't list."""
    if value.has("patternProperties"):
        return True
    additional = []
    for schema in value.schemas:
        if "$ref" in schema and not is_pointer(schema["$ref"]):
            return True  # another document may list them
        additional.append(schema.get("additionalProperties"))
    if False in additional:
        return False
    is_free_form = bool(value.path) and not value.properties
    return is_free_form or any(additional)


def _impossible_values(tool: Tool) -> Iterator[Finding]:
    for value, schema in parts.schemas_of(tool):
        problem = _contradiction(schema)
        if problem:
            is_one_branch = schema is not value.schemas[0] or len(types_of(schema)) > 1
            is_avoidable = is_one_branch or not value.needed
            message = f"{tool.name}: {value.label} has {problem}"
            yield Finding(rules.IMPOSSIBLE_VALUE, message, tool, harmless=is_avoidable)


def _contradiction(schema: JsonObject) -> str | None:
    """Returns what keeps every value from fitting a schema, if anything does."""
    if schema.get("enum") == []:
        return "an empty `enum`"
    if _enum_misses_its_type(schema):
        return f"the type {types_of(schema)[0]}, and no such value in its `enum`"
    for low_key, high_key in _BOUNDS:
        low = schema.get(low_key)
        high = schema.get(high_key)
        if isinstance(low, int | float) and isinstance(high, int | float) and low > high:
            return f"`{low_key}` {low} above `{high_key}` {high}"
    return None


def _enum_misses_its_type(schema: JsonObject) -> bool:
    types = types_of(schema)
    values = enum_of(schema)
    if not types or not values or not _JSON_TYPES.issuperset(types):
        return False
    return all(types_met_by(value).isdisjoint(types) for value in values)


def _check_skill(skill: Tool) -> Iterator[Finding]:
    """Checks what a model is told of a skill."""
    if problem := _skill_name_problem(skill.name):
        yield Finding(rules.INVALID_SKILL_NAME, f"{shorten(skill.name, 70)} {problem}", skill)
    length = len(skill.description or "")
    if not length:
        yield Finding(rules.INVALID_SKILL_DESCRIPTION, f"{skill.name} has no description", skill)
    elif length > LONGEST_TEXT:
        message = _too_long("description", skill, length, _LONGEST_DESCRIPTION)
        message += f", or {LONGEST_TEXT:,} together with `{WHEN_TO_USE}`"
        message += ", where Claude Code cuts it"
        yield Finding(rules.INVALID_SKILL_DESCRIPTION, message, skill)


def check_skill_files(places: Mapping[Tool, Location | None]) -> Iterator[Finding]:
    """Checks the rest of each skill's front matter."""
    for skill, at in places.items():
        if not (skill.is_skill and at and is_skill_file(at.path)):
            continue
        fields: JsonObject = read_front_matter(at.path) or {}
        folder = at.path.parent.name
        if not fields.get("name"):
            message = f"{skill.name} has no `name`, and goes by that of its folder"
            yield Finding(rules.SKILL_FRONT_MATTER, message, skill)
        elif unicodedata.normalize("NFKC", skill.name) != unicodedata.normalize("NFKC", folder):
            message = f"{skill.name} lies in a folder of another name, {folder}"
            where = locate(fields, "name", default=at)
            yield Finding(rules.SKILL_FRONT_MATTER, message, skill, at=where)
        length = len(str(fields.get("description") or "").strip())
        is_reported = len(skill.description or "") > LONGEST_TEXT  # by `_check_skill`
        if length > _LONGEST_DESCRIPTION and not is_reported:
            message = _too_long("description", skill, length, _LONGEST_DESCRIPTION)
            yield Finding(rules.INVALID_SKILL_DESCRIPTION, message, skill)
        length = len(str(fields.get("compatibility") or "").strip())
        if length > _LONGEST_COMPATIBILITY:
            message = _too_long("compatibility", skill, length, _LONGEST_COMPATIBILITY)
            where = locate(fields, "compatibility", default=at)
            yield Finding(rules.SKILL_FRONT_MATTER, message, skill, at=where)


def _skill_name_problem(name: str) -> str | None:
    if len(name) > _LONGEST_NAME:
        return f"has {len(name)} characters; the limit is {_LONGEST_NAME}"
    for character in unicodedata.normalize("NFKC", name):
        if character.isupper() or not (character.isalnum() or character == "-"):
            return f"has {readable(character)} in its name"
    if "" in name.split("-"):
        return "has a hyphen at an end of its name, or two in a row"
    return None


def _too_long(key: str, skill: Tool, length: int, limit: int) -> str:
    return f"the {key} of {skill.name} has {length:,} characters; the limit is {limit:,}"
