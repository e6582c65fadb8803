"""Amazon Bedrock's Converse API."""

import json
import re
import struct
import zlib
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import quote, unquote

from misroute.apis import wire
from misroute.apis.conversation import Conversation
from misroute.apis.converse.access import AMAZON
from misroute.apis.converse.answers import classify, of_logged_events, read
from misroute.apis.converse.caching import caching_of
from misroute.apis.converse.history import write_turns
from misroute.apis.faults import Fault, FaultKind
from misroute.apis.limits import Limits, Provider
from misroute.apis.messages.tools import ANTHROPIC_LIMITS
from misroute.apis.serving import Route, Routes, Sent, Served, Serving, as_json, pop_tools
from misroute.apis.shapes import ANY_OBJECT, Shape
from misroute.apis.spec import ApiSpec, Logged, with_params
from misroute.core.answers import Answer, Outcome
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject, compact, without
from misroute.core.models import ModelSettings
from misroute.core.tool import Tool

_PATH = re.compile(r"/model/(.+)/converse(-stream)?/?$")
_ROUTES = Routes(
    chat=(Route("Converse", "/model/.+/converse(-stream)?"),),
    raw=(
        Route("embeddings", r"/model/[^/]*\bembed[^/]*/invoke"),
        Route("a count of tokens", "/model/.+/count-tokens"),
        Route("a guardrail", "/guardrail/.+/version/[^/]+/apply"),
    ),
    unreadable=(
        Route("Bedrock's invoke_model", r"/model/.+/invoke(-with-\w+-stream)?"),
        Route("Bedrock's agents", "/agents/[^/]+/agentAliases/.+/text"),
    ),
    hosts=r"(.+\.)?bedrock-runtime(-fips)?\..+\.(amazonaws\.com|aws)",
)
_TEXT_HEADER = 7  # the framing's code for a header whose value is text
_MISPLACED_PARAMS = {
    "temperature": "inferenceConfig: {temperature: 0}",
    "max_tokens": "inferenceConfig: {maxTokens: 1000}",
    "maxTokens": "inferenceConfig: {maxTokens: 1000}",
    "top_p": "inferenceConfig: {topP: 0.9}",
    "topP": "inferenceConfig: {topP: 0.9}",
    "tool_choice": "toolConfig: {toolChoice: {any: {}}}",
    "toolChoice": "toolConfig: {toolChoice: {any: {}}}",
    "thinking": "additionalModelRequestFields: {thinking: ...}",
}


def build(settings: ModelSettings, system: str | None, conversation: Conversation) -> JsonObject:
    for key, form in _MISPLACED_PARAMS.items():
        if key in settings.params:
            raise CaseError(
                f"`api: converse` has no field `{key}`, so the model would be asked without it.\n"
                f"In `params`, write it like `{form}`."
            )
    systems, messages = write_turns(conversation)
    if system:
        systems.insert(0, {"text": system})
    body: JsonObject = {"messages": messages}
    if systems:
        body["system"] = systems
    return with_params(body, settings, "system")


def _path(settings: ModelSettings) -> str:
    return f"/model/{quote(settings.model, safe='')}/converse"


def _refuse_events(events: Iterable[JsonObject | str], offered: Collection[str]) -> JsonObject:
    detail = "the response is a stream of events, which `api: converse` never sends"
    raise Fault(FaultKind.SERVER, detail)


class _ConverseShape(Shape):
    def hosted_name(self, entry: JsonObject) -> str | None:
        return wire.as_text(wire.as_object(entry.get("systemTool")).get("name")) or None

    def is_own(self, entry: JsonObject) -> bool:
        return self.function_key in entry or super().is_own(entry)

    def write_entry(self, tool: Tool) -> JsonObject:
        if tool.description == "":
            raise CaseError(
                f"the tool {tool.name} has an empty description, which `api: converse` rejects.\n"
                "Describe the tool, or leave the key `description` out."
            )
        return super().write_entry(tool)


