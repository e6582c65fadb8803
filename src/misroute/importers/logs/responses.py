"""Turns a logged response into one as it came over the wire, for the usual readers."""

import re
from contextlib import suppress
from typing import Any

from misroute.apis import wire
from misroute.apis.table import APIS
from misroute.core.answers import Response
from misroute.core.jsontext import JsonObject, compact, without_none
from misroute.core.messages import text_of
from misroute.core.tool import Api
from misroute.importers.logs.exchanges import (
    NO_CONTENT,
    Exchange,
    NoRoutingError,
    Record,
    decoded,
    dig,
    first_of,
)
from misroute.importers.logs.histories import chat_messages, unwrapped

UNREAD = "the response holds no answer that can be read, or lacks a call that was made"
_WRAPPERS = ("body", "json", "outputBodyJson", "generations", "message", "messages", "output")
_ENDING_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason")
# Google's SDK runs the tools itself, and returns the last reply with the calls beside it.
_RUN_BY_SDK = ("automatic_function_calling_history", "automaticFunctionCallingHistory")
_MESSAGE_KEYS = {"role", "content", "tool_calls", "toolCalls", "kwargs", "data", "parts"}
# A call's name as a key that holds something, or as a type or an ending. In JSON or a repr.
_CALL = re.compile(
    r"""(?<!server_)(tool|function)[-_]?(calls?|use|name)\\*["']?\s*[:=]\s*"""
    r"""(\[?\s*\{\s*\\*["']|\[?\w+\(|"[^"])"""
    r"""|[:=]\s*\\*["'](\w*tool[-_]?(calls?|use)|\w+_call)\\*["']"""
    r"|Action: *\w+ [\s\S]{1,80}Action Input:",  # CrewAI's, with spaces in the tool's name
    re.IGNORECASE,
)
_DUMP = re.compile(r"""\s*([\[{]+\s*["'{]|\[?[\w.]+\(\w+=|\w+=['\[]|<[^>]*>\s*$|\[object )""")
MASK = re.compile(r"[\W_]*(redacted|masked)(-by-\w+)?[\W_]*|\*{3,}", re.IGNORECASE)
# What a tracer prints for the text of an answer that has only a call.
_NO_TEXT = re.compile(r"(assistant: ?)?(None|null|undefined|)")


def is_prose(value: Any) -> bool:
    """Whether it is a text, and no placeholder, printed object or JSON that was cut short."""
    if not isinstance(value, str) or MASK.fullmatch(value) or _NO_TEXT.fullmatch(value):
        return False
    return not _DUMP.match(value) and not wire.is_stream(value)


def mentions_call(logged: Any) -> bool:
    if not isinstance(logged, str):
        logged = compact(logged)
    return bool(_CALL.search(logged))


def answer_in(record: Record, ending: Any) -> Any:
    """Returns the best of a record's outputs: one that can be read, and with calls if any has."""
    if isinstance(ending, list):
        ending = next(iter(ending), None)
    outputs = [decoded(output) for output in record.outputs if output]
    if record.provider is None and not record.shows_call:
        return next(iter(outputs), None)
    if not outputs:
        raise NoRoutingError(NO_CONTENT)
    with_calls = list(filter(mentions_call, outputs))
    if with_calls or record.shows_call or mentions_call({"finish_reason": ending}):
        outputs = with_calls
    for output in outputs:
        if is_prose(output):
            output = {"content": output}
        with suppress(NoRoutingError):
            api, body = _body(output)
            if api == "chat" and ending and not api_of_body(wire.as_object(output)):
                choice = wire.first_object(wire.as_object(body).get("choices"))
                choice["finish_reason"] = choice.get("finish_reason") or ending
                return [body]  # not as logged, so it tells nothing of the request's API
            if api or dig(body, "error"):
                return output
    raise NoRoutingError(UNREAD)


def wire_response(exchange: Exchange) -> tuple[Api, Response]:
    """Returns the response and its API, which a gateway may have changed from the request's."""
    api, body = _body(exchange.response)
    if not isinstance(body, str):
        body = compact(body)
    return api or exchange.api, Response(exchange.record.status, "", body)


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
    if mentions_call(first_of(body, *_RUN_BY_SDK)):
        raise NoRoutingError(UNREAD)
    choice = wire.first_object(body.get("choices"))
    if dig(choice, "message", "toolCalls"):  # as SDKs for TypeScript spell it
        return "chat", _completion([choice | choice["message"]])
    if (api := api_of_body(body)) and not body.get("tool_calls"):
        return api, APIS[api].logged.as_received(body)
    if body.get("error"):
        return None, body
    if body.keys() & _MESSAGE_KEYS:
        return "chat", _completion([body])
    if (body.get("type") or "toolName" in body) and not body.keys() & _WRAPPERS:
        return _of_list([body])
    inner = first_of(body, *_WRAPPERS)
    if isinstance(inner, dict) and "generation_info" in body:
        inner = wire.as_object(body["generation_info"]) | inner
    if inner:
        return _body(inner)
    if body:
        raise NoRoutingError(UNREAD)
    return None, body


def _of_list(entries: list[Any]) -> tuple[Api | None, Any]:
    """Reads a stream's events, the items of an answer, or several answers, of which the first."""
    events = wire.as_objects(entries)
    api = _api_of_events(events)
    if api and (response := APIS[api].logged.of_events(events)):
        return api, response
    kinds = [wire.as_text(event.get("type")) for event in events]
    if any(re.fullmatch(r"reasoning|message|(?!tool_)\w+_call", kind) for kind in kinds):
        return "responses", {"output": events}
    if events and all(map(_is_part, events)):
        return "chat", _completion([{"content": events}])
    if len(events) > 1 and all(map(_is_piece_of_answer, events)):
        return "chat", _completion(events)
    turns = list(map(unwrapped, events))
    if any(turn.get("role") in ("user", "human") for turn in turns):
        raise NoRoutingError(UNREAD)  # a whole conversation, not one answer
    return _body(next(iter(entries), None))


def _is_part(entry: JsonObject) -> bool:
    if unwrapped(entry).keys() & {*_WRAPPERS, "role", "parts", "tool_calls"} or api_of_body(entry):
        return False
    return "content" not in entry or "type" in entry


def _api_of_events(events: Any) -> Api | None:
    for event in events:
        if api := api_of_body(wire.as_object(event)):
            return api
    return None


def _is_piece_of_answer(message: JsonObject) -> bool:
    """Whether it may be one item of an answer. Each of several answers has an end of its own."""
    is_call = mentions_call(message.get("content"))  # Koog ends each call's message
    return message.get("role") == "assistant" and (is_call or "finish_reason" not in message)


def _completion(logged: list[JsonObject]) -> JsonObject:
    """Returns a Chat Completions body for an answer of which only the message was kept."""
    fields = unwrapped(logged[0])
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
    may_have_called = mentions_call(logged) or _has_more(fields) or MASK.fullmatch(text)
    if may_have_called and not (calls or message["function_call"]):
        raise NoRoutingError(UNREAD)
    return {"choices": [{"message": message, "finish_reason": ending}]}


def _has_more(reply: JsonObject) -> bool:
    """Whether a reply has a part that is neither text nor thought, and so may be a call."""
    parts = reply.get("parts", reply.get("content"))
    for part in wire.as_objects(parts):
        kind = str(part.get("type") or list(without_none(part)))
        if not re.search("text|think|thought|reasoning|refusal", kind, re.IGNORECASE):
            return True
    return isinstance(parts, dict)
