"""A request before it has the shape of any API."""

from dataclasses import dataclass

from misroute.core.answers import Answer
from misroute.core.jsontext import JsonObject, compact


@dataclass(frozen=True, slots=True)
class PastAnswer:
    """An earlier answer of the model, with a result for each of its calls."""

    answer: Answer
    results: tuple[str, ...]

    @property
    def results_by_id(self) -> list[tuple[str, str]]:
        return list(zip(self.answer.call_ids, self.results, strict=True))

    @property
    def tool_messages(self) -> list[JsonObject]:
        return [
            {"role": "tool", "tool_call_id": call_id, "content": result}
            for call_id, result in self.results_by_id
        ]


# A case's own messages are in the Chat Completions shape.
Conversation = list[JsonObject | PastAnswer]


def as_chat(conversation: Conversation) -> list[JsonObject]:
    """The conversation as plain Chat Completions messages, whichever API it was held in."""
    messages: list[JsonObject] = []
    for entry in conversation:
        if not isinstance(entry, PastAnswer):
            messages.append(entry)
            continue
        calls = [
            {
                "id": call_id,
                "type": "function",
                "function": {"name": call.name, "arguments": compact(call.arguments)},
            }
            for call, call_id in zip(entry.answer.calls, entry.answer.call_ids, strict=True)
        ]
        reply: JsonObject = {"role": "assistant", "content": entry.answer.text}
        messages += [reply | {"tool_calls": calls} if calls else reply, *entry.tool_messages]
    return messages
