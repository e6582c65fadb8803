"""Reads a response of the Converse API."""

from typing import Any

from misroute.apis import wire
from misroute.apis.converse.errors import check_operation
from misroute.apis.finish_reasons import read_ending
from misroute.core.answers import Answer, Outcome, Usage
from misroute.core.jsontext import JsonObject


def read(body: JsonObject) -> Answer:
    check_operation(body)
    stop = wire.as_text(body.get("stopReason"))
    flaw, flaw_reason = read_ending("stop reason", stop)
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
    )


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
