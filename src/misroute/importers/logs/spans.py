"""Reads the spans of OpenTelemetry's GenAI conventions and of OpenInference."""

from dataclasses import replace
from typing import Any

from misroute.apis.wire import as_object, as_objects
from misroute.core import limits
from misroute.core.errors import Location
from misroute.core.jsontext import JsonObject
from misroute.importers.logs.exchanges import (
    FAILED,
    NO_CONTENT,
    NO_MODEL_CALL,
    Exchange,
    NoRoutingError,
    decoded,
    decoded_object,
    dig,
    first_of,
)
from misroute.importers.logs.histories import system_text
from misroute.importers.logs.requests import at_provider, exchange_of, request_body, with_api
from misroute.importers.logs.responses import api_of_body

_SPAN_KEYS = {"attributes", "spanId", "span_id", "context.span_id", "startTimeUnixNano"}
_CHATS = (None, "chat", "generate_content", "text_completion")
_LONGEST_INTEGER = 21  # characters
_ERRORS = (2, "ERROR", "STATUS_CODE_ERROR")


def is_span(record: JsonObject) -> bool:
    return bool(record.keys() & _SPAN_KEYS) or "span_id" in as_object(record.get("context"))


def read_span(span: JsonObject, at: Location) -> Exchange:
    """Returns the exchange of a span that is a call to a model. Raises NoRoutingError."""
    attributes = _attributes(span)
    gen_ai = as_object(attributes.get("gen_ai"))
    llm = as_object(attributes.get("llm"))
    kind = dig(attributes, "openinference", "span", "kind") or span.get("span_kind")
    is_openinference = kind == "LLM" or (not kind and "input_messages" in llm)
    is_gen_ai = gen_ai.keys() & {"operation", "request", "input", "prompt"}
    if not is_openinference and not (is_gen_ai and dig(gen_ai, "operation", "name") in _CHATS):
        raise NoRoutingError(NO_MODEL_CALL)
    status = first_of(as_object(span.get("status")), "code", "status_code")
    if (status or span.get("status_code")) in _ERRORS or dig(attributes, "error", "type"):
        raise NoRoutingError(FAILED)
    if is_openinference and not dig(gen_ai, "input", "messages"):
        return _openinference(attributes, llm, at)
    return _gen_ai(attributes, gen_ai, at)


def _attributes(span: JsonObject) -> JsonObject:
    """Returns the attributes of a span and of its events, nested at the dots in their names."""
    flat: JsonObject = {}
    for holder in [*as_objects(span.get("events")), span]:
        given = decoded(holder.get("attributes"))
        flat |= as_object(given) or _typed_members(given)
    for key, value in span.items():  # a table's export has a column for each
        if key.startswith("attributes.") and value is not None:
            flat[key.removeprefix("attributes.")] = value
    return _nested(flat)


def _typed_members(pairs: Any) -> JsonObject:
    members = {}
    for pair in as_objects(pairs):
        members[str(pair.get("key"))] = _plain(pair.get("value"))
    return members


def _plain(typed: Any) -> Any:
    """Returns the value that OTLP writes as `{"stringValue": ...}` or the like."""
    if not isinstance(typed, dict):
        return typed
    for key, value in typed.items():
        kind = key.removesuffix("Value").removesuffix("_value")
        if kind == "array":
            return list(map(_plain, as_objects(dig(value, "values"))))
        if kind == "kvlist":
            return _typed_members(dig(value, "values"))
        if kind == "int" and isinstance(value, str):
            return _int64(value)
        if kind in ("string", "int", "double", "bool", "bytes"):
            return value
    return typed or None


def _int64(text: str) -> int | None:
    """Reads an integer that OTLP writes as text. None if the text is no such number."""
    if len(text) <= _LONGEST_INTEGER and text.removeprefix("-").isdecimal():
        return int(text)
    return None


def _nested(flat: JsonObject) -> JsonObject:
    tree: JsonObject = {}
    for name, value in flat.items():
        *path, last = name.split(".", limits.NESTING)
        holder = tree
        for key in path:
            if not isinstance(holder.get(key), dict):
                holder[key] = {}
            holder = holder[key]
        holder.setdefault(last, value)
    return tree


