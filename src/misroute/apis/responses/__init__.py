"""OpenAI's Responses API."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from misroute.apis import wire
from misroute.apis.chat.batches import OpenAIBatches
from misroute.apis.faults import Fault, FaultKind
from misroute.apis.finish_reasons import flaw_of, read_finish_reason, shown
from misroute.apis.limits import Limits
from misroute.apis.openai_shared import OPENAI, OPENAI_LIMITS, OPENAI_PARAMS, provider_at
from misroute.apis.responses import history, output_items, tools
from misroute.apis.responses.caching import caching_of
from misroute.apis.serving import (
    Route,
    Routes,
    Sent,
    Served,
    Serving,
    as_events,
    as_json,
    read_sent,
    written_arguments,
)
from misroute.apis.spec import ApiSpec, Logged
from misroute.core.answers import Answer, Outcome, Usage
from misroute.core.jsontext import JsonObject, compact
from misroute.core.messages import text_of

_PATH = "/responses"
_ROUTES = Routes(
    chat=(
        Route("Responses", _PATH, ("model", "input")),
        Route("Responses", _PATH, ("model", "previous_response_id")),
    ),
    raw=(
        Route("a count of tokens", "/responses/input_tokens"),
        Route("a compaction", "/responses/compact", ("model",)),
    ),
    unreadable=(Route("Responses over WebSocket", _PATH, None, "GET"),),
)
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "response.done")
_DELTAS = (
    "response.function_call_arguments.delta",
    "response.custom_tool_call_input.delta",
    "response.output_text.delta",
)


def assemble(events: Iterable[JsonObject | str], offered: Collection[str]) -> JsonObject:
    """Returns the response in the last event. If a gateway left it bare, the others fill it."""
    items: dict[int, JsonObject] = {}
    pieces: dict[int, list[str]] = {}
    response: JsonObject | None = None
    model = None
    for event in events:
        if not isinstance(event, dict):
            response = response or {}
            continue
        kind = event.get("type")
        index = wire.as_count(event.get("output_index"))
        if event.get("error"):
            return event
        model = wire.as_object(event.get("response")).get("model") or model
        if kind in _LAST_EVENTS:
            response = {"status": kind.partition(".")[2]} | wire.as_object(event.get("response"))
        elif kind in ("response.output_item.added", "response.output_item.done"):
            items[index] = wire.as_object(event.get("item"))
        elif kind in _DELTAS:
            pieces.setdefault(index, []).append(wire.as_text(event.get("delta")))
    if response is None:
        raise wire.broken_stream()
    for index, parts in pieces.items():
        item = items.setdefault(index, {"type": "message", "role": "assistant"})
        if item.get("type") == "function_call":
            item["arguments"] = item.get("arguments") or "".join(parts)
        elif item.get("type") == "custom_tool_call":
            item["input"] = item.get("input") or "".join(parts)
        elif not text_of(item.get("content")):
            item["content"] = [{"type": "output_text", "text": "".join(parts)}]
    if items and not response.get("output"):
        response["output"] = [items[index] for index in sorted(items)]
    return response | {"model": model}


def read(body: JsonObject) -> Answer:
    status = body.get("status")
    if status in ("failed", "cancelled", "in_progress", "queued"):
        raise Fault(FaultKind.SERVER, f"the response's status is `{status}`", transient=True)
    if not isinstance(body.get("output"), list) and status != "incomplete":
        raise wire.no_answer("output")
    items = wire.copied_objects(body.get("output"))
    calls, hosted = output_items.sort_calls(items)
    given_ids = [call.get(output_items.id_key(call)) for call in calls]
    ids = wire.distinct_ids(given_ids, compact(calls))
    for call, call_id in zip(calls, ids, strict=True):
        call[output_items.id_key(call)] = call_id
        if call.get("type") == "function_call":
            call["arguments"] = wire.arguments_text(call.get("arguments"))
    flaw, flaw_reason = _ending(body, calls)
    return Answer(
        calls=tuple(map(output_items.read_call, calls)),
        text=_text(items),
        flaw=flaw,
        flaw_reason=flaw_reason,
        usage=_usage(body.get("usage")),
        echo=list(map(output_items.as_input, items)),
        call_ids=ids,
        hosted=hosted,
        found=output_items.found_by_searches(items),
        namespaces=tuple(wire.as_text(call.get("namespace")) for call in calls),
        served_by=wire.served_by(body.get("model"), body.get("system_fingerprint")),
    )


def _ending(body: JsonObject, calls: list[JsonObject]) -> tuple[Outcome | None, str]:
    """Returns the flaw that the response's status names, and a sentence that says so."""
    status = wire.as_text(body.get("status"))
    reason = wire.as_text(wire.as_object(body.get("incomplete_details")).get("reason"))
    if status == "incomplete":
        flaw = flaw_of(reason) or Outcome.TRUNCATED
        return flaw, f"the response is incomplete: {shown(reason) or 'it gives no reason'}"
    if any(call.get("status") == "incomplete" for call in calls):
        return Outcome.TRUNCATED, "the status of a call is `incomplete`"
    return read_finish_reason("reason for the response's end", status, reason)


