"""Anthropic's Messages API."""

import re
from collections.abc import Collection, Iterable
from typing import Any
from urllib.parse import quote, unquote

from misroute.apis import wire
from misroute.apis.finish_reasons import read_finish_reason
from misroute.apis.messages import history, tools
from misroute.apis.messages.batches import MessageBatches
from misroute.apis.messages.caching import caching_of
from misroute.apis.serving import (
    Route,
    Routes,
    Sent,
    Served,
    Serving,
    as_events,
    as_json,
    read_sent,
)
from misroute.apis.spec import ApiSpec, Logged, Maker
from misroute.core.answers import Answer, Outcome, Usage
from misroute.core.jsontext import JsonObject, compact, without
from misroute.core.messages import text_of
from misroute.core.models import Destination

_PATH = "/messages"
_ON_VERTEX = r"(?<=/publishers/anthropic)/models/([^/]+):(rawPredict|streamRawPredict)"
_VERTEX_VERSION = "vertex-2023-10-16"
_ROUTES = Routes(
    chat=(Route("Messages", _PATH, ("model", "messages")), Route("Messages", _ON_VERTEX)),
    raw=(
        Route("a count of tokens", "/messages/count_tokens"),
        Route("a count of tokens", "/models/count-tokens:rawPredict"),
        Route("the list of models", "/models(/.+)?", None, "GET"),
    ),
    unreadable=(
        Route("Anthropic's Message Batches API", "/messages/batches", ("requests",)),
        Route("Anthropic's legacy Text Completions API", "/complete", ("model", "prompt")),
    ),
    hosts=r"api\.anthropic\.com",
    header="anthropic-version",
)
# Each kind of delta: the field that it carries, and the block's field that it extends.
_DELTAS = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("signature", "signature"),
    "input_json_delta": ("partial_json", "input"),
}


def _base_url(address: str) -> str:
    """Returns the address with `/v1` at its end, which Anthropic's own SDKs leave out."""
    return address.removesuffix(_PATH).removesuffix("/v1") + "/v1"


def _headers(key: str) -> dict[str, str]:
    headers = {"anthropic-version": "2023-06-01"}
    if key:
        headers["x-api-key"] = key
    return headers


def assemble(events: Iterable[JsonObject | str], offered: Collection[str]) -> JsonObject:
    message: JsonObject = {}
    usage: JsonObject = {}
    blocks: dict[int, JsonObject] = {}
    pieces: dict[tuple[int, str], list[str]] = {}
    stopped = False
    for event in map(wire.as_object, events):
        kind = event.get("type")
        index = wire.as_count(event.get("index"))
        delta = wire.as_object(event.get("delta"))
        if event.get("error"):
            return event
        if kind == "message_start":
            started = wire.as_object(event.get("message"))
            message["model"] = started.get("model")
            usage |= wire.as_object(started.get("usage"))
        elif kind == "content_block_start":
            blocks[index] = wire.as_object(event.get("content_block"))
        elif kind == "content_block_delta" and wire.as_text(delta.get("type")) in _DELTAS:
            carried, extended = _DELTAS[delta["type"]]
            pieces.setdefault((index, extended), []).append(wire.as_text(delta.get(carried)))
        elif kind == "content_block_delta" and index in blocks:
            tools.add_citation(blocks[index], delta)
        elif kind == "message_delta":
            message |= delta
            for key, tokens in wire.as_object(event.get("usage")).items():
                if tokens:
                    usage[key] = tokens
        elif kind == "message_stop":
            stopped = True
    if not (stopped or message.get("stop_reason")):
        raise wire.broken_stream()
    for (index, key), parts in pieces.items():
        block = blocks.setdefault(index, {"type": "text"})
        if text := "".join(parts):
            block[key] = wire.as_text(block.get(key)) + text
    return message | {"content": [blocks[index] for index in sorted(blocks)], "usage": usage}


def read(body: JsonObject) -> Answer:
    stop = wire.as_text(body.get("stop_reason"))
    if not isinstance(body.get("content"), list) and not stop:
        raise wire.no_answer("content")
    blocks = wire.copied_objects(body.get("content"))
    uses = [block for block in blocks if block.get("type") == "tool_use"]
    calls, ids = wire.read_tool_uses(uses, "id")
    echo = []
    for block in blocks:
        if block.get("type") in tools.HOSTED_USES:  # a stream gives their input as text
            block["input"] = wire.as_object(wire.read_call("", block.get("input")).arguments)
        # The API sends empty text blocks, and rejects them when they come back.
        if block.get("type") != "text" or block.get("text"):
            echo.append(block)
    flaw, flaw_reason = read_finish_reason("stop reason", stop)
    return Answer(
        calls=calls,
        text=text_of(blocks),
        flaw=flaw,
        flaw_reason=flaw_reason,
        usage=_usage(body.get("usage")),
        echo=echo,
        call_ids=ids,
        hosted=tools.hosted_in(blocks),
        found=tools.found_by_searches(blocks),
        paused=stop == "pause_turn" and not calls,
        served_by=wire.served_by(body.get("model")),
    )


