"""Finds what is left of a call in a response that was read as a plain reply.

Readers pass over what they don't know, so a damaged call beside some text would count as "no tool".
This looks at the response as it came, in the same way for every API.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from misroute.apis import wire
from misroute.core.jsontext import JsonObject

# Only these keys lead to the model's turn. Others may repeat the request, with its tools.
_ALTERNATIVES = ("choices", "candidates")
_BLOCKS = ("output", "content", "content_block", "item", "parts")
_WAYS_IN = (*_ALTERNATIVES, *_BLOCKS, "response", "message", "delta")

_END_KEYS = ("finish_reason", "stop_reason", "stopReason")
_CALL_TYPES = ("tool_calls", "tool_use", "function_call", "custom_tool_call")
_CALL_EVENTS = ("response.function_call_arguments.", "response.custom_tool_call_input.")
_CALL_KEYS = ("tool_calls", "function_call", "functionCall")
_ARGUMENT_KEYS = ("arguments", "input", "args", "partial_json")


def lost_call(
    documents: Iterable[JsonObject | str], offered: Collection[str], *, has_hosted: bool
) -> str | None:
    """Returns the sign of a call in a body or in a stream's events, or None if there is none.

    What the provider ran itself has arguments too, so beside it those alone are no sign.
    """
    for document in documents:
        for key, value in _turn_of(wire.as_object(document)):
            if not isinstance(value, dict):
                return f"`{key}` holds something that can't be read"
            if sign := _named_call(value):
                return sign
            if key == "output" and not ("message" in value or wire.as_text(value.get("type"))):
                return "an item of `output` has no type"
            if _looks_like_call(key, value, offered, has_hosted):
                return f"`{key}` holds a call in an unknown form"
    return None


def _turn_of(document: JsonObject) -> Iterator[tuple[str, Any]]:
    """Yields each object on the way to the turn and in it, or what stands in an object's place."""
    waiting: list[tuple[str, Any]] = [("", document)]
    while waiting:
        key, value = waiting.pop()
        yield key, value
        is_result = wire.as_text(wire.as_object(value).get("type")).endswith(("_output", "_result"))
        if isinstance(value, dict) and not is_result:
            for inner, held in value.items():
                if inner in _WAYS_IN:
                    for entry in _entries(inner, held):
                        waiting.append((inner, entry))


def _entries(key: str, value: Any) -> list[Any]:
    if key in _ALTERNATIVES and value is not None:
        return _first_alternative(value)
    if isinstance(value, dict):
        return [value]
    if not isinstance(value, list):
        return []
    if key == "content":  # it may be a list of texts
        return [entry for entry in value if not isinstance(entry, str) or entry.startswith("{")]
    return value


def _first_alternative(value: Any) -> list[Any]:
    """Leaves out the further answers that a request may have asked for."""
    if not isinstance(value, list):
        return [value]
    entries = []
    for entry in value:
        index = wire.as_object(entry).get("index")
        if type(index) is not int or index == 0:
            entries.append(entry)
    return entries


def _named_call(fields: JsonObject) -> str | None:
    for key in _END_KEYS:
        if fields.get(key) in _CALL_TYPES:
            return f"`{key}` is `{fields[key]}`"
    kind = wire.as_text(fields.get("type"))
    if kind in _CALL_TYPES or kind.startswith(_CALL_EVENTS):
        return "a part of the response has the type of a call"
    code = wire.as_text(wire.as_object(fields.get("executableCode")).get("code"))
    if "default_api." in code:  # where Gemini keeps the application's functions
        return "`executableCode` holds one, which the application would not run"
    for key in _CALL_KEYS:
        value = fields.get(key)
        if isinstance(value, dict):  # some servers put a blank `function_call` in every reply
            value = any(value.values())
        if value or (key == "functionCall" and key in fields and not fields.get("text")):
            return f"the response has `{key}`"
    return None


def _looks_like_call(
    key: str, fields: JsonObject, offered: Collection[str], has_hosted: bool
) -> bool:
    is_remote = wire.as_text(fields.get("type")).startswith("mcp_")  # its names are a server's
    if key not in (*_BLOCKS, "delta") or is_remote:
        return False
    holders = [fields, *fields.values()]
    if fields.keys().isdisjoint(("type", "text", "content")) and key != "delta":
        for value in fields.values():  # a block that is named by its key
            if wire.as_text(value).startswith("{"):
                return True
            holders += wire.as_objects(value)
    for holder in wire.as_objects(holders):
        has_arguments = not has_hosted and any(holder.get(each) for each in _ARGUMENT_KEYS)
        if has_arguments or (key != "delta" and wire.as_text(holder.get("name")) in offered):
            return True
    return False
