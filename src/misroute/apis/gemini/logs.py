"""Turns what Google's SDK dumps into a log back into what went over the wire."""

import re
from typing import Any

from misroute.apis.wire import as_object
from misroute.core.jsontext import JsonObject

_USERS_OWN_KEYS = ("tools", "args", "response", "responseSchema", "responseJsonSchema")


def camel_cased(value: Any) -> Any:
    """Returns what Google's SDK dumps, with the keys that its API has. Null values are dropped."""
    if isinstance(value, list):
        return list(map(camel_cased, value))
    if not isinstance(value, dict):
        return value
    members = {}
    for key, member in value.items():
        name = re.sub(r"_([a-z])", lambda found: found[1].upper(), key)
        if name not in _USERS_OWN_KEYS:
            member = camel_cased(member)
        if member is not None:
            members[name] = member
    return members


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
