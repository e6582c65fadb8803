"""Tells each record's format by its keys, and finds the exchanges in it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from misroute.apis.wire import as_object, as_objects, as_text
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject
from misroute.importers.logs.exchanges import (
    FAILED,
    NO_MODEL_CALL,
    Exchange,
    NoRoutingError,
    decoded,
    decoded_object,
    dig,
    first_of,
)
from misroute.importers.logs.requests import at_provider, exchange_of, request_body
from misroute.importers.logs.spans import is_span, read_span

Reader = Callable[[JsonObject, Location], Exchange]

_REQUEST_KEYS = ("request", "request_body", "requestBody", "input", "kwargs")
_RESPONSE_KEYS = ("response", "response_body", "responseBody", "output", "completion")
_ANSWER_KEYS = {*_RESPONSE_KEYS, "choices", "candidates", "error"}
_URL_KEYS = ("url", "path", "uri", "endpoint")
_LITELLM_KEYS = {"call_type", "model_parameters", "proxy_server_request", "litellm_params"}
_LANGFUSE_KEYS = {"traceId", "trace_id", "startTime", "start_time", "modelParameters"}
_NOT_CHATS = ("embedding", "image", "speech", "transcription", "rerank", "moderation", "mcp")


def read_record(record: JsonObject, at: Location) -> Iterator[Exchange]:
    """Yields a record's exchanges. Raises NoRoutingError, or InputError for an unknown format."""
    read = _reader(record)
    if read is _pair and record.keys().isdisjoint(_ANSWER_KEYS) and request_body(record):
        yield from _fine_tuning(record, at)
    else:
        yield read(record, at)


def with_children(record: JsonObject) -> Iterator[JsonObject]:
    """Yields a record, and the runs that LangSmith nests in it."""
    yield record
    for child in as_objects(record.get("child_runs")):
        yield from with_children(child)


def _reader(record: JsonObject) -> Reader:
    kind = as_text(record.get("type"))
    if kind.upper() == "GENERATION":
        return _langfuse
    if "run_type" in record or record.keys() >= {"inputs", "outputs"}:
        return _langsmith
    if kind.isupper() and record.keys() & _LANGFUSE_KEYS and not _request_of(record):
        return _no_model_call
    if kind in ("SPAN", "EVENT", "AGENT", "CHAIN", "TOOL") and "request" not in record:
        return _no_model_call
    if record.keys() & _LITELLM_KEYS or "standard_logging_object" in record:
        return _litellm
    if _LITELLM_KEYS & as_object(record.get("kwargs")).keys():
        return _litellm
    if is_span(record) and not _request_of(record):
        return read_span
    return _pair


def _no_model_call(record: JsonObject, at: Location) -> Exchange:
    raise NoRoutingError(NO_MODEL_CALL)


def _request_of(record: JsonObject) -> JsonObject:
    """Returns the request under one of the usual keys, or in the record itself. Empty if none."""
    for key in _REQUEST_KEYS:
        if body := request_body(record.get(key)):
            return body
    return request_body(record)


def _pair(record: JsonObject, at: Location) -> Exchange:
    url = first_of(record, *_URL_KEYS) or first_of(as_object(record.get("request")), *_URL_KEYS)
    body = _request_of(record)
    if not body:
        problem = "the line has no Chat Completions request, nor one of another API, nor a span"
        remedy = 'Write it as {"request": {"messages": [...], "tools": [...]}, "response": {...}}.'
        raise InputError(problem, remedy, at)
    if record.keys().isdisjoint(_ANSWER_KEYS):
        raise _no_response(at)
    if as_text(url).endswith("/embeddings"):
        raise NoRoutingError(NO_MODEL_CALL)
    response = decoded(first_of(record, *_RESPONSE_KEYS)) or record
    exchange = exchange_of(body, response, at, url=url)
    model = exchange.model or as_text(first_of(record, "model", "modelId"))
    model = model or as_text(dig(response, "modelVersion"))
    return replace(exchange, model=model, status=_status(as_object(response), record))


def _no_response(at: Location) -> InputError:
    return InputError("the line has no `response`", "Add it, or remove the line.", at)


def _status(response: JsonObject, record: JsonObject) -> int:
    """Returns the HTTP status that is logged in the response or beside it, or else 200."""
    for holder in (response, record):
        for key in ("status_code", "status"):
            status = holder.get(key)
            if isinstance(status, int):
                return status
    return 200


