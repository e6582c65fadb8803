"""Opens each record's envelope, told by its keys. What is inside may be in any dialect."""

import re
from base64 import b64decode
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from misroute.apis.wire import as_object, as_text, first_object
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject
from misroute.importers.logs.exchanges import FAILED, Record, decoded, decoded_object, dig, first_of
from misroute.importers.logs.records import EXPORTS
from misroute.importers.logs.requests import request_body
from misroute.importers.logs.spans import add_attributes, attributes_of

_REQUEST_KEYS = ("request", "request_body", "requestBody", "input", "kwargs")
_RESPONSE_KEYS = ("response", "response_body", "responseBody", "output", "completion")
_ANSWER_KEYS = {*_RESPONSE_KEYS, "choices", "candidates", "error"}
_URL_KEYS = ("url", "path", "uri", "endpoint")
_LITELLM_KEYS = {"call_type", "model_parameters", "proxy_server_request", "litellm_params"}
_LANGFUSE_KEYS = {"traceId", "trace_id", "startTime", "start_time", "modelParameters"}
_SPAN_KEYS = {"attributes", "spanId", "spanID", "span_id", "context.span_id", "startTimeUnixNano"}
_ID_KEYS = ("spanId", "spanID", "span_id", "context.span_id", "id", "request_id")
_PARENT_KEYS = ("parentObservationId", "parent_observation_id", "parent_run_id", "parentSpanId")
_START_KEYS = ("startTime", "start_time", "startTimeUnixNano", "start_time_unix_nano", "timestamp")
_NOT_CHATS = ("embedding", "image", "speech", "transcription", "rerank", "moderation", "mcp")
_ERRORS = (2, "ERROR", "STATUS_CODE_ERROR")


def opened(logged: JsonObject, at: Location) -> Record:
    """Returns what a record holds. Raises InputError for an unknown format."""
    record = _contents(logged, at)
    record.at = at
    ids = as_object(logged.get("context")) | logged
    trace_id = first_of(ids, "traceId", "trace_id", "traceID", "context.trace_id")
    record.id = _id(first_of(ids, *_ID_KEYS))
    record.trace_id = record.trace_id or _id(trace_id)
    parent = first_of(logged, *_PARENT_KEYS, "parent_span_id", "parent_id")
    if isinstance(logged.get("parent_run_ids"), list):
        parent = next(reversed(logged["parent_run_ids"]), parent)
    record.parent_id = _id(parent or first_object(logged.get("references")).get("spanID"))
    record.started = _time(first_of(logged, *_START_KEYS))
    return record


def _id(logged: Any) -> str:
    """Returns an id as tools show it. Tempo's API has it in Base64."""
    if re.fullmatch(r"[A-Za-z0-9+/]{11}([A-Za-z0-9+/]{11}=)?=", as_text(logged)):
        return b64decode(logged).hex()
    return as_text(logged).removeprefix("0x")


def _time(logged: Any) -> str:
    """Reads a date, or a number of seconds or of their thousandths, millionths or billionths."""
    with suppress(ValueError, OverflowError, OSError):
        if str(logged).replace(".", "").isdecimal():
            seconds = float(logged) / 1000 ** ((len(str(logged).partition(".")[0]) - 9) // 3)
            logged = datetime.fromtimestamp(seconds, UTC)
        time = datetime.fromisoformat(str(logged))
        return (
            time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC).isoformat("T", "microseconds")
        )
    return ""


def _contents(logged: JsonObject, at: Location) -> Record:
    kind = as_text(logged.get("type"))
    request = _request_of(logged)
    is_observation = kind in ("SPAN", "EVENT", "AGENT", "CHAIN", "TOOL") and "request" not in logged
    if kind.upper() == "GENERATION" or is_observation:
        return _langfuse(logged)
    if "run_type" in logged or logged.keys() >= {"inputs", "outputs"}:
        return _langsmith(logged)
    if kind.isupper() and logged.keys() & _LANGFUSE_KEYS and not request.get("tools"):
        return _langfuse(logged)
    is_trace = (
        logged.keys() & {"observations", "htmlPath", "bookmarked"} and "request" not in logged
    )
    if is_trace or (logged.keys() >= {"id", "timestamp", "tags"} and not request):
        return Record("trace", [logged.get("input")], [], trace_id=as_text(logged.get("id")))
    keys = logged.keys() | as_object(logged.get("kwargs")).keys()
    if keys & _LITELLM_KEYS or "standard_logging_object" in logged:
        return _litellm(logged)
    if not request and (logged.keys() & _SPAN_KEYS or dig(logged, "context", "span_id")):
        return _span(logged)
    if not request:
        problem = "the line has no Chat Completions request, nor one of another API, nor a span"
        remedy = 'Write it as {"request": {"messages": [...], "tools": [...]}, "response": {...}}.'
        raise InputError(problem, f"{remedy} Or: {EXPORTS}", at)
    if logged.keys().isdisjoint(_ANSWER_KEYS):
        return Record("example", [request], [])
    return _pair(logged, request)


