"""Reads and writes OpenAI's `custom` tools, which take free text."""

from dataclasses import replace
from typing import Any

from misroute.apis import wire
from misroute.apis.shapes import Shape
from misroute.core.answers import Call
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject
from misroute.core.tool import FREE_TEXT, SCHEMA_KEYS, Api, Tool

_ONE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}}


def is_custom(entry: Any) -> bool:
    """Whether an entry is OpenAI's `custom` tool. Anthropic's has a schema, and is a function."""
    if not isinstance(entry, dict) or entry.get("type") != "custom":
        return False
    return entry.keys().isdisjoint(("function", *SCHEMA_KEYS))


def read_custom(entry: JsonObject, *, lenient: bool) -> Tool:
    """Reads a `custom` tool of either API as one that has the one argument `input`."""
    rest = dict(wire.as_object(entry.get("custom")) or entry)
    rest.pop("type", None)
    plain: JsonObject = {"parameters": _ONE_TEXT}
    for key in ("name", "description", "defer_loading", "annotations"):
        if key in rest:
            plain[key] = rest.pop(key)
    if grammar := wire.as_object(wire.as_object(rest.get("format")).get("grammar")):
        rest["format"] = {"type": "grammar", **grammar}
    tool = Tool.read(plain | {FREE_TEXT: rest}, lenient=lenient)
    if "custom" in entry:
        return replace(tool, given_under="function")
    return tool


def write_custom(tool: Tool, api: Api, shape: Shape) -> JsonObject:
    """Returns the entry of a `custom` tool. Raises CaseError if the API knows none."""
    if not shape.takes_custom:
        raise CaseError(
            f"{tool.name} is a `custom` tool, which takes free text and which `api: {api}` doesn't "
            "know.\nGive it a schema, or give this model a suite without it."
        )
    fields: JsonObject = {"name": tool.name}
    if tool.description is not None:
        fields["description"] = tool.description
    fields |= tool.extras[FREE_TEXT]
    if not shape.function_key:
        if "defer_loading" in tool.extras:
            fields["defer_loading"] = tool.extras["defer_loading"]
        return {"type": "custom", **fields}
    grammar = dict(wire.as_object(fields.get("format")))
    if grammar.pop("type", None) == "grammar":
        fields["format"] = {"type": "grammar", "grammar": grammar}
    return {"type": "custom", "custom": fields}


def custom_call(fields: JsonObject) -> Call:
    """Returns a call to a `custom` tool. If it lacks its text, its arguments are no object."""
    if "input" not in fields:
        return wire.read_call(fields.get("name"), "null")
    return wire.read_call(fields.get("name"), {"input": fields["input"]})
