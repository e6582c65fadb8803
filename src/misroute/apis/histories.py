"""What the APIs share when they translate a case's `messages` from the Chat Completions shape.

Each part is translated, or refused by name if the API has no place for it.
"""

import re
from abc import ABC, abstractmethod
from typing import Any

from misroute.apis import wire
from misroute.apis.conversation import Conversation
from misroute.core.answers import Call
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject, digest
from misroute.core.messages import TEXT_PARTS, text_of

# These keys are carried over, or tell the model nothing.
_BOOKKEEPING = ("id", "type", "index", "status", "annotations")
_MESSAGE_KEYS = ("role", "content", "tool_calls", "tool_call_id", "cache_control", *_BOOKKEEPING)
REASONING_KEYS = ("thinking_blocks", "reasoning_details", "reasoning_content", "reasoning")
_REMOVE = "Remove it from the case's `messages`, or ask a model with `api: chat`."


def no_place(api: str, what: str, remedy: str = _REMOVE) -> CaseError:
    """Returns the error for something in a case that the API can't be told."""
    return CaseError(f"the case has {what}, which `api: {api}` has no place for.\n{remedy}")


def written_call(entry: JsonObject, api: str) -> Call:
    """Reads an entry of `tool_calls`. Raises CaseError unless its arguments are an object."""
    function = entry["function"]
    call = wire.read_call(function["name"], function["arguments"])
    if not isinstance(call.arguments, dict):
        what = f"a call to {call.name} whose `arguments` are no JSON object"
        raise no_place(api, what, "Write them as a mapping.")
    return call


def check_call_keys(call: JsonObject, api: str, known: tuple[str, ...]) -> None:
    """Raises CaseError for a key that says something, apart from the usual and `known` ones."""
    for key, value in call.items():
        if value and key not in ("function", *known, *_BOOKKEEPING):
            raise no_place(api, f"a call's `{key}`")


def other_keys(message: JsonObject, known: tuple[str, ...] = ()) -> list[str]:
    """Returns the keys of a message that say something, apart from the usual and `known` ones."""
    known += _MESSAGE_KEYS
    if message["role"] == "tool":
        known += ("name",)  # it repeats the call's
    return [key for key, value in message.items() if value and key not in known]


def image_detail(part: JsonObject) -> Any:
    """Returns an image's `detail`, or None if it has none or the default."""
    detail = wire.as_object(part.get("image_url")).get("detail")
    if detail == "auto":
        return None
    return detail


def replacement_id(given: str, last_replacement: str | None) -> str:
    """Returns a stable id for a call whose own id the API would reject, or has seen already."""
    return "call_" + digest(f"{given} {last_replacement}")[:12]


def parts_of(message: JsonObject) -> list[Any]:
    content = message.get("content")
    if isinstance(content, list):
        return content
    if not content:
        return []
    return [{"type": "text", "text": text_of(content)}]


class Translator(ABC):
    """Prepares one conversation for an API whose messages are much like Chat Completions'."""

    api: str
    call_id: re.Pattern[str]  # what the API takes for one
    takes_repeated_ids: bool
    text_only_roles: tuple[str, ...]

    def __init__(self) -> None:
        self._ids: dict[str, str] = {}  # what the latest call with each id is sent as

    def translate(self, conversation: Conversation) -> Conversation:
        """Raises CaseError for whatever the API has no place for."""
        translated: Conversation = []
        for entry in conversation:
            if isinstance(entry, dict):
                entry = self._message(entry)
            translated.append(entry)
        return translated

    @abstractmethod
    def attachment(self, part: JsonObject) -> JsonObject:
        """Returns a part that is no text, such as an image or a file."""

    def place_key(self, message: JsonObject, key: str) -> None:
        """Moves what stands beside a message's content into it, where the API has a form for it."""
        if key != "refusal" or not isinstance(message[key], str):
            raise no_place(self.api, f"a message's `{key}`")
        message["content"] = [*parts_of(message), {"type": "text", "text": message[key]}]

    def call(self, call: JsonObject) -> JsonObject:
        check_call_keys(call, self.api, ("cache_control",))
        given = str(call["id"])
        if self.call_id.fullmatch(given) and (self.takes_repeated_ids or given not in self._ids):
            self._ids[given] = call["id"]
        else:
            self._ids[given] = replacement_id(given, self._ids.get(given))
        return call | {"id": self._ids[given]}

    def _message(self, given: JsonObject) -> JsonObject:
        message = dict(given)
        role = message["role"]
        if isinstance(message.get("content"), list):
            message["content"] = [self._part(part, role) for part in message["content"]]
        if message.get("tool_calls"):
            message["tool_calls"] = [self.call(call) for call in message["tool_calls"]]
        if role == "tool":
            answered = message["tool_call_id"]
            message["tool_call_id"] = self._ids.get(str(answered), answered)
        for key in other_keys(given):
            self.place_key(message, key)
        return message

    def _part(self, part: Any, role: str) -> Any:
        if not isinstance(part, dict) or part.get("type") in TEXT_PARTS:
            return part
        kind = part.get("type")
        if kind == "refusal":
            return {"type": "text", "text": part.get("refusal")}
        if role in self.text_only_roles:
            raise no_place(self.api, f"the `{kind}` part of a message with the role {role}")
        return self.attachment(part)
