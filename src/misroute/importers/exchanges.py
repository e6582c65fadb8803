"""Finds the Chat Completions request and its response in one line of a log."""

from dataclasses import dataclass
from typing import Any

from misroute.core.answers import Response
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject, compact
from misroute.core.text import well_formed
from misroute.files.jsonfile import parse_json
from misroute.providers import wire

_REQUEST_KEYS = ("request", "request_body", "requestBody", "input", "kwargs")
_RESPONSE_KEYS = ("response", "response_body", "responseBody", "output", "completion")
_MESSAGE_KEYS = ("role", "content", "name", "tool_calls", "tool_call_id")


@dataclass(frozen=True)
class Exchange:
    at: Location
    request: JsonObject
    messages: list[JsonObject]  # without whatever else a logger keeps in them
    response: Response


def read_exchange(line: JsonObject, at: Location) -> Exchange:
    bodies = (_request_body(value) for value in [*map(line.get, _REQUEST_KEYS), line])
    request = next((body for body in bodies if "messages" in body), {})
    messages = request.get("messages")
    if not (messages and wire.as_objects(messages) == messages):
        remedy = 'Write it as {"request": {"messages": [...], "tools": [...]}, "response": {...}}.'
        raise InputError("the line has no Chat Completions request", remedy, at)
    if not line.keys() & {*_RESPONSE_KEYS, "choices", "error"}:
        raise InputError("the line has no `response`", "Add it, or remove the line.", at)
    return Exchange(at, request, list(map(_message, messages)), _response(line))


def _request_body(value: Any) -> JsonObject:
    if isinstance(value, dict) and "messages" not in value:
        value = value.get("body") or value.get("json")
    try:
        return wire.as_object(parse_json(_mended(value)) if isinstance(value, str) else value)
    except ValueError:
        return {}


def _mended(text: str) -> str:
    """JSON within a string has escapes that the reader of lines has not seen."""
    return well_formed(compact(parse_json(text)))


def _message(message: JsonObject) -> JsonObject:
    return {key: message[key] for key in _MESSAGE_KEYS if message.get(key) not in (None, [])}


def _response(line: JsonObject) -> Response:
    body = next((line[key] for key in _RESPONSE_KEYS if line.get(key)), line)
    holders = (wire.as_object(body), line)
    statuses = (holder.get(key) for holder in holders for key in ("status_code", "status"))
    status = next((each for each in statuses if isinstance(each, int)), 200)
    if isinstance(body, dict) and "choices" not in body:
        body = body.get("body") or body.get("json") or body
    chunks = wire.as_objects(body)
    if any("delta" in choice for each in chunks for choice in wire.as_objects(each.get("choices"))):
        body = "".join(f"data: {compact(chunk)}\n\n" for chunk in chunks)
    return Response(status, "", body if isinstance(body, str) else compact(body))
