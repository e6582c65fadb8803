"""Anthropic's Messages API."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from misroute.apis import wire
from misroute.apis.conversation import Conversation, PastAnswer
from misroute.apis.finish_reasons import read_ending
from misroute.apis.hosted_tools import anthropic_name
from misroute.apis.limits import COMBINATIONS, Limits, Provider, StrictBudget
from misroute.apis.messages import hosted_blocks
from misroute.apis.serving import Sent, Served, Serving, as_events, as_json, sent_to
from misroute.apis.shapes import ANY_OBJECT, Shape
from misroute.apis.spec import ApiSpec, Maker, body_with_settings
from misroute.core.answers import Answer, Usage
from misroute.core.jsontext import JsonObject, compact
from misroute.core.messages import SYSTEM_ROLES, Image, ToolResult, text_of
from misroute.core.models import ModelSettings

DEFAULT_MAX_TOKENS = 4096  # the API demands a value; `params` can set another

_PATH = "/messages"
# Each kind of delta: the field that it carries, and the block's field that it extends.
_DELTAS = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("signature", "signature"),
    "input_json_delta": ("partial_json", "input"),
}
# Narrower than `wire.DATA_URL`. To widen it would change requests that were recorded.
_DATA_URL = re.compile(r"data:([^;]+);base64,(.*)", re.S)


def _base_url(address: str) -> str:
    """Returns the address with `/v1` at its end, which Anthropic's own SDKs leave out."""
    return address.removesuffix(_PATH).removesuffix("/v1") + "/v1"


def _headers(key: str) -> dict[str, str]:
    headers = {"anthropic-version": "2023-06-01"}
    if key:
        headers["x-api-key"] = key
    return headers


def build(settings: ModelSettings, system: str | None, conversation: Conversation) -> JsonObject:
    systems = []
    if system:
        systems.append(system)
    messages: list[JsonObject] = []
    for entry in conversation:
        if isinstance(entry, PastAnswer):
            _append(messages, "assistant", entry.answer.echo)
            for call_id, result in entry.results_by_id:
                _append(messages, "user", [_result(call_id, result)])
        elif entry["role"] in SYSTEM_ROLES:
            if messages:
                _append(messages, "system", text_of(entry["content"]))
            else:
                systems.append(text_of(entry["content"]))
        elif entry["role"] == "tool":
            _append(messages, "user", [_result(entry["tool_call_id"], text_of(entry["content"]))])
        else:
            content = entry.get("content")
            if not isinstance(content, str):
                content = _blocks(content)
            _append(messages, entry["role"], content)
            for call in entry.get("tool_calls") or []:
                _append(messages, entry["role"], [_tool_use(call)])
    fields: JsonObject = {"max_tokens": DEFAULT_MAX_TOKENS}
    if systems:
        fields["system"] = "\n\n".join(systems)
    fields["messages"] = messages
    return body_with_settings(settings, fields, "system")


def _append(messages: list[JsonObject], role: str, content: str | list[Any]) -> None:
    """Adds content. Roles must alternate, so it joins the last message if that has its role."""
    if not content:
        return
    if messages and messages[-1]["role"] == role:
        messages[-1]["content"] = _blocks(messages[-1]["content"]) + _blocks(content)
    else:
        messages.append({"role": role, "content": content})


def _blocks(content: str | list[Any] | None) -> list[Any]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [_block(part) for part in content or []]


def _block(part: Any) -> Any:
    url = wire.as_text(wire.image_url(part))
    if not url:
        return part
    if inline := _DATA_URL.match(url):
        source = {"type": "base64", "media_type": inline[1], "data": inline[2]}
        return {"type": "image", "source": source}
    return {"type": "image", "source": {"type": "url", "url": url}}


def _tool_use(call: JsonObject) -> JsonObject:
    function = wire.read_call(call["function"]["name"], call["function"]["arguments"])
    arguments = wire.as_object(function.arguments)
    return {"type": "tool_use", "id": call["id"], "name": function.name, "input": arguments}


