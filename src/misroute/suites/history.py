"""Reads `messages`: a conversation so far, in the Chat Completions shape."""

from typing import Any

from misroute.core.errors import InputError, Location, suggest
from misroute.core.jsontext import JsonObject
from misroute.core.messages import text_of
from misroute.files.yamlfile import as_json, as_json_text, locate
from misroute.suites.expectations import entries_of

_ROLES = ("system", "developer", "user", "assistant", "tool")
_TEXT_KEYS = ("role", "content", "text", "id", "tool_call_id", "name", "arguments")


def read_messages(value: Any, at: Location) -> tuple[JsonObject, ...]:
    messages = tuple(_message(entry, where) for entry, where in entries_of(value, at))
    if not messages:
        raise InputError("`messages` is empty", "List one message or more.", at)
    return messages


def _message(entry: Any, at: Location) -> JsonObject:
    if not (isinstance(entry, dict) and isinstance(entry.get("role"), str)):
        raise InputError("a message needs a `role`", "Write `{role: user, content: ...}`.", at)
    message: JsonObject = _keep_text(entry)
    role = message["role"] = message["role"].lower()
    if role not in _ROLES:
        raise InputError(f"unknown role `{entry['role']}`", suggest(role, _ROLES), at)
    if role == "tool":
        if "tool_call_id" not in message:
            remedy = "Give the `id` of the call that it answers."
            raise InputError("a tool message needs `tool_call_id`", remedy, at)
        if "content" in entry and not text_of(message["content"]) and message["content"] != "":
            message["content"] = as_json_text(entry["content"])
    if message.get("tool_calls"):
        calls = entries_of(entry["tool_calls"], locate(entry, "tool_calls", default=at))
        message["tool_calls"] = [_call(call, where) for call, where in calls]
    elif not isinstance(message.get("content"), str | list):
        raise InputError("a message needs `content`", "Add it, as text in quotes.", at)
    return message


def _call(entry: Any, at: Location) -> JsonObject:
    function = None
    if isinstance(entry, dict):
        function = entry.get("function")
    if not (isinstance(function, dict) and isinstance(function.get("name"), str) and "id" in entry):
        remedy = "Write `{id: call_1, function: {name: NAME, arguments: {...}}}`."
        raise InputError("a tool call needs an id and a function's name", remedy, at)
    call: JsonObject = _keep_text(entry)
    arguments = function.get("arguments")
    if not isinstance(arguments, str):
        call["function"]["arguments"] = as_json_text(arguments or {})
    call.setdefault("type", "function")
    return call


def _keep_text(value: Any, key: str = "") -> Any:
    """Like `as_json`, but a scalar stays text under the keys where a message holds text."""
    if isinstance(value, dict):
        return {inner: _keep_text(item, inner) for inner, item in value.items()}
    if isinstance(value, list):
        return [_keep_text(item) for item in value]
    if key in _TEXT_KEYS and isinstance(value, str):
        return str(value)
    return as_json(value)