def _numbered(value: Any, key: str = "") -> list[JsonObject]:
    """Returns the entries of a list, or of `NAME.0`, `NAME.1` and so on: what each has at `key`."""
    value = decoded(value)
    if isinstance(value, dict):
        numbers = sorted(filter(str.isdecimal, value), key=lambda number: (len(number), number))
        value = [value[number] for number in numbers]
    entries = list(map(_nested, as_objects(value)))
    if key:
        return [as_object(entry.get(key)) for entry in entries]
    return entries


def _gen_ai(attributes: JsonObject, gen_ai: JsonObject, at: Location) -> Exchange:
    body = dict(as_object(gen_ai.get("request")))
    body["model"] = body.get("model") or dig(gen_ai, "response", "model")
    body["stop"] = body.get("stop_sequences")
    body["messages"] = _decoded_items(dig(gen_ai, "input", "messages"))
    body["tools"] = _decoded_items(dig(gen_ai, "tool", "definitions"))
    answers = _decoded_items(dig(gen_ai, "output", "messages"))
    if isinstance(body["tools"], str):
        raise NoRoutingError(NO_CONTENT)
    if not body["messages"]:  # the earlier, numbered attributes, which OpenLLMetry writes
        body["messages"] = list(map(_earlier_message, _numbered(gen_ai.get("prompt"))))
        answers = list(map(_earlier_message, _numbered(gen_ai.get("completion"))))
    if not body["tools"]:
        body["tools"] = []
        for function in _numbered(dig(attributes, "llm", "request", "functions")):
            body["tools"].append(function | {"parameters": decoded(function.get("parameters"))})
    if not answers or isinstance(answers, str):
        raise NoRoutingError(NO_CONTENT)
    reasons = decoded(dig(gen_ai, "response", "finish_reasons"))
    if isinstance(reasons, list) and reasons and as_objects(answers):
        answers = {"finish_reason": reasons[0]} | as_objects(answers)[0]

    exchange = exchange_of(body, answers, at)
    if system := system_text(decoded(gen_ai.get("system_instructions"))):
        message = {"role": "system", "content": system}
        if exchange.messages[0] != message:
            exchange = replace(exchange, messages=[message, *exchange.messages])
    if dig(attributes, "openai", "api", "type") == "responses":
        return with_api(exchange, "responses")
    return at_provider(exchange, dig(gen_ai, "provider", "name") or gen_ai.get("system"))


def _decoded_items(value: Any) -> Any:
    value = decoded(value)
    if isinstance(value, list):
        return list(map(decoded, value))
    return value


def _earlier_message(fields: JsonObject) -> JsonObject:
    return fields | {"tool_calls": _numbered(fields.get("tool_calls"))}


def _openinference(attributes: JsonObject, llm: JsonObject, at: Location) -> Exchange:
    """Reads the very request and response where the span has them, as the rest loses detail."""
    body = dict(decoded_object(llm.get("invocation_parameters")))
    if tools := _numbered(llm.get("tools"), "tool"):
        body["tools"] = [decoded(tool.get("json_schema")) for tool in tools]
        if any(isinstance(tool, str) for tool in body["tools"]):
            raise NoRoutingError(NO_CONTENT)
    body["model"] = body.get("model") or llm.get("model_name")
    messages = list(map(_message, _numbered(llm.get("input_messages"), "message")))
    sent = request_body(dig(attributes, "input", "value"))
    if sent.keys() & {"model", "modelId", "contents"} or not messages:
        body |= sent
    else:
        body["messages"] = messages

    response: Any = decoded_object(dig(attributes, "output", "value"))
    if not api_of_body(response):
        response = list(map(_message, _numbered(llm.get("output_messages"), "message")))
        if not response:
            raise NoRoutingError(NO_CONTENT)
        if len(response) == 1:
            response[0]["finish_reason"] = llm.get("finish_reason")
    return at_provider(exchange_of(body, response, at), first_of(llm, "provider", "system"))


def _message(fields: JsonObject) -> JsonObject:
    message = dict(fields)
    message["tool_calls"] = []
    for call in _numbered(fields.get("tool_calls"), "tool_call"):
        message["tool_calls"].append({"id": call.get("id"), **as_object(call.get("function"))})
    parts = _numbered(fields.get("contents"), "message_content")
    for part in parts:
        if url := dig(part, "image", "image", "url"):
            part["url"] = url
    if len(parts) == 1 and parts[0].get("type") == "text":
        message["content"] = parts[0].get("text")
    elif parts:
        message["content"] = parts
    return message
