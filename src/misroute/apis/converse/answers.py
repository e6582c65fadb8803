"""Reads Bedrock's answers, and tells its errors by their words where the status would mislead."""

import re
from typing import Any

from misroute.apis import faults, wire
from misroute.apis.faults import Fault, FaultKind, KeyRefused, NoSuchModel, lasting
from misroute.apis.finish_reasons import read_finish_reason
from misroute.core.answers import Answer, Outcome, Usage
from misroute.core.jsontext import JsonObject, compact

_THROTTLED = re.compile(r"Throttling|too many (requests|tokens), please wait|rate exceeded", re.I)
# Errors that every other request would meet too: the words, the fault, and the remedy.
_LASTING: list[tuple[str, type[Fault], FaultKind, str]] = [
    (
        r"signature (expired|not yet current)",
        Fault,
        FaultKind.KEY,
        "Set this machine's clock: a signature holds for a few minutes only.",
    ),
    (
        r"ExpiredToken|(token|key)\b.{0,40}\bexpired",
        KeyRefused,
        FaultKind.KEY,
        "The credentials have expired: renew them, and record again.",
    ),
    (
        r"don.t have access to the model|not authorized to perform|use case details",
        KeyRefused,
        FaultKind.KEY,
        "The account needs access to this model in this region, and `bedrock:InvokeModel`.",
    ),
    (
        r"too many (tokens|requests) per day",
        Fault,
        FaultKind.KEY,
        "The account has no quota left for today: raise it, or record again tomorrow.",
    ),
    (
        r"on-demand throughput isn.t supported",
        NoSuchModel,
        FaultKind.REJECTED,
        "Give `model` the id of an inference profile, which starts like `us.` or `global.`.",
    ),
    (
        r"model identifier is invalid|end of its life|doesn.t support (the model|tool use)",
        NoSuchModel,
        FaultKind.REJECTED,
        "Check the setting `model`, and that the region has this model, with tool use.",
    ),
]


def read(body: JsonObject) -> Answer:
    _check_operation(body)
    stop = wire.as_text(body.get("stopReason"))
    flaw, flaw_reason = read_finish_reason("stop reason", stop)
    blocks = _blocks(body, may_lack=flaw is not None)
    uses, hosted = [], []
    for block in blocks:
        if "toolUse" not in block:
            continue
        use = block["toolUse"] = dict(wire.as_object(block["toolUse"]))
        if use.get("type") == "server_tool_use":
            hosted.append(wire.as_text(use.get("name")))
        else:
            uses.append(use)

    calls, ids = wire.read_tool_uses(uses, "toolUseId")
    for use in uses:
        use.pop("type", None)  # in a request, only the provider's own calls have one
    if not calls and not stop:
        raise wire.no_answer("stop reason")
    if not calls and stop == "tool_use":
        flaw = Outcome.MALFORMED_CALL
        flaw_reason = "the stop reason is `tool_use`, but the answer holds no call"
    return Answer(
        calls=calls,
        text="".join(map(_text, blocks)),
        flaw=flaw,
        flaw_reason=flaw_reason,
        usage=_usage(body.get("usage")),
        echo=[block for block in blocks if not _is_blank(block)],
        call_ids=ids,
        hosted=hosted,
        served_by=_served_by(body),
    )


def _served_by(body: JsonObject) -> str | None:
    """Bedrock names the model only where a prompt router chose it."""
    router = wire.as_object(wire.as_object(body.get("trace")).get("promptRouter"))
    return wire.served_by(router.get("invokedModelId"))


def _blocks(body: JsonObject, *, may_lack: bool) -> list[JsonObject]:
    """Returns copies of the blocks. Raises Fault for unreadable ones, as one may be a call."""
    message = wire.as_object(wire.as_object(body.get("output")).get("message"))
    content = message.get("content")
    blocks = wire.copied_objects(content)
    if blocks != content and not may_lack:
        raise wire.no_answer("readable `output.message.content`")
    return blocks


def _text(block: JsonObject) -> str:
    """Returns what a block adds to the reply. A text with citations stands one level down."""
    cited = wire.as_objects(wire.as_object(block.get("citationsContent")).get("content"))
    return "".join(wire.as_text(part.get("text")) for part in [block, *cited])


def _is_blank(block: JsonObject) -> bool:
    """Whether it is a blank text. The API sends these, and rejects them when they come back."""
    return block.keys() <= {"text"} and not _text(block).strip()


def _usage(usage: Any) -> Usage | None:
    if not (isinstance(usage, dict) and "inputTokens" in usage):
        return None
    fresh = wire.as_count(usage["inputTokens"])
    cached = wire.as_count(usage.get("cacheReadInputTokens"))
    written = wire.as_count(usage.get("cacheWriteInputTokens"))
    for_an_hour = 0
    for detail in wire.as_objects(usage.get("cacheDetails")):
        if detail.get("ttl") == "1h":
            for_an_hour += wire.as_count(detail.get("inputTokens"))
    output = wire.as_count(usage.get("outputTokens"))
    return Usage(fresh + cached + written, cached, output, written, for_an_hour)


def classify(status: int, error: Any) -> Fault:
    if isinstance(error, dict) and "Message" in error:  # as AWS's gateway spells it
        error = {"message": error["Message"]} | error
    words = compact(error)
    fault = faults.classify(status, error)
    for pattern, fault_class, kind, remedy in _LASTING:
        if status < 500 and re.search(pattern, words, re.I):
            return fault_class(kind, fault.detail, remedy=remedy, fatal=True)
    if status == 400 and _THROTTLED.search(words):
        throttled = faults.classify(429, error)
        throttled.detail = fault.detail
        return throttled
    if status == 424:  # the model's own server failed
        return Fault(FaultKind.SERVER, fault.detail, transient=True)
    return fault


def _check_operation(body: JsonObject) -> None:
    """Raises Fault for the answer to an unknown path, which AWS gives with the status 200."""
    if "UnknownOperationException" in compact(body.get("Output")):
        remedy = "Check `base_url`: it has no path, and its host starts with `bedrock-runtime.`."
        raise lasting(FaultKind.REJECTED, "AWS knows no such operation", remedy)


def of_logged_events(events: list[JsonObject]) -> JsonObject | str:
    """Returns the response that the decoded events of a ConverseStream add up to."""
    if "output" in events[0]:
        return wire.as_stream(events)  # whole answers, which reading then refuses
    text = ""
    uses: dict[int, JsonObject] = {}
    stop = None
    for event in events:
        piece = wire.as_object(event.get("contentBlockStart") or event.get("contentBlockDelta"))
        index = wire.as_count(piece.get("contentBlockIndex"))
        delta = wire.as_object(piece.get("delta"))
        if start := wire.as_object(wire.as_object(piece.get("start")).get("toolUse")):
            uses[index] = start | {"input": ""}
        if index in uses:
            uses[index]["input"] += wire.as_text(wire.as_object(delta.get("toolUse")).get("input"))
        text += wire.as_text(delta.get("text"))
        stop = stop or wire.as_object(event.get("messageStop")).get("stopReason")
    if stop is None:
        raise wire.broken_stream()
    content: list[JsonObject] = [{"text": text}]
    for use in uses.values():
        content.append({"toolUse": use})
    return {"output": {"message": {"content": content}}, "stopReason": stop}
