"""Writes a conversation as the Converse API's messages, and refuses what has no place there."""

import re
from functools import partial
from typing import Any

from misroute.apis import wire
from misroute.apis.conversation import Conversation, PastAnswer
from misroute.apis.histories import (
    REASONING_KEYS,
    check_call_keys,
    image_detail,
    no_place,
    other_keys,
    replacement_id,
    written_call,
)
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject
from misroute.core.messages import SYSTEM_ROLES, ToolResult, text_and_images

_CALL_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")  # what every model takes
_AS_DATA = "Write it as `data:TYPE;base64,...`."
_IMAGE_FORMATS = {
    "image/png": "png",
    "image/jpeg": "jpeg",
    "image/jpg": "jpeg",
    "image/gif": "gif",
    "image/webp": "webp",
}
_DOCUMENT_FORMATS = {
    "application/pdf": "pdf",
    "text/csv": "csv",
    "text/html": "html",
    "text/plain": "txt",
    "text/markdown": "md",
    "application/msword": "doc",
    "application/vnd.ms-excel": "xls",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
}
_refusal = partial(no_place, "converse")


def write_turns(conversation: Conversation) -> tuple[list[JsonObject], list[JsonObject]]:
    """Returns the blocks of the leading system messages, and the messages. Raises CaseError."""
    turns = _Turns()
    for entry in conversation:
        if isinstance(entry, PastAnswer):
            turns.add_answer(entry)
        else:
            turns.add_written(entry)
    return turns.system, turns.messages


class _Turns:
    def __init__(self) -> None:
        self.system: list[JsonObject] = []
        self.messages: list[JsonObject] = []
        self._ids: dict[str, str] = {}  # what the latest written call with each id is sent as

    def add_answer(self, past: PastAnswer) -> None:
        """Adds the model's turn as it came, and the results of its calls."""
        if past.results and not any("toolUse" in block for block in past.answer.echo):
            raise CaseError("`api: converse` can't be told of calls made through another API")
        self._append("assistant", past.answer.echo)
        for call_id, result in past.results_by_id:
            self._append("user", [_result(call_id, _result_blocks(result))])

    def add_written(self, message: JsonObject) -> None:
        """Adds one of a case's own messages, which have the Chat Completions shape."""
        role = message["role"]
        reasoning = _reasoning_blocks(message)
        _check_keys(message, has_reasoning=bool(reasoning))
        blocks = _write_blocks(message.get("content"))
        if role in SYSTEM_ROLES:
            self._add_system(role, blocks)
            self.system += _cache_points(message)
            return
        if role == "tool":
            role = "user"
            blocks = self._written_result(str(message["tool_call_id"]), blocks)
        for call in message.get("tool_calls") or []:
            blocks.append(self._tool_use(call))
        self._append(role, [*reasoning, *blocks, *_cache_points(message)])

    def _add_system(self, role: str, blocks: list[JsonObject]) -> None:
        if self.messages:
            raise _refusal(f"a {role} message midway", "Move it to the start.")
        for block in blocks:
            if not block.keys() & {"text", "cachePoint", "guardContent"}:
                raise _refusal(f"more than text in a {role} message")
        self.system += blocks

    def _tool_use(self, written: JsonObject) -> JsonObject:
        call = written_call(written, "converse")
        check_call_keys(written | written["function"], "converse", ("name", "arguments"))
        given = call_id = str(written["id"])
        if given in self._ids or not _CALL_ID.fullmatch(given):
            call_id = replacement_id(given, self._ids.get(given))
        self._ids[given] = call_id
        return {"toolUse": {"toolUseId": call_id, "name": call.name, "input": call.arguments}}

    def _written_result(self, given_id: str, blocks: list[JsonObject]) -> list[JsonObject]:
        """Returns a result's block, and after it the cache points, which it can't hold."""
        if given_id not in self._ids:
            what = f"a result for `{given_id}` without its call"
            raise _refusal(what, "Add the call before it, or correct `tool_call_id`.")
        content, points = [], []
        for block in blocks:
            if "cachePoint" in block:
                points.append(block)
            else:
                content.append(block)
        return [_result(self._ids[given_id], content or [{"text": ""}]), *points]

    def _append(self, role: str, blocks: list[Any]) -> None:
        """Adds blocks. Roles must alternate, so they join the last message if it has their role."""
        if self.messages and self.messages[-1]["role"] == role:
            self.messages[-1]["content"] += blocks
        elif blocks:
            self.messages.append({"role": role, "content": list(blocks)})


def _result(call_id: str, content: list[JsonObject]) -> JsonObject:
    """Returns a call's result. It has no `status`, which only some models take."""
    return {"toolResult": {"toolUseId": call_id, "content": content}}


