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
    request = _request(line)
    messages = request.get("messages")
    if not messages or wire.as_objects(messages) != messages:
        remedy = 'Write it as {"request": {"messages": [...], "tools": [...]}, "response": {...}}.'
        raise InputError("the line has no Chat Completions request", remedy, at)
    if line.keys().isdisjoint([*_RESPONSE_KEYS, "choices", "error"]):
        raise InputError("the line has no `response`", "Add it, or remove the line.", at)
    return Exchange(at, request, list(map(_message, messages)), _response(line))


def _request(line: JsonObject) -> JsonObject:
    """Returns the request under one of the usual keys, or in the line itself. Empty if none."""
    candidates = [line.get(key) for key in _REQUEST_KEYS]
    for candidate in [*candidates, line]:
        body = _request_body(candidate)
        if "messages" in body:
            return body
    return {}


def _request_body(value: Any) -> JsonObject:
    """Returns the body of a request, which a logger may have wrapped or kept as text."""
    if isinstance(value, dict) and "messages" not in value:
        value = value.get("body") or value.get("json")
    if isinstance(value, str):
        try:
            # JSON within a string has escapes that the reader of lines has not checked.
            value = parse_json(well_formed(compact(parse_json(value))))
        except ValueError:
            return {}
    return wire.as_object(value)


def _message(logged: JsonObject) -> JsonObject:
    """Returns the parts of a logged message that go into a request."""
    message = {}
    for key in _MESSAGE_KEYS:
        if logged.get(key) not in (None, []):
            message[key] = logged[key]
    return message


def _response(line: JsonObject) -> Response:
    """Returns the logged response as it came over the wire, a stream's chunks included."""
    body: Any = line
    for key in _RESPONSE_KEYS:
        if line.get(key):
            body = line[key]
            break
    status = _status(wire.as_object(body), line)
    if isinstance(body, dict) and "choices" not in body:
        body = body.get("body") or body.get("json") or body

    chunks = wire.as_objects(body)
    if any(map(_is_stream_chunk, chunks)):
        body = "".join(f"data: {compact(chunk)}\n\n" for chunk in chunks)
    if not isinstance(body, str):
        body = compact(body)
    return Response(status, "", body)


def _status(response: JsonObject, line: JsonObject) -> int:
    """Returns the HTTP status that is logged in the response or beside it, or else 200."""
    for holder in (response, line):
        for key in ("status_code", "status"):
            status = holder.get(key)
            if isinstance(status, int):
                return status
    return 200


def _is_stream_chunk(chunk: JsonObject) -> bool:
    return any("delta" in choice for choice in wire.as_objects(chunk.get("choices")))