def _request_of(logged: JsonObject) -> JsonObject:
    """Returns the request under one of the usual keys, or in the record itself. Empty if none."""
    for key in _REQUEST_KEYS:
        if body := request_body(logged.get(key)):
            return body
    return request_body(logged)


def _pair(logged: JsonObject, request: JsonObject) -> Record:
    response = decoded(first_of(logged, *_RESPONSE_KEYS)) or logged
    record = Record("model", [request], [response])
    record.params["model"] = first_of(logged, "model", "modelId")
    record.url = as_text(first_of(as_object(logged.get("request")) | logged, *_URL_KEYS))
    if record.url.endswith("/embeddings"):
        record.kind = "embedding"
    for holder in (logged, as_object(response)):
        for key in ("status", "status_code"):
            if isinstance(holder.get(key), int):
                record.status = holder[key]
    return record


def _span(span: JsonObject) -> Record:
    record = Record(as_text(span.get("span_kind")), [], [])
    status = first_of(as_object(span.get("status")), "code", "status_code")
    if (status or span.get("status_code")) in _ERRORS:
        record.left_out = FAILED
    add_attributes(record, attributes_of(span))
    return record


def _litellm(logged: JsonObject) -> Record:
    """Reads the standard logging payload, a row of the spend logs, or a callback's arguments."""
    logged = as_object(logged.get("kwargs")) | logged
    logged = logged | as_object(logged.get("standard_logging_object"))
    proxied = logged.get("proxy_server_request")
    proxied = decoded_object(proxied or dig(logged, "litellm_params", "proxy_server_request"))
    inputs = [request_body(proxied), logged.get("messages"), _request_of(logged)]
    record = Record("model", inputs, [first_of(logged, *_RESPONSE_KEYS, "response_obj")])
    record.params = decoded_object(first_of(logged, "model_parameters", "optional_params"))
    record.params["model"] = logged.get("model")
    if inputs[0] and logged.get("model"):
        inputs[0]["model"] = logged["model"]  # the client names only the proxy's alias
    record.provider = as_text(logged.get("custom_llm_provider"))
    record.keeps_tools = bool(proxied) or "model_parameters" in logged
    if any(word in as_text(logged.get("call_type")) for word in _NOT_CHATS):
        record.kind = "other"
    if logged.get("status") == "failure" or logged.get("error_str"):
        record.left_out = FAILED
    return record


def _langfuse(logged: JsonObject) -> Record:
    metadata = decoded_object(logged.get("metadata"))
    record = Record(logged["type"], [logged.get("input")], [logged.get("output")])
    record.tools = [metadata.get("tools")]
    record.params = decoded_object(first_of(logged, "modelParameters", "model_parameters"))
    record.params["model"] = first_of(logged, "model", "providedModelName", "provided_model_name")
    record.provider = as_text(metadata.get("ls_provider"))
    if "maxRetries" in record.params:  # Vercel's, whose `system` names the provider
        record.provider = as_text(record.params.pop("system", ""))
    record.shows_call = bool(first_of(logged, "toolCallNames", "tool_call_names"))
    if logged.get("level") == "ERROR":
        record.left_out = FAILED
    add_attributes(record, attributes_of(metadata))
    return record


def _langsmith(run: JsonObject) -> Record:
    extra = decoded_object(run.get("extra"))
    metadata = as_object(extra.get("metadata")) or as_object(run.get("metadata"))
    record = Record(as_text(run.get("run_type", "llm")), [run.get("inputs")], [run.get("outputs")])
    record.params = {"model": metadata.get("ls_model_name")}
    record.params |= as_object(extra.get("invocation_params"))
    record.provider = as_text(metadata.get("ls_provider"))
    if run.get("error") or as_text(run.get("status")).upper() == "ERROR":
        record.left_out = FAILED
    add_attributes(record, {})
    return record
