"""Writes a conversation as the Responses API's input, and refuses what has no place there."""

import re
from typing import Any

from misroute.apis import wire
from misroute.apis.conversation import Conversation, PastAnswer
from misroute.apis.histories import Translator, image_detail
from misroute.apis.responses import output_items
from misroute.apis.spec import body_with_settings
from misroute.core.jsontext import JsonObject
from misroute.core.messages import text_of
from misroute.core.models import ModelSettings


def translate(conversation: Conversation) -> Conversation:
    return _ResponsesTranslator().translate(conversation)


class _ResponsesTranslator(Translator):
    api = "responses"
    call_id = re.compile(r".{1,64}", re.S)
    takes_repeated_ids = True
    text_only_roles = ("tool", "assistant")

    def place_key(self, message: JsonObject, key: str) -> None:
        if key != "phase":
            super().place_key(message, key)

    def attachment(self, part: JsonObject) -> JsonObject:
        if part.get("type") == "file":
            return {"type": "input_file", **wire.as_object(part.get("file"))}
        if detail := image_detail(part):
            return {"type": "input_image", "image_url": wire.image_url(part), "detail": detail}
        return part


def build(settings: ModelSettings, system: str | None, conversation: Conversation) -> JsonObject:
    items: list[JsonObject] = []
    for entry in conversation:
        if isinstance(entry, PastAnswer):
            items += entry.answer.echo
            calls, _ = output_items.sort_calls(entry.answer.echo)
            items += map(output_items.result_item, calls, entry.results)
        else:
            items += _items(entry)
    fields: JsonObject = {"input": items}
    if system:
        fields = {"instructions": system} | fields
    return body_with_settings(settings, fields, "instructions")


def _items(message: JsonObject) -> list[JsonObject]:
    """Returns the input items for a message in the Chat Completions shape."""
    role, content = message["role"], message.get("content")
    if role == "tool":
        return [
            {
                "type": "function_call_output",
                "call_id": message["tool_call_id"],
                "output": text_of(content),
            }
        ]
    if isinstance(content, list) and role == "assistant":
        content = text_of(content)
    elif isinstance(content, list):
        content = [_part(part) for part in content]
    calls = message.get("tool_calls") or []
    items = []
    if content or not calls:
        items.append({"role": role, "content": content})
        if message.get("phase"):
            items[0]["phase"] = message["phase"]
    for call in calls:
        items.append({"type": "function_call", "call_id": call["id"], **call["function"]})
    return items


def _part(part: Any) -> Any:
    if url := wire.image_url(part):
        return {"type": "input_image", "image_url": url}
    if text := text_of(part):
        return {"type": "input_text", "text": text}
    return part
