"""Turns a logged response into one as it came over the wire, for the usual readers."""

from typing import Any

from misroute.apis import wire
from misroute.apis.table import APIS
from misroute.core.answers import Response
from misroute.core.jsontext import JsonObject, compact
from misroute.core.messages import text_of
from misroute.core.tool import Api
from misroute.importers.logs.exchanges import Exchange, decoded, first_of
from misroute.importers.logs.histories import chat_messages

_WRAPPERS = ("body", "json", "outputBodyJson", "generations", "message", "messages", "output")
_ENDING_KEYS = ("finish_reason", "stop_reason", "stopReason")


def wire_response(exchange: Exchange) -> tuple[Api, Response]:
    """Returns the response and its API, which a gateway may have changed from the request's."""
    api, body = _body(exchange.response)
    if not isinstance(body, str):
        body = compact(body)
    return api or exchange.api, Response(exchange.status, "", body)


def api_of_body(body: JsonObject) -> Api | None:
    """Returns the API of a response, or of an event in its stream."""
    for api, spec in APIS.items():
        if spec.logged.is_response(body):
            return api
    return None


def _body(logged: Any) -> tuple[Api | None, Any]:
    value = decoded(logged)
    if isinstance(value, str):
        if wire.is_stream(value):
            return _api_of_events(wire.events(value)), value
        return None, value
    if isinstance(value, list):
        return _of_list(value)
    body = wire.as_object(value)
    if api := api_of_body(body):
        return api, APIS[api].logged.as_received(body)
    if body.get("error"):
        return None, body
    if body.keys() & {"role", "content", "tool_calls", "kwargs", "parts"}:
        return "chat", _completion([body])
    if body.get("type") and not body.keys() & _WRAPPERS:
        return "responses", {"output": [body]}
    inner = first_of(body, *_WRAPPERS)
    if isinstance(inner, dict) and "generation_info" in body:
        inner = wire.as_object(body["generation_info"]) | inner
    if inner:
        return _body(inner)
    return None, body


def _of_list(entries: list[Any]) -> tuple[Api | None, Any]:
    """Reads a stream's events, the items of an answer, or several answers, of which the first."""
    events = wire.as_objects(entries)
    api = _api_of_events(events)
    if api and (response := APIS[api].logged.of_events(events)):
        return api, response
    if any(event.get("type") in ("function_call", "reasoning", "message") for event in events):
        return "responses", {"output": events}
    if len(events) > 1 and all(map(_is_piece_of_answer, events)):
        return "chat", _completion(events)
    return _body(next(iter(entries), None))


def _api_of_events(events: Any) -> Api | None:
    for event in events:
        if api := api_of_body(wire.as_object(event)):
            return api
    return None


def _is_piece_of_answer(message: JsonObject) -> bool:
    """Whether it may be one item of an answer. Each of several answers has an end of its own."""
    return message.get("role") == "assistant" and "finish_reason" not in message


def _completion(logged: list[JsonObject]) -> JsonObject:
    """Returns a Chat Completions body for an answer of which only the message was kept."""
    fields = wire.as_object(first_of(logged[0], "kwargs", "data")) or logged[0]
    ending = first_of(logged[0], *_ENDING_KEYS)
    ending = ending or first_of(wire.as_object(fields.get("response_metadata")), *_ENDING_KEYS)
    text = ""
    calls = []
    entries = []
    for entry in [fields, *logged[1:]]:
        entries.append(entry | {"role": "ai"})
    for message in chat_messages(entries, is_answer=True):
        text += text_of(message.get("content"))
        calls += wire.as_objects(message.get("tool_calls"))
    for invalid in wire.as_objects(fields.get("invalid_tool_calls")):
        calls.append({"function": {"name": invalid.get("name"), "arguments": "null"}})
    message = {"content": text, "tool_calls": calls, "function_call": fields.get("function_call")}
    if ending == "error":
        return {"error": "the answer ended with an error"}
    return {"choices": [{"message": message, "finish_reason": ending}]}
