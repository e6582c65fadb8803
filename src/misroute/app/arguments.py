"""Makes up arguments for a handoff. An application checks them against its schema."""

import math
from typing import Any

from misroute.apis import wire
from misroute.core.jsontext import JsonObject
from misroute.core.schemas import follow, properties_of, required_of, types_of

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