def _text(items: list[JsonObject]) -> str:
    """Returns the text of the output's messages, or else their refusals."""
    contents = []
    refusals = []
    for item in items:
        if item.get("type") == "message":
            contents.append(item.get("content"))
            for part in wire.as_objects(item.get("content")):
                refusals.append(part.get("refusal"))
    return text_of(contents) or text_of(refusals)


def _usage(usage: Any) -> Usage | None:
    if not (isinstance(usage, dict) and "input_tokens" in usage):
        return None
    details = wire.as_object(usage.get("input_tokens_details"))
    return Usage(
        input=wire.as_count(usage["input_tokens"]),
        cached_input=wire.as_count(details.get("cached_tokens")),
        output=wire.as_count(usage.get("output_tokens")),
        cache_write=wire.as_count(details.get("cache_write_tokens")),
    )


def _read_sent(path: str, body: JsonObject) -> Sent | None:
    sent = read_sent("responses", _PATH, path, body)
    if sent is None:
        return None
    return tools.with_tools_taken_out(sent)


def serve(answer: Answer, sent: Sent) -> Served:
    """Returns the response with which a provider would give an application this answer."""
    items: list[JsonObject] = []
    if answer.text or not answer.calls:
        part = {"type": "output_text", "text": answer.text, "annotations": []}
        message = {"type": "message", "id": "msg_misroute", "role": "assistant"}
        items.append(message | {"content": [part], "status": "completed"})
    for index, (call, call_id) in enumerate(zip(answer.calls, answer.call_ids, strict=True)):
        item = {"type": "function_call", "id": f"fc_misroute{index or ''}", "call_id": call_id}
        item |= {"name": call.name, "arguments": written_arguments(call), "status": "completed"}
        items.append(item)
    usage = {
        "input_tokens": 1,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": 1,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": 2,
    }
    started = {"id": "resp_misroute", "object": "response", "created_at": 1, "model": sent.model}
    body = started | {"status": "completed", "output": items, "usage": usage}
    if not sent.stream:
        return as_json(body)
    events: list[JsonObject] = [
        {"type": "response.created", "response": started | {"status": "in_progress", "output": []}},
    ]
    for index, done in enumerate(items):
        for event in _item_events(done):
            events.append(event | {"output_index": index, "item_id": done["id"]})
    events.append({"type": "response.completed", "response": body})
    for number, event in enumerate(events):
        event["sequence_number"] = number
    return as_events(events)


def _item_events(item: JsonObject) -> list[JsonObject]:
    if item["type"] == "message":
        part = item["content"][0]
        opened: JsonObject = item | {"content": []}
        pieces: list[JsonObject] = [
            {"type": "response.content_part.added", "part": part | {"text": ""}},
            {"type": "response.output_text.delta", "delta": part["text"]},
            {"type": "response.output_text.done", "text": part["text"]},
            {"type": "response.content_part.done", "part": part},
        ]
        for piece in pieces:
            piece["content_index"] = 0
    else:
        opened = item | {"arguments": ""}
        pieces = [
            {"type": "response.function_call_arguments.delta", "delta": item["arguments"]},
            {"type": "response.function_call_arguments.done", "arguments": item["arguments"]},
        ]
    return [
        {"type": "response.output_item.added", "item": opened | {"status": "in_progress"}},
        *pieces,
        {"type": "response.output_item.done", "item": item},
    ]


def _is_response(body: JsonObject) -> bool:
    if wire.as_text(body.get("type")).startswith("response.") or body.get("object") == "response":
        return True
    return "status" in body and isinstance(body.get("output"), list)


def json_params(schema: JsonObject) -> JsonObject:
    named = {"name": "answer", "strict": True, "schema": schema}
    return {"text": {"format": {"type": "json_schema", **named}}}


_LIMITS = replace(OPENAI_LIMITS, most_tools=None)


API = ApiSpec(
    maker=OPENAI,
    base_url=lambda address: address.removesuffix(_PATH),
    path=lambda settings: _PATH,
    translate=history.translate,
    build=history.build,
    assemble=assemble,
    read=read,
    json_params=json_params,
    caching=caching_of,
    batches=OpenAIBatches("/v1" + _PATH),
    limits=Limits(of_model=lambda model, url: provider_at(url, _LIMITS)),
    shape=tools.SHAPE,
    logged=Logged(
        is_response=_is_response,
        providers=("responses",),
        case_params=("tool_choice", "text", "max_output_tokens"),
        sampling_params=("max_output_tokens", "temperature", "top_p"),
        any_tool_params={"tool_choice": "required"},
    ),
    serving=Serving(
        read=_read_sent,
        routes=_ROUTES,
        write=serve,
        conversation_key="input",
        system_key="instructions",
        common_params=OPENAI_PARAMS,
    ),
)
