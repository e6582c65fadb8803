"""Writes the parts of a Chat Completions message as the Converse API's blocks."""

import re
from functools import partial
from typing import Any

from misroute.apis import wire
from misroute.apis.message_parts import image_detail, no_place
from misroute.core.jsontext import JsonObject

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


refusal = partial(no_place, "converse")


def write_blocks(content: str | list[Any] | None) -> list[JsonObject]:
    """Returns the blocks for a message's content, without empty texts. Raises CaseError."""
    if isinstance(content, str):
        content = [content]
    blocks = []
    for part in content or []:
        block = _block(part)
        if block != {"text": ""}:
            blocks.append(block)
        blocks += cache_points(wire.as_object(part))
    return blocks


def cache_points(holder: JsonObject) -> list[JsonObject]:
    """Returns the block that stands for the `cache_control` of a message or a part, if any."""
    control = wire.as_object(holder.get("cache_control"))
    if not control:
        return []
    point = {"type": "default"}
    if "ttl" in control:
        point["ttl"] = control["ttl"]
    return [{"cachePoint": point}]


def image_block(media_type: str, data: str) -> JsonObject:
    if media_type not in _IMAGE_FORMATS:
        raise refusal(f"an image of the type {media_type}", "Use a PNG, JPEG, GIF or WebP.")
    return {"image": {"format": _IMAGE_FORMATS[media_type], "source": {"bytes": data}}}


def reasoning_blocks(message: JsonObject) -> list[JsonObject]:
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
            raise refusal("another provider's `reasoning_details`")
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
    raise refusal(f"a part of the type `{kind}`")


def _image(part: JsonObject) -> JsonObject:
    if image_detail(part) is not None:
        raise refusal("an image's `detail`")
    inline = wire.DATA_URL.match(wire.as_text(wire.image_url(part) or part.get("image_url")))
    if inline is None:
        raise refusal("an image at a URL", _AS_DATA)
    return image_block(inline[1], inline[2])


def _document(file: JsonObject) -> JsonObject:
    inline = wire.DATA_URL.match(wire.as_text(file.get("file_data")))
    if inline is None:
        raise refusal("a file without a data URL in `file_data`, such as a `file_id`", _AS_DATA)
    if inline[1] not in _DOCUMENT_FORMATS:
        raise refusal(f"a file of the type {inline[1]}")
    # The API demands a name, and takes no other characters in it.
    words = re.findall(r"[A-Za-z0-9()\[\]-]+", wire.as_text(file.get("filename")))
    document = {"format": _DOCUMENT_FORMATS[inline[1]], "name": " ".join(words) or "document"}
    return {"document": {**document, "source": {"bytes": inline[2]}}}
