"""Writes a conversation as the Messages API's request, and refuses what has no place there."""

import re
from typing import Any

from misroute.apis import wire
from misroute.apis.conversation import Conversation, PastAnswer, with_chat_parts
from misroute.apis.histories import (
    REASONING_KEYS,
    Translator,
    image_detail,
    no_place,
    parts_of,
    written_call,
)
from misroute.apis.spec import body_with_settings
from misroute.core.jsontext import JsonObject
from misroute.core.messages import SYSTEM_ROLES, ToolResult, text_and_images, text_of
from misroute.core.models import ModelSettings

DEFAULT_MAX_TOKENS = 4096  # the API demands a value; `params` can set another

# Narrower than `wire.DATA_URL`. To widen it would change requests that were recorded.
_DATA_URL = re.compile(r"data:([^;]+);base64,(.*)", re.S)
_PDF = re.compile(r"(?:data:application/pdf;base64,|(?=JVBERi))(.*)", re.S)


def translate(conversation: Conversation) -> Conversation:
    return _MessagesTranslator().translate(with_chat_parts(conversation))


class _MessagesTranslator(Translator):
    api = "messages"
    call_id = re.compile(r"[A-Za-z0-9_-]+")
    takes_repeated_ids = False
    text_only_roles = ("tool", "system", "developer")

    def place_key(self, message: JsonObject, key: str) -> None:
        thinking = _signed_thinking(message)
        if not (thinking and key in REASONING_KEYS):
            super().place_key(message, key)
        elif thinking[0] not in parts_of(message):
            message["content"] = [*thinking, *parts_of(message)]

    def attachment(self, part: JsonObject) -> JsonObject:
        kind = part.get("type")
        if kind in ("file", "input_file"):
            if document := _document(wire.as_object(part.get("file", part))):
                return document
            what = f"a `{kind}` part that holds no PDF, such as one with a `file_id`"
            raise no_place(self.api, what)
        if kind in ("input_audio", "input_image", "video_url"):
            raise no_place(self.api, f"a part of the type `{kind}`")
        if image_detail(part):
            raise no_place(self.api, "an image's `detail`")
        return part


def _document(file: JsonObject) -> JsonObject | None:
    """Returns Anthropic's block for a file, or None if it can't take the file."""
    if pdf := _PDF.match(wire.as_text(file.get("file_data"))):
        source = {"type": "base64", "media_type": "application/pdf", "data": pdf[1]}
    elif file.get("file_url"):
        source = {"type": "url", "url": file["file_url"]}
    else:
        return None
    document = {"type": "document", "source": source}
    if file.get("filename"):
        document["title"] = file["filename"]
    return document


def _signed_thinking(message: JsonObject) -> list[JsonObject]:
    """Returns Anthropic's thinking blocks, from where LiteLLM or OpenRouter keeps them."""
    blocks = []
    for detail in wire.as_objects(message.get("reasoning_details")):
        if not wire.as_text(detail.get("format")).startswith("anthropic"):
            return []
        if detail.get("signature"):
            text = wire.as_text(detail.get("text"))
            blocks.append({"type": "thinking", "thinking": text, "signature": detail["signature"]})
        elif detail.get("data"):
            blocks.append({"type": "redacted_thinking", "data": detail["data"]})
        else:
            return []
    return wire.as_objects(message.get("thinking_blocks")) or blocks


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
    written = written_call(call, "messages")
    return {"type": "tool_use", "id": call["id"], "name": written.name, "input": written.arguments}


def _result(call_id: str, result: ToolResult) -> JsonObject:
    text, images = text_and_images(result)
    blocks: list[JsonObject] = []
    for image in images:
        source = {"type": "base64", "media_type": image.media_type, "data": image.data}
        blocks.append({"type": "image", "source": source})
    if text and images:
        blocks.insert(0, {"type": "text", "text": text})
    return {"type": "tool_result", "tool_use_id": call_id, "content": blocks or text}