def _fine_tuning(record: JsonObject, at: Location) -> Iterator[Exchange]:
    """Yields an exchange for each turn of the assistant's that follows one of the user's."""
    whole = exchange_of(request_body(record), None, at)
    roles = [message.get("role") for message in whole.messages]
    if "assistant" not in roles:
        raise _no_response(at)
    unwanted = []
    for message in as_objects(record.get("messages")):
        if message.get("weight") == 0:  # which marks a turn that is not to be learnt
            unwanted.append(message)
    found = False
    for position, answer in enumerate(whole.messages[1:], start=1):
        if roles[position - 1 : position + 1] != ["user", "assistant"]:
            continue
        if not any(answer.items() <= each.items() for each in unwanted):
            found = True
            yield replace(whole, messages=whole.messages[:position], response=answer)
    if not found:
        raise NoRoutingError("no turn to learn from follows one of the user's")


def _litellm(record: JsonObject, at: Location) -> Exchange:
    """Reads the standard logging payload, a row of the spend logs, or a callback's arguments."""
    record = as_object(record.get("kwargs")) | record
    record = record | as_object(record.get("standard_logging_object"))
    if any(word in as_text(record.get("call_type")) for word in _NOT_CHATS):
        raise NoRoutingError(NO_MODEL_CALL)
    if record.get("status") == "failure" or record.get("error_str"):
        raise NoRoutingError(FAILED)
    proxied = record.get("proxy_server_request")
    proxied = decoded_object(proxied or dig(record, "litellm_params", "proxy_server_request"))
    proxied = decoded_object(proxied.get("body")) or proxied
    parameters = decoded_object(first_of(record, "model_parameters", "optional_params"))
    body = parameters | (_request_of(record) or {"model": record.get("model")}) | proxied
    if "input" in proxied:
        body.pop("messages", None)
    response = decoded(first_of(record, *_RESPONSE_KEYS, "response_obj"))
    keeps_tools = bool(proxied) or "model_parameters" in record
    return replace(exchange_of(body, response, at), keeps_tools=keeps_tools)


def _langfuse(record: JsonObject, at: Location) -> Exchange:
    if record.get("level") == "ERROR":
        raise NoRoutingError(FAILED)
    body = dict(decoded_object(first_of(record, "modelParameters", "model_parameters")))
    body["model"] = first_of(record, "model", "providedModelName", "provided_model_name")
    body["tools"] = body.get("tools") or decoded_object(record.get("metadata")).get("tools")
    given = decoded(record.get("input"))
    if isinstance(given, list):
        body["messages"] = []
        definitions = []
        for entry in given:
            if _is_definition(entry):
                definitions.append(entry["content"])
            else:
                body["messages"].append(entry)
        if definitions:
            body["tools"] = definitions
    elif _is_plain_text(given):
        body["messages"] = [{"role": "user", "content": given}]
    else:
        body |= as_object(given)
    output = decoded(record.get("output"))
    if _is_plain_text(output):
        output = {"role": "assistant", "content": output}
    return exchange_of(body, output, at)


def _is_plain_text(value: Any) -> bool:
    """Whether it is a text, and not the start of JSON that an export has cut short."""
    return isinstance(value, str) and not value.lstrip().startswith(('{"', "[{"))


def _is_definition(entry: Any) -> bool:
    """Whether a message is a tool's definition, as Langfuse's handler for LangChain adds them."""
    if dig(entry, "role") != "tool" or "tool_call_id" in entry:
        return False
    return isinstance(entry.get("content"), dict)


def _langsmith(record: JsonObject, at: Location) -> Exchange:
    if record.get("run_type", "llm") != "llm":
        raise NoRoutingError(NO_MODEL_CALL)
    if record.get("error"):
        raise NoRoutingError(FAILED)
    extra = decoded_object(record.get("extra"))
    metadata = as_object(extra.get("metadata"))
    body = {"model": metadata.get("ls_model_name")} | as_object(extra.get("invocation_params"))
    body |= decoded_object(record.get("inputs"))
    exchange = exchange_of(body, decoded(record.get("outputs")), at)
    return at_provider(exchange, metadata.get("ls_provider"))
