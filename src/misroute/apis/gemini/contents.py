"""Writes a conversation as Gemini's `contents`, and refuses what has no place there."""

import mimetypes
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from misroute.apis import wire
from misroute.apis.conversation import Conversation, PastAnswer
from misroute.apis.histories import (
    check_call_keys,
    image_detail,
    no_place,
    other_keys,
    written_call,
)
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject
from misroute.core.messages import SYSTEM_ROLES, text_and_images, text_of
from misroute.files.jsonfile import parse_json

# Gemini 3 rejects a turn of calls without a signature. Google documents this one for written calls.
PLACEHOLDER_SIGNATURE = "skip_thought_signature_validator"

_refusal = partial(no_place, "gemini")


def write_contents(conversation: Conversation) -> tuple[list[str], list[JsonObject]]:
    """Returns the texts of the leading system messages, and the turns. Raises CaseError."""
    systems = []
    contents: list[JsonObject] = []
    written_calls: dict[str, JsonObject] = {}  # by id: a result must repeat its call's name
    for entry in conversation:
        if isinstance(entry, PastAnswer):
            _add_answer(contents, entry)
            continue
        _check_keys(entry)
        if entry["role"] in SYSTEM_ROLES:
            if contents:
                raise _refusal(f"a {entry['role']} message midway", "Move it to the start.")
            systems.append(_only_text(entry))
        elif entry["role"] == "tool":
            call = written_calls.get(entry["tool_call_id"])
            if call is None:
                what = f"a result for `{entry['tool_call_id']}` without its call"
                raise _refusal(what, "Add the call before it, or correct `tool_call_id`.")
            _add_result(contents, call, _response(_only_text(entry)))
        elif entry["role"] == "assistant":
            parts = _model_parts(entry)
            _add_model_turn(contents, parts)
            for call in _calls_in(parts):
                written_calls[call["id"]] = call
        else:
            contents.append({"parts": _parts(entry.get("content")), "role": "user"})
    return systems, contents


def _add_answer(contents: list[JsonObject], past: PastAnswer) -> None:
    """Adds the model's turn as it came, and its results. Only Gemini 3 takes images inside them."""
    parts = wire.as_objects(past.answer.echo)
    _add_model_turn(contents, parts)
    calls = _calls_in(parts)
    if len(calls) != len(past.results):
        raise CaseError("`api: gemini` can't be told of calls that were made through another API")
    for call, message in zip(calls, past.tool_messages, strict=True):
        _add_result(contents, call, _response(message["content"]))
    images = []
    for result in past.results:
        for image in text_and_images(result)[1]:
            images.append(_inline(image.media_type, image.data))
    if images:
        contents.append({"parts": images, "role": "user"})


def _calls_in(parts: list[JsonObject]) -> list[JsonObject]:
    calls = []
    for part in parts:
        if part.get("functionCall") is not None:
            calls.append(wire.as_object(part["functionCall"]))
    return calls


def _add_model_turn(contents: list[JsonObject], parts: list[JsonObject]) -> None:
    """Adds parts of the model's. Calls may not follow another of its turns, so they join that."""
    if contents and contents[-1]["role"] == "model":
        contents[-1]["parts"] += parts
    elif parts:
        contents.append({"parts": list(parts), "role": "model"})


def _add_result(contents: list[JsonObject], call: JsonObject, response: JsonObject) -> None:
    """Adds a result. Those of one turn's calls must stand in one turn, with nothing else."""
    result = {key: call[key] for key in ("id", "name") if call.get(key)}
    part = {"functionResponse": result | {"response": response}}
    if any("functionResponse" in each for each in contents[-1]["parts"]):
        contents[-1]["parts"].append(part)
    else:
        contents.append({"parts": [part], "role": "user"})


def _response(result: str) -> JsonObject:
    """Returns a result as the object that the API demands."""
    try:
        value = parse_json(result)
    except ValueError:
        value = None
    if isinstance(value, dict):
        return value
    return {"output": result}


def _model_parts(message: JsonObject) -> list[JsonObject]:
    parts = [part for part in _parts(message.get("content")) if part != {"text": ""}]
    if parts and _signature(message):
        parts[-1]["thoughtSignature"] = _signature(message)
    for position, written in enumerate(message.get("tool_calls") or []):
        check_call_keys(written, "gemini", ("extra_content", "cache_control"))
        call = written_call(written, "gemini")
        if written["function"].get("namespace"):
            raise _refusal(f"the `namespace` of a call to {call.name}")
        part: JsonObject = {
            "functionCall": {"id": written["id"], "args": call.arguments, "name": call.name}
        }
        if signature := _signature(written):
            part["thoughtSignature"] = signature
        elif position == 0:
            part["thoughtSignature"] = PLACEHOLDER_SIGNATURE
        parts.append(part)
    return parts


def _signature(holder: JsonObject) -> str:
    """Returns the signature that Gemini's Chat Completions endpoint gave a call or a message."""
    google = wire.as_object(holder.get("extra_content")).get("google")
    return wire.as_text(wire.as_object(google).get("thought_signature"))


def _parts(content: str | list[Any] | None) -> list[JsonObject]:
    if isinstance(content, str):
        return [{"text": content}]
    return [_part(part) for part in content or []]


def _part(part: Any) -> JsonObject:
    if isinstance(part, str):
        return {"text": part}
    fields = wire.as_object(part)
    kind = fields.get("type")
    if kind == "text":
        return {"text": text_of(fields)}
    if kind == "refusal":
        return {"text": wire.as_text(fields.get("refusal"))}
    if kind == "image_url":
        if image_detail(fields) is not None:
            remedy = "Remove it. Gemini has `mediaResolution`, under `generationConfig`."
            raise _refusal("an image's `detail`", remedy)
        return _media(wire.image_url(fields) or fields.get("image_url"), "an image")
    if kind in ("file", "input_file"):
        file = wire.as_object(fields.get("file")) or fields
        if file.get("file_id"):
            raise _refusal("a `file_id` of another provider", "Give the file as `file_data`.")
        return _media(file.get("file_data") or file.get("file_url"), "a file")
    if kind == "input_audio":
        audio = wire.as_object(fields.get("input_audio"))
        return _inline(f"audio/{audio.get('format')}", wire.as_text(audio.get("data")))
    raise _refusal(f"a part of the type `{kind}`")


def _media(url: Any, what: str) -> JsonObject:
    url = wire.as_text(url)
    if inline := wire.DATA_URL.match(url):
        return _inline(inline[1], inline[2])
    if not url.startswith(("http://", "https://", "gs://")):
        raise _refusal(f"{what} without a URL", "Write it as `data:TYPE;base64,...`.")
    file = {"fileUri": url}
    if media_type := mimetypes.guess_type(urlsplit(url).path)[0]:
        file["mimeType"] = media_type
    return {"fileData": file}


def _inline(media_type: str, data: str) -> JsonObject:
    return {"inlineData": {"data": data, "mimeType": media_type}}


def _only_text(message: JsonObject) -> str:
    for part in wire.as_objects(message.get("content")):
        if part.get("type") != "text":
            raise _refusal(
                f"a part of the type `{part.get('type')}` in a {message['role']} message"
            )
    return text_of(message.get("content"))


def _check_keys(message: JsonObject) -> None:
    if keys := other_keys(message, ("extra_content",)):
        raise _refusal(f"a message's `{keys[0]}`")
    if message.get("tool_calls") and message["role"] != "assistant":
        raise _refusal(f"`tool_calls` in a {message['role']} message")