def _is_response(body: JsonObject) -> bool:
    return "messageStart" in body or ("stopReason" in body and "output" in body)


def json_params(schema: JsonObject) -> JsonObject:
    structure = {"jsonSchema": {"name": "answer", "schema": compact(schema)}}
    return {"outputConfig": {"textFormat": {"type": "json_schema", "structure": structure}}}


_LIMITS = Provider(
    "Bedrock",
    longest_name=64,
    most_tools=None,
    needs_object_type=True,
    takes_empty_description=False,
    has_strict_mode=False,  # it is that of the model's maker
)


def _limits_of(model: str, url: str) -> Provider:
    """Returns Bedrock's limits, and for a model of Anthropic's those of its maker too."""
    if "anthropic." not in model:
        return _LIMITS
    return replace(
        ANTHROPIC_LIMITS,
        name="Anthropic on Bedrock",
        longest_name=_LIMITS.longest_name,
        needs_object_type=_LIMITS.needs_object_type,
        takes_empty_description=_LIMITS.takes_empty_description,
    )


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
    blocks: list[JsonObject] = []
    stop = {"stopReason": "end_turn"}
    if answer.text or not answer.calls:
        blocks.append({"text": answer.text})
    for call, call_id in zip(answer.calls, answer.call_ids, strict=True):
        arguments = wire.as_object(call.arguments)
        blocks.append({"toolUse": {"toolUseId": call_id, "name": call.name, "input": arguments}})
        stop = {"stopReason": "tool_use"}
    if answer.flaw is Outcome.TRUNCATED:
        stop = {"stopReason": "max_tokens"}
    usage = {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}
    metadata = {"usage": usage, "metrics": {"latencyMs": 1}}
    if not sent.stream:
        message = {"role": "assistant", "content": blocks}
        return as_json({"output": {"message": message}, **stop, **metadata})

    stream = _event("messageStart", {"role": "assistant"})
    for index, block in enumerate(blocks):
        place = {"contentBlockIndex": index}
        delta = block
        if use := block.get("toolUse"):
            start = {"toolUse": without(use, ["input"])}
            stream += _event("contentBlockStart", {**place, "start": start})
            delta = {"toolUse": {"input": compact(use["input"])}}
        stream += _event("contentBlockDelta", {**place, "delta": delta})
        stream += _event("contentBlockStop", place)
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


API = ApiSpec(
    maker=AMAZON,
    base_url=lambda address: address,
    path=_path,
    build=build,
    assemble=_refuse_events,
    read=read,
    json_params=json_params,
    caching=caching_of,
    limits=Limits(of_model=_limits_of, named={"bedrock": _LIMITS}),
    shape=_ConverseShape(
        api="converse",
        schema_keys=("inputSchema",),
        place=("toolConfig", "tools"),
        function_key="toolSpec",
        schema_inside="json",
        defaults={"parameters": ANY_OBJECT},
        cache_point_key="cachePoint",
    ),
    own_params={"modelId": "model"},
    logged=Logged(
        of_events=of_logged_events,
        is_response=_is_response,
        providers=("bedrock", "bedrock_converse", "amazon_bedrock", "amazon-bedrock"),
        models=("anthropic.", "us.anthropic.", "eu.anthropic.", "global.anthropic.", "amazon."),
        case_params=(
            "toolConfig",
            "inferenceConfig",
            "outputConfig",
            "additionalModelRequestFields",
        ),
        sampling_params=(
            "inferenceConfig.maxTokens",
            "inferenceConfig.temperature",
            "inferenceConfig.topP",
        ),
        any_tool_params={"toolConfig": {"toolChoice": {"any": {}}}},
    ),
    serving=Serving(
        read=read_request,
        routes=_ROUTES,
        write=serve,
        conversation_key="messages",
        system_key="system",
        join=_joined,
    ),
    classify=classify,
    streams=False,
)
