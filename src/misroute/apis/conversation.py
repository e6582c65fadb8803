"""A request before it has the shape of any API."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from misroute.core.answers import Answer
from misroute.core.jsontext import JsonObject, compact
from misroute.core.messages import ToolResult, text_and_images

_IMAGE_NOTE = "The result is an image. It follows in a message of its own."


@dataclass(frozen=True, slots=True)
class PastAnswer:
    """An earlier answer of the model, with a result for each of its calls."""

    answer: Answer
    results: tuple[ToolResult, ...]

    @property
    def results_by_id(self) -> list[tuple[str, ToolResult]]:
        return list(zip(self.answer.call_ids, self.results, strict=True))

    @property
    def tool_messages(self) -> list[JsonObject]:
        """The results as Chat Completions messages. Those hold only text, so an image is a note."""
        messages = []
        for call_id, result in self.results_by_id:
            content, images = text_and_images(result)
            if images and not content:
                content = _IMAGE_NOTE
            messages.append({"role": "tool", "tool_call_id": call_id, "content": content})
        return messages


# A case's own messages are in the Chat Completions shape.
Conversation = list[JsonObject | PastAnswer]


def as_chat(conversation: Conversation) -> list[JsonObject]:
    """Returns the conversation as Chat Completions messages, whichever API it was held in."""
    messages: list[JsonObject] = []
    for entry in conversation:
        if isinstance(entry, PastAnswer):
            messages.append(_assistant_message(entry.answer))
            messages += entry.tool_messages
        else:
            messages.append(entry)
    return messages


def with_written_calls(
    conversation: Conversation, change: Callable[[JsonObject], JsonObject]
) -> Conversation:
    """Returns the conversation with a change to each call in the case's own messages."""
    entries: Conversation = []
    for entry in conversation:
        if isinstance(entry, dict) and entry.get("tool_calls"):
            entry = entry | {"tool_calls": list(map(change, entry["tool_calls"]))}
        entries.append(entry)
    return entries


def with_chat_parts(conversation: Conversation) -> Conversation:
    """Returns the conversation with Responses' text and image parts as Chat Completions ones."""
    entries: Conversation = []
    for entry in conversation:
        if isinstance(entry, dict) and isinstance(entry.get("content"), list):
            entry = entry | {"content": [_chat_part(part) for part in entry["content"]]}
        entries.append(entry)
    return entries


def _chat_part(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    if part.get("type") in ("input_text", "output_text"):
        return {"type": "text", "text": part.get("text")}
    if part.get("type") == "input_image" and part.get("image_url"):
        image = {"url": part["image_url"]}
        if part.get("detail"):
            image["detail"] = part["detail"]
        return {"type": "image_url", "image_url": image}
    return part


def _assistant_message(answer: Answer) -> JsonObject:
    message: JsonObject = {"role": "assistant", "content": answer.text_for_filters}
    tool_calls = []
    for call, call_id in zip(answer.calls, answer.call_ids, strict=True):
        function = {"name": call.name, "arguments": compact(call.arguments)}
        tool_calls.append({"id": call_id, "type": "function", "function": function})
    if tool_calls:
        message["tool_calls"] = tool_calls
    return message
