"""Turns what Google's SDK dumps into a log back into what went over the wire."""

import re
from typing import Any

from misroute.apis.wire import as_object
from misroute.core.jsontext import JsonObject, map_values

_USERS_OWN_KEYS = ("tools", "args", "response", "responseSchema", "responseJsonSchema")
# Vertex's older SDK dumps protobuf messages: an enum as its number, and every field that isn't set.
_FINISH_REASONS = {1: "STOP", 2: "MAX_TOKENS", 3: "SAFETY", 4: "RECITATION"}
_TYPES = {1: "STRING", 2: "NUMBER", 3: "INTEGER", 4: "BOOLEAN", 5: "ARRAY", 6: "OBJECT"}


def camel_cased(value: Any) -> Any:
    """Returns what Google's SDK dumps, with the keys that its API has. Null values are dropped."""
    if isinstance(value, list):
        return list(map(camel_cased, value))
    if not isinstance(value, dict):
        return value
    members = {}
    for key, member in value.items():
        name = re.sub(r"_([a-z])", lambda found: found[1].upper(), key)
        if name == "finishReason" and isinstance(member, int):
            member = _FINISH_REASONS.get(member, "OTHER")
        elif name == "tools":
            member = _with_plain_schemas(member)
        elif name not in _USERS_OWN_KEYS:
            member = camel_cased(member)
        if member is not None:
            members[name] = member
    return members


def _with_plain_schemas(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_with_plain_schemas, value))
    if not isinstance(value, dict):
        return value
    members = map_values(value, _with_plain_schemas)
    if not isinstance(value.get("type_"), int):
        return members
    members["type_"] = _TYPES.get(value["type_"])
    return {key.rstrip("_"): each for key, each in members.items() if each and each != "0"}


def as_sent(body: JsonObject) -> JsonObject:
    """Returns a request to Gemini without its SDK's `config`, which holds most of it."""
    body = as_object(camel_cased(body | {"contents": None}))
    config = as_object(body.pop("config", None))
    for key in ("tools", "toolConfig", "systemInstruction", "cachedContent"):
        if key in config:
            body[key] = config[key]
    for key in ("temperature", "topP", "maxOutputTokens", "thinkingConfig", "responseMimeType"):
        if key in config:
            body["generationConfig"] = as_object(body.get("generationConfig")) | {key: config[key]}
    return body
