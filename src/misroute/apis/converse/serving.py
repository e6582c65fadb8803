"""Stands in for Bedrock: reads an application's request, and answers it, plain or streamed."""

import json
import re
import struct
import zlib
from typing import Any
from urllib.parse import unquote

from misroute.apis import wire
from misroute.apis.serving import Sent, Served, Serving, as_json, pop_tools
from misroute.core.answers import Answer
from misroute.core.jsontext import JsonObject, compact

_PATH = re.compile(r"/model/(.+)/converse(-stream)?/?$")
_TEXT_HEADER = 7  # the framing's code for a header whose value is text


def read_request(path: str, body: JsonObject) -> Sent | None:
    found = _PATH.search(path)
    if found is None:
        return None
    fields = dict(body)
    tool_config = dict(wire.as_object(fields.get("toolConfig")))
    tools = pop_tools(tool_config)
    if tools:
        fields["toolConfig"] = tool_config
        if not tool_config:
            del fields["toolConfig"]
    return Sent("converse", unquote(found[1]), bool(found[2]), tools, fields)


def serve(answer: Answer, sent: Sent) -> Served:
    """Returns the response with which Bedrock would give an application this answer."""
    block: JsonObject = {"text": answer.text}
    delta = block
    start = None
    stop = {"stopReason": "end_turn"}
    for call, call_id in zip(answer.calls, answer.call_ids, strict=True):
        start = {"toolUse": {"toolUseId": call_id, "name": call.name}}
        block = {"toolUse": {**start["toolUse"], "input": call.arguments}}
        delta = {"toolUse": {"input": compact(call.arguments)}}
        stop = {"stopReason": "tool_use"}
    usage = {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}
    metadata = {"usage": usage, "metrics": {"latencyMs": 1}}
    if not sent.stream:
        message = {"role": "assistant", "content": [block]}
        return as_json({"output": {"message": message}, **stop, **metadata})

    stream = _event("messageStart", {"role": "assistant"})
    if start:
        stream += _event("contentBlockStart", {"contentBlockIndex": 0, "start": start})
    stream += _event("contentBlockDelta", {"contentBlockIndex": 0, "delta": delta})
    stream += _event("contentBlockStop", {"contentBlockIndex": 0})
    stream += _event("messageStop", stop)
    stream += _event("metadata", metadata)
    return Served("application/vnd.amazon.eventstream", stream)


def _event(kind: str, data: JsonObject) -> bytes:
    """Returns an event in AWS's framing: two lengths, a checksum, headers, data, a checksum."""
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b""
    for name, value in named.items():
        headers += struct.pack(">B", len(name)) + name.encode()
        headers += struct.pack(">BH", _TEXT_HEADER, len(value)) + value.encode()
    content = headers + json.dumps(data).encode()
    lengths = struct.pack(">II", len(content) + 16, len(headers))  # four numbers of four bytes
    return _with_checksum(_with_checksum(lengths) + content)


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))


def _joined(messages: list[Any]) -> list[Any]:
    joined: list[Any] = []
    for message in messages:
        role = wire.as_object(message).get("role")
        if role and joined and wire.as_object(joined[-1]).get("role") == role:
            blocks = wire.as_objects(joined.pop().get("content"))
            message = message | {"content": blocks + wire.as_objects(message.get("content"))}
        joined.append(message)
    return joined


SERVING = Serving(
    read=read_request,
    write=serve,
    conversation_key="messages",
    system_key="system",
    common_params=(),
    join=_joined,
)
