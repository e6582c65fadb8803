"""Reads logged messages into the Chat Completions shape, in which cases hold them.

Loggers mix the shapes of the APIs, of LangChain and of OpenTelemetry, so each message and each
part is told by its own keys.
"""

from typing import Any

from misroute.apis.wire import arguments_text, as_object, as_objects, as_text, first_object
from misroute.core.jsontext import JsonObject, only, readable, without_none
from misroute.core.messages import text_of
from misroute.importers.logs.exchanges import NO_CONTENT, NoRoutingError, decoded, dig, first_of

_MESSAGE_KEYS = ("role", "content", "name", "tool_calls", "tool_call_id")
_ROLES = {role: role for role in ("system", "developer", "user", "assistant", "tool")}
_ROLES |= {"human": "user", "ai": "assistant", "model": "assistant"}
_CALLS = ("tool_use", "toolUse", "functionCall", "function_call", "tool_call", "tool-call")
_RESULTS = (
    "tool_result",
    "tool-result",
    "toolResult",
    "functionResponse",
    "function_response",
    "function_call_output",
    "tool_call_response",
)
# Only the model that wrote its thinking could read it, and a cache point tells a model nothing.
_DROPPED = ("thinking", "redacted_thinking", "reasoning", "reasoningContent", "cachePoint")
_CHAT_PARTS = ("input_audio", "file", "input_file", "refusal", "document")
_UNTYPED = (*_CALLS, *_RESULTS, *_DROPPED, "text", "json", "image", "inlineData", "inline_data")
_UNWRITABLE = "a message holds what a case can't, such as a past search or an uploaded file"


def chat_messages(entries: list[JsonObject], *, is_answer: bool = False) -> list[JsonObject]:
    """Returns the messages. Raises NoRoutingError for what a case can't hold, but in an answer."""
    history = _History(is_answer)
    for entry in entries:
        history.add(unwrapped(entry))
    return history.messages


def system_text(value: Any) -> str:
    """Returns the text of a system prompt that stands apart from the messages."""
    if isinstance(value, list):
        return "\n\n".join(filter(None, map(system_text, value)))
    if isinstance(value, dict):
        return system_text(first_of(value, "parts", "text", "content"))
    return as_text(value)


def unwrapped(entry: JsonObject) -> JsonObject:
    """Returns a message of LangChain's or ADK's with its fields at the top, any other as it is."""
    if dig(entry, "content", "parts") and entry.get("role") != "tool":
        return entry | as_object(entry["content"])
    if "role" in entry:
        return entry
    kind = as_text(entry.get("type"))
    if isinstance(entry.get("kwargs"), dict) and isinstance(entry.get("id"), list):
        kind = as_text(next(reversed(entry["id"]), ""))
        entry = entry["kwargs"]
    elif isinstance(entry.get("data"), dict):
        entry = entry["data"]
    role = kind.removesuffix("Chunk").removesuffix("Message").lower()
    if role in ("human", "ai", "system", "tool"):
        return {"role": role} | entry
    return entry