def _result(call_id: str, result: ToolResult) -> JsonObject:
    content: Any = result
    if isinstance(result, Image):
        source = {"type": "base64", "media_type": result.media_type, "data": result.data}
        content = [{"type": "image", "source": source}]
    return {"type": "tool_result", "tool_use_id": call_id, "content": content}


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
            usage |= wire.as_object(wire.as_object(event.get("message")).get("usage"))
        elif kind == "content_block_start":
            blocks[index] = wire.as_object(event.get("content_block"))
        elif kind == "content_block_delta" and wire.as_text(delta.get("type")) in _DELTAS:
            carried, extended = _DELTAS[delta["type"]]
            pieces.setdefault((index, extended), []).append(wire.as_text(delta.get(carried)))
        elif kind == "content_block_delta" and index in blocks:
            hosted_blocks.add_citation(blocks[index], delta)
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
        if block.get("type") in hosted_blocks.HOSTED_USES:  # a stream gives their input as text
            block["input"] = wire.as_object(wire.read_call("", block.get("input")).arguments)
        # The API sends empty text blocks, and rejects them when they come back.
        if block.get("type") != "text" or block.get("text"):
            echo.append(block)
    flaw, flaw_reason = read_ending("stop reason", stop)
    return Answer(
        calls=calls,
        text=text_of(blocks),
        flaw=flaw,
        flaw_reason=flaw_reason,
        usage=_usage(body.get("usage")),
        echo=echo,
        call_ids=ids,
        hosted=hosted_blocks.hosted_in(blocks),
        found=hosted_blocks.found_by_searches(blocks),
        paused=stop == "pause_turn" and not calls,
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


def serve(answer: Answer, sent: Sent) -> Served:
    """Returns the response with which a provider would give an application this answer."""
    block: JsonObject = {"type": "text", "text": answer.text}
    opened = block | {"text": ""}
    delta = {"type": "text_delta", "text": answer.text}
    ending = {"stop_reason": "end_turn", "stop_sequence": None}
    for call, call_id in zip(answer.calls, answer.call_ids, strict=True):
        block = {"type": "tool_use", "id": call_id, "name": call.name, "input": call.arguments}
        opened = block | {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": compact(call.arguments)}
        ending["stop_reason"] = "tool_use"
    usage = {"input_tokens": 1, "output_tokens": 1}
    started = {"id": "msg_misroute", "type": "message", "role": "assistant", "model": sent.model}
    if not sent.stream:
        return as_json({**started, "content": [block], **ending, "usage": usage})
    events: list[JsonObject] = [
        {"type": "message_start", "message": {**started, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": opened},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": usage},
        {"type": "message_stop"},
    ]
    return as_events(events)


def json_params(schema: JsonObject) -> JsonObject:
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


ANTHROPIC_LIMITS = Provider(
    "Anthropic",
    longest_name=128,
    most_tools=None,
    rejected_at_top=COMBINATIONS,
    budget=StrictBudget(tools=20, optional_parameters=24, unions=16),
    rejected=(
        "oneOf",
        "not",
        "minLength",
        "maxLength",
        "maxItems",
        "multipleOf",
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
    ),
    all_required=False,
    recursion=False,
    highest_min_items=1,
)
_IGNORES_STRICT = "Anthropic's OpenAI-compatible endpoint ignores `strict`: use `api: messages`"


API = ApiSpec(
    maker=Maker(
        default_url="https://api.anthropic.com/v1",
        url_variable="ANTHROPIC_BASE_URL",
        key_variable="ANTHROPIC_API_KEY",
        headers=_headers,
    ),
    base_url=_base_url,
    path=lambda settings: _PATH,
    build=build,
    assemble=assemble,
    read=read,
    json_params=json_params,
    limits=Limits(
        of_model=lambda model, url: ANTHROPIC_LIMITS,
        named={"anthropic": ANTHROPIC_LIMITS},
        by_host={"api.anthropic.com": replace(ANTHROPIC_LIMITS, doubt=_IGNORES_STRICT)},
    ),
    shape=Shape(
        schema_keys=("input_schema",),
        defaults={"parameters": ANY_OBJECT},
        own_keys=(
            "cache_control",
            "input_examples",
            "defer_loading",
            "allowed_callers",
            "eager_input_streaming",
        ),
        hosted_name=anthropic_name,
    ),
    serving=Serving(
        read=sent_to("messages", _PATH),
        write=serve,
        conversation_key="messages",
        system_key="system",
        common_params=("temperature", "top_p", "max_tokens"),
    ),
)
