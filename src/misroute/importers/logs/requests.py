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
    spec = APIS[api]
    body = spec.logged.as_sent(body)
    if first_of(body, *_HELD_BY_PROVIDER):
        raise NoRoutingError("the provider held the earlier turns, so the log lacks them")
    messages = chat_messages(entries)
    if not messages:
        raise NoRoutingError(NO_CONTENT)
    if system := system_text(first_of(body, *_SYSTEM_KEYS)):
        messages.insert(0, {"role": "system", "content": system})

    tools = decoded(dig(body, *spec.shape.place)) or []
    if isinstance(tools, dict) and spec.shape.is_own(tools):
        tools = [tools]
    for entry in entries:
        if entry.get("type") == "additional_tools" and isinstance(tools, list):
            tools = tools + as_objects(entry.get("tools"))
    model = as_text(first_of(body, "model", "modelId", "model_name", "model_id"))
    model = (model or model_in_url(url)).removeprefix(spec.logged.model_prefix)
    return Exchange(at, api, model, messages, tools, body, response)


def at_provider(exchange: Exchange, provider: Any) -> Exchange:
    """Returns an exchange that a tracer wrote in its own terms as one of its provider's API."""
    if exchange.api != "chat":
        return exchange
    if "choices" in as_object(exchange.response):  # it was asked through Chat Completions
        return exchange
    for api, spec in APIS.items():
        if as_text(provider).lower() in spec.logged.providers:
            return with_api(exchange, api)
    return exchange


def with_api(exchange: Exchange, api: Api) -> Exchange:
    fields, _ = translated(exchange.fields, exchange.api, api)
    return replace(exchange, api=api, fields=fields)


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
