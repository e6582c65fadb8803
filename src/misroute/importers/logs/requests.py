"""Finds a request in what a logger kept, and tells its API."""

import re
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from misroute.apis.table import APIS
from misroute.apis.wire import as_object, as_objects, as_text, first_object
from misroute.core.errors import Location
from misroute.core.jsontext import JsonObject
from misroute.core.tool import Api
from misroute.importers.logs.exchanges import (
    NO_CONTENT,
    Exchange,
    NoRoutingError,
    decoded,
    dig,
    first_of,
)
from misroute.importers.logs.histories import chat_messages, system_text
from misroute.importers.logs.params import translated

_CONVERSATION_KEYS = ("messages", "contents", "input")
_SYSTEM_KEYS = ("system", "instructions", "systemInstruction")
_HELD_BY_PROVIDER = ("previous_response_id", "conversation", "cachedContent")
_MASKS = ("redacted-by-litellm", "__REDACTED__")
_MODEL_IN_URL = re.compile(
    r"/models/([^/?]+):(?:stream)?[gG]enerateContent|/model/([^?]+)/converse"
)
_API_OF_PROVIDER: dict[str, Api] = {
    "anthropic": "messages",
    "gemini": "gemini",
    "gcp.gemini": "gemini",
    "gcp.gen_ai": "gemini",
    "google": "gemini",
    "google_genai": "gemini",
    "aws.bedrock": "converse",
    "amazon_bedrock": "converse",
}
_USERS_OWN_KEYS = ("tools", "args", "response", "responseSchema", "responseJsonSchema")


def request_body(value: Any) -> JsonObject:
    """Returns the body of a request, which a logger may have wrapped. Empty if there is none."""
    body = as_object(decoded(value))
    if not conversation_of(body):
        body = as_object(decoded(first_of(body, "body", "json", "inputBodyJson")))
    if not conversation_of(body):
        return {}
    return body


def conversation_of(body: JsonObject) -> list[JsonObject]:
    """Returns the entries of a request's conversation. Empty if it has none that are readable."""
    for key in _CONVERSATION_KEYS:
        entries = body.get(key)
        if key == "messages":
            entries = decoded(entries)
        elif isinstance(entries, str) and entries:
            entries = [{"role": "user", "content": entries}]
        elif key == "contents" and isinstance(entries, dict):
            entries = [entries]
        if isinstance(entries, list) and len(entries) == 1 and isinstance(entries[0], list):
            entries = entries[0]  # LangChain's batch of one
        if entries and as_objects(entries) == entries:
            return as_objects(entries)
    return []


def model_in_url(url: Any) -> str:
    found = _MODEL_IN_URL.search(as_text(url))
    if found is None:
        return ""
    return unquote(found[1] or found[2])


def exchange_of(body: JsonObject, response: Any, at: Location, *, url: Any = None) -> Exchange:
    """Returns the exchange of a request in any API's shape. Raises NoRoutingError."""
    entries = conversation_of(body)
    if not entries or entries[-1].get("content") in _MASKS:
        raise NoRoutingError(NO_CONTENT)
    api = _api(body, as_object(response), as_text(url))
    if api == "gemini":
        body = _as_on_the_wire(body)
    if first_of(body, *_HELD_BY_PROVIDER):
        raise NoRoutingError("the provider held the earlier turns, so the log lacks them")
    messages = chat_messages(entries)
    if not messages:
        raise NoRoutingError(NO_CONTENT)
    if system := system_text(first_of(body, *_SYSTEM_KEYS)):
        messages.insert(0, {"role": "system", "content": system})

    tools = decoded(dig(body, *APIS[api].shape.place)) or []
    if isinstance(tools, dict) and api == "gemini":
        tools = [tools]
    for entry in entries:
        if entry.get("type") == "additional_tools" and isinstance(tools, list):
            tools = tools + as_objects(entry.get("tools"))
    model = as_text(first_of(body, "model", "modelId", "model_name", "model_id"))
    model = model or model_in_url(url)
    if api == "gemini":
        model = model.removeprefix("models/")
    return Exchange(at, api, model, messages, tools, body, response)


def at_provider(exchange: Exchange, provider: Any) -> Exchange:
    """Returns an exchange that a tracer wrote in its own terms as one of its provider's API."""
    api = _API_OF_PROVIDER.get(as_text(provider).lower())
    if api is None or exchange.api != "chat":
        return exchange
    if "choices" in as_object(exchange.response):  # it was asked through Chat Completions
        return exchange
    return with_api(exchange, api)


def with_api(exchange: Exchange, api: Api) -> Exchange:
    fields, _ = translated(exchange.fields, exchange.api, api)
    return replace(exchange, api=api, fields=fields)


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


def _as_on_the_wire(body: JsonObject) -> JsonObject:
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


def _api(body: JsonObject, response: JsonObject, url: str) -> Api:
    if body.get("contents"):
        return "gemini"
    if not body.get("messages"):
        return "responses"
    if "choices" in response and "system" not in body:
        return "chat"
    if body.keys() & {"toolConfig", "inferenceConfig"} or "stopReason" in response:
        return "converse"
    if "/converse" in url:
        return "converse"
    is_anthropic = "input_schema" in first_object(body.get("tools")) or "system" in body
    if is_anthropic or "stop_reason" in response or url.partition("?")[0].endswith("/messages"):
        return "messages"
    return "chat"