class _History:
    def __init__(self, is_answer: bool) -> None:
        self.messages: list[JsonObject] = []
        self._is_answer = is_answer
        self._calls = 0
        self._unanswered: list[JsonObject] = []  # Gemini's results name a tool, and maybe no id

    def add(self, entry: JsonObject) -> None:
        if "role" not in entry and "type" in entry:
            self._add_item(entry)
            return
        entry = self._with_usual_role(entry)
        message = {}
        for key in _MESSAGE_KEYS:
            if entry.get(key) not in (None, []):
                message[key] = entry[key]
        parts = _parts(entry)
        if entry.get("role") != "user" and "tool_call_id" not in entry and _are_calls(parts):
            parts = decoded(parts)
            message["role"] = "assistant"  # Koog has them under `tool`
        if "parts" in entry:
            message.setdefault("role", "user")
        if parts == [] and message.get("role") == "user":  # a tracer dropped what it can't write
            raise NoRoutingError(NO_CONTENT)
        calls = first_of(entry, "tool_calls", "toolCalls")
        calls = decoded(calls or dig(entry, "additional_kwargs", "tool_calls"))
        message.pop("tool_calls", None)
        if as_objects(calls):
            message["tool_calls"] = list(map(self._call, as_objects(calls)))
        has_results = any(_kind(part)[0] in _RESULTS for part in as_objects(parts))
        if message.get("role") == "tool" and not has_results:
            if "blocks" in entry:
                message["content"] = _result_text(parts, has_parts=True)
            elif not isinstance(parts, str | None) and not dig(first_object(parts), "type"):
                message["content"] = readable(parts)
            self.messages.append(message | {"tool_call_id": self._answered(entry)})
        elif isinstance(parts, list):
            self._add_with_parts(message, parts)
        else:
            self.messages.append(message)

    def _with_usual_role(self, entry: JsonObject) -> JsonObject:
        role = as_text(entry.get("role"))
        if role.lower() in _ROLES:
            return entry | {"role": _ROLES[role.lower()]}
        # Langfuse's handler for LangChain.js gives a result the name of its tool for a role.
        if any(dig(call, "function", "name") == role for call in self._unanswered):
            return entry | {"role": "tool", "name": role}
        return entry

    def _add_item(self, item: JsonObject) -> None:
        """Adds an item of the Responses API that is no message."""
        if item["type"] in _CALLS:
            if not self.messages or self.messages[-1].get("role") != "assistant":
                self.messages.append({"role": "assistant"})
            self.messages[-1].setdefault("tool_calls", []).append(self._call(item))
        elif item["type"] in _RESULTS:
            self.messages.append(self._result(item))
        elif item["type"] not in (*_DROPPED, "additional_tools"):
            raise NoRoutingError(_UNWRITABLE)

    def _add_with_parts(self, message: JsonObject, parts: list[Any]) -> None:
        """Adds a message whose parts may be calls, or results, which become messages before it."""
        has_calls = "tool_calls" in message  # LangChain lists them among the parts as well
        content = []
        for part in parts:
            kind, fields = _kind(part)
            if kind in _CALLS:
                if not has_calls:
                    message.setdefault("tool_calls", []).append(self._call(fields))
            elif kind in _RESULTS:
                self.messages.append(self._result(fields))
            elif kind in _DROPPED or "Reasoning" in kind or fields.get("thought") is True:
                continue
            elif written := _content_part(kind, fields):
                content.append(written)
            elif not self._is_answer:
                raise NoRoutingError(_UNWRITABLE)
        message.pop("content", None)
        if content != parts and len(content) == 1 and content[0]["type"] == "text":
            message["content"] = text_of(content)
        elif content:
            message["content"] = content
        if content or "tool_calls" in message:
            self.messages.append(message)

    def _call(self, logged: JsonObject) -> JsonObject:
        self._calls += 1
        call_id = (
            first_of(logged, "call_id", "toolUseId", "toolCallId", "tool_call_id", "id")
            or f"call_{self._calls}"
        )
        fields = as_object(logged.get("function")) or logged
        arguments = arguments_text(first_of(fields, "arguments", "args", "input", "tool_kwargs"))
        function = {
            "name": first_of(fields, "name", "toolName", "tool_name"),
            "arguments": arguments,
        }
        namespace = without_none(only(fields, ["namespace"]))
        call = {"id": call_id, "type": "function", "function": function | namespace}
        if "custom" in logged:
            if not self._is_answer:
                raise NoRoutingError(_UNWRITABLE)
            call = logged | {"id": call_id}
        elif "extra_content" in logged:  # a signature that the model wants back
            call["extra_content"] = logged["extra_content"]
        self._unanswered.append(call)
        return call

    def _answered(self, result: JsonObject) -> Any:
        """Returns the id of the call that a result belongs to."""
        call_id = first_of(result, "tool_call_id", "tool_use_id", "toolUseId", "toolCallId")
        call_id = call_id or first_of(result, "call_id", "id")
        for call in self._unanswered:
            is_named = not call_id and result.get("name") in (None, dig(call, "function", "name"))
            if call["id"] == call_id or is_named:
                self._unanswered.remove(call)
                return call["id"]
        return call_id or "call_0"

    def _result(self, logged: JsonObject) -> JsonObject:
        if "toolName" in logged and "value" in as_object(logged.get("output")):
            logged = logged | {"output": None, "result": logged["output"]["value"]}
        result = ""
        for key in ("content", "output", "response", "result"):
            if logged.get(key) is not None:
                result = _result_text(logged[key], has_parts=key in ("content", "output"))
        return {"role": "tool", "tool_call_id": self._answered(logged), "content": result}


