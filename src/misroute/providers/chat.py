"""The Chat Completions API."""

from collections.abc import Iterable
from typing import Any

from misroute.core.answers import Answer, Usage
from misroute.core.jsontext import JsonObject, compact
from misroute.core.messages import text_of
from misroute.core.outcomes import Outcome
from misroute.providers import wire
from misroute.providers.conversation import Conversation, PastAnswer
from misroute.providers.faults import Fault, FaultKind

_FLAWS = {
    "length": Outcome.TRUNCATED,
    "model_length": Outcome.TRUNCATED,
    "max_tokens": Outcome.TRUNCATED,
    "content_filter": Outcome.BLOCKED,
    "malformed_function_call": Outcome.MALFORMED_CALL,
}
_FAILED = ("error", "abort", "insufficient_system_resource")


def build(system: str | None, conversation: Conversation) -> JsonObject:
    messages: list[JsonObject] = [{"role": "system", "content": system}] if system else []
    for entry in conversation:
        if isinstance(entry, PastAnswer):
            messages += [*entry.answer.echo, *entry.tool_messages]
        else:
            messages.append(entry)
    return {"messages": messages}


def read(body: JsonObject) -> Answer:
    choice = next(iter(wire.as_objects(body.get("choices"))), {})
    finish = wire.as_text(choice.get("finish_reason")).lower()
    flaw = _FLAWS.get(finish.rpartition(" ")[2])  # Gemini puts a label before its reason
    if finish in _FAILED:
        raise Fault(FaultKind.SERVER, f"the answer ended with `{finish}`", transient=True)
    if not isinstance(choice.get("message"), dict) and flaw is None:
        raise wire.no_answer("choices")
    message = wire.as_object(choice.get("message"))
    entries = wire.as_objects(message.get("tool_calls"))
    functions = [wire.as_object(entry.get("function")) for entry in entries]
    ids = wire.distinct_ids([entry.get("id") for entry in entries], compact(functions))
    if not entries and wire.as_object(message.get("function_call")).get("name"):
        flaw = Outcome.MALFORMED_CALL  # the retired field, which no reader of `tool_calls` sees
    return Answer(
        calls=tuple(wire.read_call(each.get("name"), each.get("arguments")) for each in functions),
        text=text_of(message.get("content")) or wire.as_text(message.get("refusal")),
        flaw=flaw,
        flaw_reason=f"the finish reason is `{finish}`" if flaw else "",
        usage=_usage(body.get("usage")),
        echo=[_echo(message, zip(entries, functions, ids, strict=True))],
        call_ids=ids,
    )


def _echo(message: JsonObject, calls: Iterable[tuple[JsonObject, JsonObject, str]]) -> JsonObject:
    """The message as it came, reasoning and signatures included, less what is empty."""
    echo: JsonObject = {"role": "assistant", "content": message.get("content")}
    for key, value in message.items():
        if key not in ("role", "content", "tool_calls") and value not in (None, [], {}):
            echo[key] = value
    tool_calls = []
    for entry, function, call_id in calls:
        arguments = wire.arguments_text(function.get("arguments"))
        own = {"id": call_id, "type": "function", "function": function | {"arguments": arguments}}
        extras = {key: value for key, value in entry.items() if key != "index" and value}
        tool_calls.append(own | extras | own)
    return echo | {"tool_calls": tool_calls} if tool_calls else echo


def _usage(usage: Any) -> Usage | None:
    if not (isinstance(usage, dict) and "prompt_tokens" in usage):
        return None
    cached = wire.as_object(usage.get("prompt_tokens_details")).get("cached_tokens")
    cached = cached or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
    counts = (usage["prompt_tokens"], cached, usage.get("completion_tokens"))
    return Usage(*map(wire.as_count, counts))
