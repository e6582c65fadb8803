"""Anthropic's Messages API."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from misroute.core.answers import Answer, Usage
from misroute.core.jsontext import JsonObject, compact
from misroute.core.messages import text_of
from misroute.core.outcomes import Outcome
from misroute.providers import wire
from misroute.providers.conversation import Conversation, PastAnswer

DEFAULT_MAX_TOKENS = 4096  # the API demands a value; `params` can set another

_FLAWS = {
    "max_tokens": Outcome.TRUNCATED,
    "model_context_window_exceeded": Outcome.TRUNCATED,
    "pause_turn": Outcome.TRUNCATED,
    "refusal": Outcome.BLOCKED,
}
# Each kind of delta: the field that it carries, and the block's field that it extends.
_DELTAS = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("signature", "signature"),
    "input_json_delta": ("partial_json", "input"),
}
_DATA_URL = re.compile(r"data:([^;]+);base64,(.*)", re.S)


def build(system: str | None, conversation: Conversation) -> JsonObject:
    systems = [system] if system else []
    messages: list[JsonObject] = []
    for entry in conversation:
        if isinstance(entry, PastAnswer):
            _append(messages, "assistant", entry.answer.echo)
            _append(messages, "user", [_result(*pair) for pair in entry.results_by_id])
        elif entry["role"] in ("system", "developer"):
            systems.append(text_of(entry["content"]))
        elif entry["role"] == "tool":
            _append(messages, "user", [_result(entry["tool_call_id"], text_of(entry["content"]))])
        else:
            content = entry.get("content")
            _append(
                messages, entry["role"], content if isinstance(content, str) else _blocks(content)
            )
            _append(messages, entry["role"], list(map(_tool_use, entry.get("tool_calls") or [])))
    body = {"system": "\n\n".join(systems)} if systems else {}
    return {"max_tokens": DEFAULT_MAX_TOKENS, **body, "messages": messages}


def _append(messages: list[JsonObject], role: str, content: str | list[Any]) -> None:
    """Roles must alternate, so content joins the last message if that has the same role."""
    if content and messages and messages[-1]["role"] == role:
        messages[-1]["content"] = _blocks(messages[-1]["content"]) + _blocks(content)
    elif content:
        messages.append({"role": role, "content": content})


def _blocks(content: str | list[Any] | None) -> list[Any]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [_block(part) for part in content or []]


def _block(part: Any) -> Any:
    url = wire.as_text(wire.as_object(wire.as_object(part).get("image_url")).get("url"))
    if inline := _DATA_URL.match(url):
        source = {"type": "base64", "media_type": inline[1], "data": inline[2]}
        return {"type": "image", "source": source}
    return {"type": "image", "source": {"type": "url", "url": url}} if url else part


def _tool_use(call: JsonObject) -> JsonObject:
    function = wire.read_call(call["function"]["name"], call["function"]["arguments"])
    arguments = wire.as_object(function.arguments)
    return {"type": "tool_use", "id": call["id"], "name": function.name, "input": arguments}


def _result(call_id: str, result: str) -> JsonObject:
    return {"type": "tool_result", "tool_use_id": call_id, "content": result}


def assemble(events: Iterable[JsonObject | str], offered: Collection[str]) -> JsonObject:
    message: JsonObject = {}
    usage: JsonObject = {}
    blocks: dict[int, JsonObject] = {}
    pieces: dict[tuple[int, str], list[str]] = {}
    stopped = False
    for event in map(wire.as_object, events):
        kind, index = event.get("type"), wire.as_count(event.get("index"))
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
        elif kind == "message_delta":
            message |= delta
            usage |= {key: n for key, n in wire.as_object(event.get("usage")).items() if n}
        stopped = stopped or kind == "message_stop"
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
    blocks = [dict(block) for block in wire.as_objects(body.get("content"))]
    uses = [block for block in blocks if block.get("type") == "tool_use"]
    calls = tuple(wire.read_call(use.get("name"), use.get("input")) for use in uses)
    ids = wire.distinct_ids([use.get("id") for use in uses], compact(list(map(str, calls))))
    for use, call, call_id in zip(uses, calls, ids, strict=True):
        use |= {"id": call_id, "input": wire.as_object(call.arguments)}
    return Answer(
        calls=calls,
        text=text_of(blocks),
        flaw=_FLAWS.get(stop),
        flaw_reason=f"the stop reason is `{stop}`" if stop in _FLAWS else "",
        usage=_usage(body.get("usage")),
        # The API sends empty text blocks, and rejects them when they come back.
        echo=[block for block in blocks if block.get("type") != "text" or block.get("text")],
        call_ids=ids,
    )


def _usage(usage: Any) -> Usage | None:
    if not (isinstance(usage, dict) and "input_tokens" in usage):
        return None
    keys = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    fresh, cached, written = (wire.as_count(usage.get(key)) for key in keys)
    return Usage(fresh + cached + written, cached, wire.as_count(usage.get("output_tokens")))