def _usage(usage: Any) -> Usage | None:
    if not (isinstance(usage, dict) and "input_tokens" in usage):
        return None
    fresh = wire.as_count(usage["input_tokens"])
    cached = wire.as_count(usage.get("cache_read_input_tokens"))
    written = wire.as_count(usage.get("cache_creation_input_tokens"))
    for_an_hour = wire.as_object(usage.get("cache_creation")).get("ephemeral_1h_input_tokens")
    output = wire.as_count(usage.get("output_tokens"))
    return Usage(fresh + cached + written, cached, output, written, wire.as_count(for_an_hour))


def _read_sent(path: str, body: JsonObject) -> Sent | None:
    """Vertex has the model in the path and the version in the body. It is read as any other."""
    if on_vertex := re.search(_ON_VERTEX, unquote(path)):
        body = without(body, ["anthropic_version"]) | {"model": on_vertex[1]}
        path = _PATH
    return read_sent("messages", _PATH, path, body)


def _forward(destination: Destination, path: str, body: JsonObject) -> tuple[str, JsonObject]:
    if not destination.path.endswith("Predict"):
        return path, body
    method = "streamRawPredict" if body.get("stream") else "rawPredict"
    path = f"/models/{quote(body['model'], safe='@')}:{method}"
    return path, without(body, ["model"]) | {"anthropic_version": _VERTEX_VERSION}


def serve(answer: Answer, sent: Sent) -> Served:
    """Returns the response with which a provider would give an application this answer."""
    blocks: list[JsonObject] = []
    ending = {"stop_reason": "end_turn", "stop_sequence": None}
    if answer.text or not answer.calls:
        blocks.append({"type": "text", "text": answer.text})
    for call, call_id in zip(answer.calls, answer.call_ids, strict=True):
        arguments = wire.as_object(call.arguments)
        blocks.append({"type": "tool_use", "id": call_id, "name": call.name, "input": arguments})
        ending["stop_reason"] = "tool_use"
    if answer.flaw is Outcome.TRUNCATED:
        ending["stop_reason"] = "max_tokens"
    usage = {"input_tokens": 1, "output_tokens": 1}
    started = {"id": "msg_misroute", "type": "message", "role": "assistant", "model": sent.model}
    if not sent.stream:
        return as_json({**started, "content": blocks, **ending, "usage": usage})

    events: list[JsonObject] = [
        {"type": "message_start", "message": {**started, "content": [], "usage": usage}}
    ]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            opened = block | {"text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            opened = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": compact(block["input"])}
        events.append({"type": "content_block_start", "index": index, "content_block": opened})
        events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": ending, "usage": usage})
    events.append({"type": "message_stop"})
    return as_events(events)


def _is_response(body: JsonObject) -> bool:
    return body.get("type") == "message_start" or ("stop_reason" in body and "content" in body)


def json_params(schema: JsonObject) -> JsonObject:
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


API = ApiSpec(
    maker=Maker(
        default_url="https://api.anthropic.com/v1",
        url_variable="ANTHROPIC_BASE_URL",
        key_variable="ANTHROPIC_API_KEY",
        headers=_headers,
        url_variables=dict.fromkeys(
            ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"],
            "https://api.anthropic.com",
        ),
    ),
    base_url=_base_url,
    path=lambda settings: _PATH,
    translate=history.translate,
    build=history.build,
    assemble=assemble,
    read=read,
    json_params=json_params,
    caching=caching_of,
    batches=MessageBatches(),
    limits=tools.LIMITS,
    shape=tools.SHAPE,
    logged=Logged(
        is_response=_is_response,
        providers=("anthropic",),
        models=("claude-",),
        case_params=("tool_choice", "output_config", "max_tokens", "stop_sequences"),
        any_tool_params={"tool_choice": {"type": "any"}},
    ),
    serving=Serving(
        read=_read_sent,
        routes=_ROUTES,
        forward=_forward,
        write=serve,
        conversation_key="messages",
        system_key="system",
        common_params=("temperature", "top_p", "max_tokens"),
    ),
)
