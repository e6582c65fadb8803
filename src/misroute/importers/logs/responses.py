"""Turns a logged response into one as it came over the wire, for the usual readers."""

from typing import Any

from misroute.apis import wire
from misroute.core.answers import Response
from misroute.core.jsontext import JsonObject, compact
from misroute.core.messages import text_of
from misroute.core.tool import Api
from misroute.importers.logs.exchanges import Exchange, decoded, dig, first_of
from misroute.importers.logs.histories import chat_messages
from misroute.importers.logs.requests import camel_cased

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
    kind = wire.as_text(body.get("type"))
    if "choices" in body:
        return "chat"
    if body.keys() & {"candidates", "promptFeedback"}:
        return "gemini"
    if kind == "message_start" or ("stop_reason" in body and "content" in body):
        return "messages"
    if "messageStart" in body or ("stopReason" in body and "output" in body):
        return "converse"
    if kind.startswith("response.") or body.get("object") == "response":
        return "responses"
    if "status" in body and isinstance(body.get("output"), list):
        return "responses"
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
        if api == "gemini":
            body = camel_cased(body)
        return api, body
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
    if api == "converse" and "output" not in events[0]:
        return api, _converse_body(events)
    if api == "gemini":
        events = camel_cased(events)
    if api and (api != "chat" or any(map(_is_chat_chunk, events))):
        return api, "".join(f"data: {compact(event)}\n\n" for event in events)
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


def _is_chat_chunk(chunk: JsonObject) -> bool:
    return any("delta" in choice for choice in wire.as_objects(chunk.get("choices")))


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


def _converse_body(events: list[JsonObject]) -> JsonObject:
    """Returns the response that the decoded events of a ConverseStream add up to."""
    text = ""
    uses: dict[int, JsonObject] = {}
    stop = None
    for event in events:
        piece = wire.as_object(first_of(event, "contentBlockStart", "contentBlockDelta"))
        index = wire.as_count(piece.get("contentBlockIndex"))
        if start := wire.as_object(dig(piece, "start", "toolUse")):
            uses[index] = start | {"input": ""}
        if index in uses:
            uses[index]["input"] += wire.as_text(dig(piece, "delta", "toolUse", "input"))
        text += wire.as_text(dig(piece, "delta", "text"))
        stop = stop or dig(event, "messageStop", "stopReason")
    if stop is None:
        raise wire.broken_stream()
    content: list[JsonObject] = [{"text": text}]
    for use in uses.values():
        content.append({"toolUse": use})
    return {"output": {"message": {"content": content}}, "stopReason": stop}
