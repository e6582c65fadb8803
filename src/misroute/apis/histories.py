"""Prepares a case's `messages`, which have the Chat Completions shape, for Responses or Messages.

Each part is translated, or refused by name if the API has no place for it.
"""

import re
from typing import Any

from misroute.apis import wire
from misroute.apis.conversation import Conversation, with_chat_parts
from misroute.apis.message_parts import (
    BOOKKEEPING,
    REASONING_KEYS,
    image_detail,
    other_keys,
    replacement_id,
)
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject
from misroute.core.messages import TEXT_PARTS, text_of

_CALL_IDS = {"messages": re.compile(r"[A-Za-z0-9_-]+"), "responses": re.compile(r".{1,64}", re.S)}
_PDF = re.compile(r"(?:data:application/pdf;base64,|(?=JVBERi))(.*)", re.S)


def translate(conversation: Conversation, api: str) -> Conversation:
    """Returns the conversation as the API's builder needs it.

    Raises CaseError for whatever the API has no place for.
    """
    if api != "responses":
        conversation = with_chat_parts(conversation)
    if api not in _CALL_IDS:
        return conversation
    translator = _Translator(api)
    translated: Conversation = []
    for entry in conversation:
        if isinstance(entry, dict):
            entry = translator.message(entry)
        translated.append(entry)
    return translated


class _Translator:
    def __init__(self, api: str) -> None:
        self._api = api
        self._ids: dict[str, str] = {}  # what the latest call with each id is sent as

    def message(self, given: JsonObject) -> JsonObject:
        message = dict(given)
        role = message["role"]
        if isinstance(message.get("content"), list):
            message["content"] = [self._part(part, role) for part in message["content"]]
        if message.get("tool_calls"):
            message["tool_calls"] = [self._call(call) for call in message["tool_calls"]]
        if role == "tool":
            answered = message["tool_call_id"]
            message["tool_call_id"] = self._ids.get(str(answered), answered)
        for key in other_keys(given):
            self._place_key(message, key)
        return message

    def _place_key(self, message: JsonObject, key: str) -> None:
        """Moves what stands beside a message's content into it, where the API has a form for it."""
        value = message[key]
        if key == "phase" and self._api == "responses":
            return
        thinking = _signed_thinking(message)
        if key == "refusal" and isinstance(value, str):
            message["content"] = [*_parts_of(message), {"type": "text", "text": value}]
        elif self._api == "messages" and thinking and key in REASONING_KEYS:
            if thinking[0] not in _parts_of(message):
                message["content"] = [*thinking, *_parts_of(message)]
        else:
            raise self._no_place_for(f"a message's `{key}`")

    def _call(self, call: JsonObject) -> JsonObject:
        for key, value in call.items():
            if value and key not in ("function", "cache_control", *BOOKKEEPING):
                raise self._no_place_for(f"a call's `{key}`")
        arguments = wire.read_call("", call["function"]["arguments"]).arguments
        if self._api == "messages" and not isinstance(arguments, dict):
            raise self._no_place_for("a call's `arguments` that are no JSON object")
        given = str(call["id"])
        is_repeated = self._api == "messages" and given in self._ids
        if _CALL_IDS[self._api].fullmatch(given) and not is_repeated:
            self._ids[given] = call["id"]
        else:
            self._ids[given] = replacement_id(given, self._ids.get(given))
        return call | {"id": self._ids[given]}

    def _part(self, part: Any, role: str) -> Any:
        if not isinstance(part, dict) or part.get("type") in TEXT_PARTS:
            return part
        kind = part.get("type")
        takes_text_only = ("tool", "assistant")
        if self._api == "messages":
            takes_text_only = ("tool", "system")
        if kind == "refusal":
            return {"type": "text", "text": part.get("refusal")}
        if role.replace("developer", "system") in takes_text_only:
            raise self._no_place_for(f"the `{kind}` part of a message with the role {role}")
        if self._api == "messages":
            return self._for_messages(part)
        return self._for_responses(part)

    def _for_responses(self, part: JsonObject) -> JsonObject:
        if part.get("type") == "file":
            return {"type": "input_file", **wire.as_object(part.get("file"))}
        if detail := image_detail(part):
            return {"type": "input_image", "image_url": wire.image_url(part), "detail": detail}
        return part

    def _for_messages(self, part: JsonObject) -> JsonObject:
        kind = part.get("type")
        if kind in ("file", "input_file"):
            if document := _document(wire.as_object(part.get("file", part))):
                return document
            raise self._no_place_for(
                f"a `{kind}` part that holds no PDF, such as one with a `file_id`"
            )
        if kind in ("input_audio", "input_image", "video_url"):
            raise self._no_place_for(f"a part of the type `{kind}`")
        if image_detail(part):
            raise self._no_place_for("an image's `detail`")
        return part

    def _no_place_for(self, what: str) -> CaseError:
        return CaseError(
            f"`api: {self._api}` has no place for {what}, so no request was sent. "
            "Remove it from the case's `messages`, or ask a model with `api: chat`."
        )


def _parts_of(message: JsonObject) -> list[Any]:
    content = message.get("content")
    if isinstance(content, list):
        return content
    if not content:
        return []
    return [{"type": "text", "text": text_of(content)}]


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
