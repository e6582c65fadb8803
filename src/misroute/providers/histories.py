"""Prepares a case's `messages`, which have the Chat Completions shape, for Responses or Messages.

What the API would reject is always translated. What a request would merely lose is translated, or
refused by name, only with `translate_history`, as that changes a request that works.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject
from misroute.core.messages import SYSTEM_ROLES, TEXT_PARTS, text_of
from misroute.core.models import ModelSettings
from misroute.providers import wire
from misroute.providers.conversation import Conversation, PastAnswer, with_chat_parts
from misroute.providers.written import (
    BOOKKEEPING,
    REASONING_KEYS,
    image_detail,
    other_keys,
    replacement_id,
)

_CALL_IDS = {"messages": re.compile(r"[A-Za-z0-9_-]+"), "responses": re.compile(r".{1,64}", re.S)}
_PDF = re.compile(r"(?:data:application/pdf;base64,|(?=JVBERi))(.*)", re.S)


@dataclass
class History:
    """A conversation that is ready for an API's builder, and what that API can't take of it."""

    conversation: Conversation = field(default_factory=list)
    losses: list[str] = field(default_factory=list)  # what `translate_history` acts on
    refusal: str | None = None  # why the API would reject the request


def in_parts_of(api: str, conversation: Conversation) -> Conversation:
    """Returns the conversation with parts that the API's builder knows. Call `translate` on it."""
    if api == "responses":
        return conversation
    return with_chat_parts(conversation)


def translate(conversation: Conversation, settings: ModelSettings) -> History:
    """Returns the conversation as the API's builder needs it. Other APIs' stay as they are.

    With `translate_history`, raises CaseError for whatever the API has no place for.
    """
    if settings.api not in _CALL_IDS:
        return History(conversation)
    translator = _Translator(settings.api, settings.translate_history)
    for entry in conversation:
        translator.add(entry)
    return translator.history


class _Translator:
    def __init__(self, api: str, is_exact: bool) -> None:
        self.history = History()
        self._api = api
        self._is_exact = is_exact
        self._ids: dict[str, str] = {}  # what the latest call with each id is sent as
        self._has_begun = False

    def add(self, entry: JsonObject | PastAnswer) -> None:
        if isinstance(entry, dict):
            entry = self._message(entry)
        self.history.conversation.append(entry)

    def _message(self, given: JsonObject) -> JsonObject:
        message = dict(given)
        role = message["role"]
        if role not in SYSTEM_ROLES:
            self._has_begun = True
        elif self._has_begun and self._api == "messages":
            self.history.losses.append("the place of a system message midway")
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
        what = f"a message's `{key}`"
        value = message[key]
        if key == "phase" and self._api == "responses":
            self.history.losses.append(what)
        elif key == "refusal" and isinstance(value, str):
            if self._mends(what):
                message["content"] = [*_parts_of(message), {"type": "text", "text": value}]
        elif self._api == "messages" and (thinking := _signed_thinking(message)):
            if key not in REASONING_KEYS:
                self._lose(what)
            elif self._mends(what) and thinking[0] not in _parts_of(message):
                message["content"] = [*thinking, *_parts_of(message)]
        else:
            self._lose(what)

    def _call(self, call: JsonObject) -> JsonObject:
        for key, value in call.items():
            if value and key not in ("function", "cache_control", *BOOKKEEPING):
                self._lose(f"a call's `{key}`")
        arguments = wire.read_call("", call["function"]["arguments"]).arguments
        if self._api == "messages" and not isinstance(arguments, dict):
            self._lose("a call's `arguments` that are no JSON object")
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
            if self._api == "messages" or self._mends("a `refusal` part"):
                return {"type": "text", "text": part.get("refusal")}
        elif role.replace("developer", "system") in takes_text_only:
            self._lose(f"the `{kind}` part of a message with the role {role}")
        elif self._api == "messages":
            return self._for_messages(part)
        else:
            return self._for_responses(part)
        return part

    def _for_responses(self, part: JsonObject) -> JsonObject:
        if part.get("type") == "file":
            return {"type": "input_file", **wire.as_object(part.get("file"))}
        detail = image_detail(part)
        if detail and self._mends("an image's `detail`"):
            return {"type": "input_image", "image_url": wire.image_url(part), "detail": detail}
        return part

    def _for_messages(self, part: JsonObject) -> JsonObject:
        kind = part.get("type")
        if kind in ("file", "input_file"):
            if document := _document(wire.as_object(part.get("file", part))):
                return document
            self._reject(f"a `{kind}` part that holds no PDF, such as one with a `file_id`")
        elif kind in ("input_audio", "input_image", "video_url"):
            self._reject(f"a part of the type `{kind}`")
        elif image_detail(part):
            self._lose("an image's `detail`")
        return part

    def _mends(self, what: str) -> bool:
        """Notes a loss that can be mended, and returns whether it is to be."""
        self.history.losses.append(what)
        return self._is_exact

    def _lose(self, what: str) -> None:
        if self._mends(what):
            raise CaseError(self._no_place_for(what))

    def _reject(self, what: str) -> None:
        self.history.refusal = self._no_place_for(what)
        if self._is_exact:
            raise CaseError(self.history.refusal)

    def _no_place_for(self, what: str) -> str:
        return (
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
