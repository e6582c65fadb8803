"""Calls an application's handoff tools, and finds those calls again in its next request."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any

from misroute.apis import wire
from misroute.apis.serving import Sent
from misroute.apis.table import APIS
from misroute.apis.template import HANDOFF, argument_placeholder, entries_of, plain_texts
from misroute.core.answers import Answer, Call
from misroute.core.jsontext import JsonObject, compact, digest, map_texts
from misroute.core.schemas import follow, properties_of, required_enums, required_of, types_of
from misroute.core.tool import Tool
from misroute.core.trials import agent_name

CALL_ID_PREFIX = "call_misroute_"

_RESULT_KEYS = ("content", "output", "response")


def handoff_calls(tool: Tool, most: int) -> dict[str, Call]:
    """Returns a call for each agent that the tool leads to, by the agent's name.

    Most lead to one. A tool with a required enum, as in `transfer(agent)`, gets a call a value.
    Any of several enums may pick the agent, so each combination gets one.
    """
    schema = tool.parameters or {}
    arguments = {}
    for name, member in required_members(schema, schema).items():
        arguments[name] = made_up(member, schema, text=_marker(tool.name, name))
    enums = required_enums(tool)
    calls = {}
    for values in islice(product(*enums.values()), most):
        choices = dict(zip(enums, values, strict=True))
        calls[agent_name(tool.name, choices)] = Call(tool.name, arguments | choices)
    return calls


def with_argument_placeholders(sent: Sent, way: Sequence[Call]) -> Sent:
    """Returns the request with a placeholder wherever it repeats a text argument of our calls."""
    placeholders = {}
    for call in way:
        for name in wire.as_object(call.arguments):
            placeholders[_marker(call.name, name)] = argument_placeholder(call.name, name)

    def mark(text: str) -> str:
        for marker, placeholder in placeholders.items():
            text = text.replace(marker, placeholder)
        return text

    return replace(sent, fields=map_texts(sent.fields, mark))


def _marker(tool: str, argument: str) -> str:
    """Returns a word that no escaping changes, and that is the same in every run."""
    return f"Misroute{digest(argument_placeholder(tool, argument))[:8]}"


def call_id(number: int) -> str:
    """Returns the id of the handoff with this number. It is the same in every run."""
    return f"{CALL_ID_PREFIX}{number}"


def calling(call: Call, number: int) -> Answer:
    return Answer(calls=(call,), call_ids=(call_id(number),))


def with_handoff_entry(sent: Sent, way: Sequence[Call]) -> Sent:
    """Returns the request with one entry in the place of our calls and their results."""
    api = APIS[sent.api]
    ids = {call_id(number) for number in range(len(way))}
    names = [call.name for call in way]
    handoff: JsonObject = {}
    entries = []
    for entry in entries_of(api, sent.fields):
        holders = list(_holders(entry, ids)) or _holders_by_name(entry, names)
        if not holders:
            entries.append(entry)
            continue
        if not handoff:
            entries.append(handoff)
        handoff[HANDOFF] = _result(holders[-1])
    if not handoff:
        return sent
    return replace(sent, fields=sent.fields | {api.serving.conversation_key: entries})


def _holders(value: Any, ids: set[str]) -> Iterator[JsonObject]:
    """Yields each object that has one of the ids as a value: a call, or its result."""
    if isinstance(value, list):
        for item in value:
            yield from _holders(item, ids)
    if isinstance(value, dict):
        if any(isinstance(item, str) and item in ids for item in value.values()):
            yield value
        yield from _holders(list(value.values()), ids)


def _holders_by_name(entry: Any, names: list[str]) -> list[JsonObject]:
    """Returns the calls and results in a turn of Gemini's, where they need not have an id."""
    holders = []
    for part in wire.as_objects(wire.as_object(entry).get("parts")):
        for holder in wire.as_objects(list(part.values())):
            if holder.get("name") in names:
                holders.append(holder)
    return holders


def _result(holder: JsonObject) -> str:
    for key in _RESULT_KEYS:
        if isinstance(holder.get(key), dict):
            return compact(holder[key])
        if "json" in (block := wire.first_object(holder.get(key))):  # as Bedrock takes a result
            return compact(block["json"])
        if key in holder:
            return "".join(plain_texts(holder[key]))
    return ""


_TEXT = "none given"
_FORMATS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "duration": "P1D",
    "email": "someone@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_MOST_DEPTH = 6  # a schema may refer to itself


def required_members(schema: JsonObject, root: JsonObject) -> dict[str, JsonObject]:
    """Returns the schema of each property that an object requires."""
    properties = properties_of(schema)
    members = {}
    for name in required_of(schema):
        members[name] = _resolved(properties.get(name), root)
    return members


def made_up(schema: JsonObject, root: JsonObject, depth: int = 0, *, text: str = _TEXT) -> Any:
    """Returns a plain value that fits the schema. A `pattern` is met only by `examples`.

    `text` is the value if the schema is that of a free text.
    """
    if "const" in schema:
        return schema["const"]
    for key in ("enum", "examples"):
        if isinstance(schema.get(key), list) and schema[key]:
            return schema[key][0]
    options = wire.as_objects(schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"))
    kinds = types_of(schema)
    if depth == _MOST_DEPTH or "null" in kinds or {"type": "null"} in options:
        return None
    if options:
        return made_up(_resolved(options[0], root), root, depth + 1)
    if "object" in kinds:
        members = required_members(schema, root)
        return {name: made_up(member, root, depth + 1) for name, member in members.items()}
    if "array" in kinds:
        item = made_up(_resolved(schema.get("items"), root), root, depth + 1)
        return [item] * wire.as_count(schema.get("minItems"))
    if "integer" in kinds or "number" in kinds:
        return _number(schema)
    if "boolean" in kinds:
        return False
    text = text.ljust(wire.as_count(schema.get("minLength")), ".")
    text = text[: wire.as_count(schema.get("maxLength")) or None]
    return _FORMATS.get(str(schema.get("format")), text)


def _number(schema: JsonObject) -> float:
    """Returns 1, or the nearest whole number within the bounds, or else their middle."""
    bounds: dict[str, float] = {}
    for key, value in schema.items():
        if type(value) in (int, float):
            bounds[key] = value
    low = bounds.get("minimum", bounds.get("exclusiveMinimum", -math.inf))
    high = bounds.get("maximum", bounds.get("exclusiveMaximum", math.inf))
    number: float = 1
    if number <= low:
        number = math.floor(low) + int("exclusiveMinimum" in bounds or low % 1 != 0)
    elif number >= high:
        number = math.ceil(high) - int("exclusiveMaximum" in bounds or high % 1 != 0)
    if low < number < high or number in (bounds.get("minimum"), bounds.get("maximum")):
        return number
    return float(low + high) / 2


def _resolved(member: Any, root: JsonObject) -> JsonObject:
    schema = wire.as_object(member)
    if "$ref" not in schema:
        return schema
    return wire.as_object(follow(schema["$ref"], root))