def _parts(message: JsonObject) -> Any:
    """Returns a message's text or parts. Strands writes Bedrock's parts as a text of JSON."""
    if blocks := as_objects(message.get("blocks")):  # LlamaIndex's
        return [{"type": block.get("block_type")} | block for block in blocks]
    parts = message.get("parts", message.get("content"))
    keys = {tuple(part) for part in as_objects(decoded(parts))}
    are_bedrocks = keys <= {("text",), ("toolUse",), ("toolResult",), ("reasoningContent",)}
    is_data = message.get("role") == "tool" and ("toolResult",) not in keys
    if keys and are_bedrocks and not is_data:
        return decoded(parts)
    return parts


def _are_calls(content: Any) -> bool:
    return _kind(first_object(decoded(content)))[0] in _CALLS


def _kind(part: Any) -> tuple[str, JsonObject]:
    """Returns a part's kind and fields. Gemini and Converse tell the kind by a key."""
    if not isinstance(part, dict):
        return "text", {"text": str(part)}
    if dig(part, "function", "name") or ("toolName" in part and "type" not in part):
        return "tool_call", part
    if isinstance(part.get("type"), str):
        return part["type"], part
    for key in _UNTYPED:
        if part.get(key) is not None:
            if key in ("text", "json"):
                return key, part
            return key, as_object(part[key])
    return "", part


def _content_part(kind: str, fields: JsonObject) -> JsonObject | None:
    """Returns a part as a case holds it, or None if it can't."""
    if kind in _CHAT_PARTS or kind.endswith("_url"):
        return fields
    if fields.get("type") == "text" and "text" in fields and "block_type" not in fields:
        return fields
    if kind in ("text", "input_text", "output_text"):
        return {"type": "text", "text": as_text(first_of(fields, "text", "content"))}
    source = as_object(fields.get("source")) or fields
    media_type = as_text(first_of(source, "media_type", "mimeType", "mime_type"))
    if fields.get("format"):
        media_type = f"{kind}/{fields['format']}"
    data = as_text(first_of(source, "data", "bytes", "content"))
    url = as_text(first_of(source, "url", "uri", "image_url"))
    if data and media_type:
        url = f"data:{media_type};base64,{data}"
    is_image = "image" in (kind, fields.get("modality")) or media_type.startswith("image/")
    if url and (is_image or kind == "input_image"):
        return {"type": "image_url", "image_url": {"url": url}}
    if url.startswith("data:"):
        return {"type": "file", "file": {"file_data": url}}
    return None


def _result_text(result: Any, *, has_parts: bool) -> str:
    if isinstance(result, str):
        return result
    if not (has_parts and isinstance(result, list)):
        return readable(result)
    texts = []
    for kind, fields in map(_kind, result):
        if kind == "json":
            texts.append(readable(decoded(fields.get("json"))))
        elif kind in ("text", "input_text", "output_text"):
            texts.append(as_text(fields.get("text")))
        else:
            raise NoRoutingError(_UNWRITABLE)
    return "\n".join(texts)