def _result_blocks(result: ToolResult) -> list[JsonObject]:
    text, images = text_and_images(result)
    blocks = [_image_block(image.media_type, image.data) for image in images]
    if text or not images:
        blocks.insert(0, {"text": text})
    return blocks


def _check_keys(message: JsonObject, *, has_reasoning: bool) -> None:
    keys = other_keys(message)
    if has_reasoning:
        keys = other_keys(message, REASONING_KEYS)
    if keys:
        raise _refusal(f"a message's `{keys[0]}`")


def _write_blocks(content: str | list[Any] | None) -> list[JsonObject]:
    """Returns the blocks for a message's content, without empty texts. Raises CaseError."""
    if isinstance(content, str):
        content = [content]
    blocks = []
    for part in content or []:
        block = _block(part)
        if block != {"text": ""}:
            blocks.append(block)
        blocks += _cache_points(wire.as_object(part))
    return blocks


def _cache_points(holder: JsonObject) -> list[JsonObject]:
    """Returns the block that stands for the `cache_control` of a message or a part, if any."""
    control = wire.as_object(holder.get("cache_control"))
    if not control:
        return []
    point = {"type": "default"}
    if "ttl" in control:
        point["ttl"] = control["ttl"]
    return [{"cachePoint": point}]


def _image_block(media_type: str, data: str) -> JsonObject:
    if media_type not in _IMAGE_FORMATS:
        raise _refusal(f"an image of the type {media_type}", "Use a PNG, JPEG, GIF or WebP.")
    return {"image": {"format": _IMAGE_FORMATS[media_type], "source": {"bytes": data}}}


def _reasoning_blocks(message: JsonObject) -> list[JsonObject]:
    """Returns a message's reasoning, from where LiteLLM, OpenRouter or DeepSeek keeps it."""
    blocks: list[JsonObject] = []
    for thought in wire.as_objects(message.get("thinking_blocks")) or _details(message):
        if thought.get("data"):
            blocks.append({"reasoningContent": {"redactedContent": thought["data"]}})
            continue
        reasoning = {"text": wire.as_text(thought.get("thinking") or thought.get("text"))}
        if thought.get("signature"):
            reasoning["signature"] = thought["signature"]
        blocks.append({"reasoningContent": {"reasoningText": reasoning}})
    text = wire.as_text(message.get("reasoning_content") or message.get("reasoning"))
    if text and not blocks:
        blocks.append({"reasoningContent": {"reasoningText": {"text": text}}})
    return blocks


def _details(message: JsonObject) -> list[JsonObject]:
    """Returns OpenRouter's `reasoning_details`. Of the makers' own, only Anthropic's are taken."""
    details = wire.as_objects(message.get("reasoning_details"))
    for detail in details:
        is_plain = detail.get("text") and not detail.get("signature")
        if not (is_plain or wire.as_text(detail.get("format")).startswith("anthropic")):
            raise _refusal("another provider's `reasoning_details`")
    return details


def _block(part: Any) -> JsonObject:
    if isinstance(part, str):
        return {"text": part}
    fields = wire.as_object(part)
    kind = fields.get("type")
    if kind is None and len(fields) == 1:  # a block of the API's own
        return fields
    if kind in ("text", "refusal"):
        return {"text": wire.as_text(fields.get(kind))}
    if kind == "image_url":
        return _image(fields)
    if kind in ("file", "input_file"):
        return _document(wire.as_object(fields.get("file")) or fields)
    if kind == "input_audio":
        audio = wire.as_object(fields.get(kind))
        return {"audio": {"format": audio.get("format"), "source": {"bytes": audio.get("data")}}}
    raise _refusal(f"a part of the type `{kind}`")


def _image(part: JsonObject) -> JsonObject:
    if image_detail(part) is not None:
        raise _refusal("an image's `detail`")
    inline = wire.DATA_URL.match(wire.as_text(wire.image_url(part) or part.get("image_url")))
    if inline is None:
        raise _refusal("an image at a URL", _AS_DATA)
    return _image_block(inline[1], inline[2])


def _document(file: JsonObject) -> JsonObject:
    inline = wire.DATA_URL.match(wire.as_text(file.get("file_data")))
    if inline is None:
        raise _refusal("a file without a data URL in `file_data`, such as a `file_id`", _AS_DATA)
    if inline[1] not in _DOCUMENT_FORMATS:
        raise _refusal(f"a file of the type {inline[1]}")
    # The API demands a name, and takes no other characters in it.
    words = re.findall(r"[A-Za-z0-9()\[\]-]+", wire.as_text(file.get("filename")))
    document = {"format": _DOCUMENT_FORMATS[inline[1]], "name": " ".join(words) or "document"}
    return {"document": {**document, "source": {"bytes": inline[2]}}}
