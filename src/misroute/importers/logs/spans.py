"""Reads a span's attributes, in the conventions of OpenTelemetry and of those who build on it."""

import re
from typing import Any

from misroute.apis.wire import as_object, as_objects, as_text
from misroute.core import limits
from misroute.core.jsontext import JsonObject
from misroute.importers.logs.exchanges import FAILED, Record, decoded, decoded_object, dig
from misroute.importers.logs.requests import request_body

# Where the conventions keep each thing, the best first.
_KINDS = (
    "langfuse.observation.type openinference.span.kind ai.operationId gen_ai.operation.name "
    "langsmith.span.kind llm.request.type traceloop.span.kind"
)
_INPUTS = (
    "langfuse.observation.input gen_ai.input.messages ai.prompt.messages "
    "gcp.vertex.agent.llm_request"
)
_LAST_INPUTS = "input.value gen_ai.prompt ai.prompt traceloop.entity.input langfuse.trace.input"
_OUTPUTS = "langfuse.observation.output gen_ai.output.messages gcp.vertex.agent.llm_response"
_TOOLS = "gen_ai.tool.definitions ai.prompt.tools model_request_parameters"
_PARAMS = (
    "langfuse.observation.model.parameters llm.invocation_parameters gen_ai.request ai.settings"
)
_NAMED_PARAMS = {
    "model": "langfuse.observation.model.name llm.model_name ai.model.id gen_ai.response.model",
    "instructions": "gen_ai.system_instructions",
    "tool_choice": "ai.prompt.toolChoice",
    "finish_reason": "gen_ai.response.finish_reasons ai.response.finishReason llm.finish_reason",
}
_PROVIDERS = "openai.api.type gen_ai.provider.name llm.provider gen_ai.system llm.system"
_MODEL = re.compile(r"generation|llm|chat|generate_content|(text_)?completion|ai\..*\.do[gs].*")
_TOOL = ("tool", "execute_tool", "ai.toolcall")
_EVENT = re.compile(r"gen_ai\.(?:(\w+)\.message|choice)")


def attributes_of(span: JsonObject) -> JsonObject:
    """Returns the attributes of a span and of its events, by their dotted names."""
    flat: JsonObject = {}
    events = []
    for event in as_objects(span.get("events") or span.get("logs")):
        fields = _members(event.get("attributes") or event.get("fields"))
        events.append({"event.name": event.get("name") or fields.get("event")} | fields)
        flat |= fields
    flat |= {"events": events} | _members(span.get("attributes") or span.get("tags"))
    for key, value in span.items():  # a table's export has a column for each
        if key.startswith("attributes.") and value is not None:
            flat[key.removeprefix("attributes.")] = value
    return flat


def _members(given: Any) -> JsonObject:
    given = decoded(given)
    members = dict(as_object(given))
    for pair in as_objects(given):
        members[str(pair.get("key"))] = _plain(pair.get("value"))
    return members


def _plain(typed: Any) -> Any:
    """Returns the value that OTLP writes as `{"stringValue": ...}` or the like."""
    for key, value in as_object(typed).items():
        kind = key.removesuffix("Value").removesuffix("_value")
        if kind == "array":
            return list(map(_plain, as_objects(dig(value, "values"))))
        if kind == "kvlist":
            return _members(dig(value, "values"))
        if kind == "int" and re.fullmatch(r"-?\d{1,20}", as_text(value)):
            return int(value)
        if kind in ("string", "int", "double", "bool", "bytes"):
            return value
    return typed


def add_attributes(record: Record, flat: JsonObject) -> None:
    """Adds what the attributes say, after what the record's envelope has said itself."""
    tree = _nested(flat)

    def found(names: str) -> list[Any]:
        values = [flat.get(name) or dig(tree, *name.split(".")) for name in names.split()]
        return [decoded(value) for value in values if value]

    kinds = [as_text(kind).lower() for kind in (record.kind, *found(_KINDS))]
    kind = next((kind for kind in kinds if kind not in ("", "span", "unknown")), "")
    is_unmarked = not kind and found("llm.input_messages gen_ai.request gen_ai.input gen_ai.prompt")
    if is_unmarked or _MODEL.fullmatch(kind):
        record.kind = "model"
    elif kind in _TOOL or (not kind and found("gen_ai.tool.name tool.name")):
        record.kind = "tool"
    if (
        flat.get("error") is True
        or found("error.type")
        or "ERROR" in found("langfuse.observation.level")
    ):
        record.left_out = FAILED

    said, answers = _of_events(flat.get("events"))
    sent = request_body(dig(tree, "input", "value"))
    record.inputs += found(_INPUTS)
    # The very request, or the whole of a chain's input. The numbered attributes lose detail.
    if record.kind != "model" or sent.keys() & {"model", "modelId", "contents"}:
        record.inputs.append(sent)
    record.inputs += [_messages(tree, "llm.input_messages"), _messages(tree, "gen_ai.prompt"), said]
    record.inputs += found(_LAST_INPUTS)
    record.outputs += found(f"{_OUTPUTS} output.value")
    record.outputs += [_messages(tree, "llm.output_messages"), _messages(tree, "gen_ai.completion")]
    record.outputs += [answers, *found("gen_ai.completion")]
    if found("ai.response.text ai.response.toolCalls"):
        vercel = tree["ai"]["response"]
        record.outputs.append(
            {"content": vercel.get("text"), "tool_calls": vercel.get("toolCalls")}
        )
    record.tools += found(_TOOLS)
    record.tools.append(
        [tool.get("json_schema") for tool in _numbered(dig(tree, "llm", "tools"), "tool")]
    )
    record.tools.append(_numbered(dig(tree, "llm", "request", "functions")))
    for params in found(_PARAMS):
        record.params = decoded_object(params) | record.params
    for key, names in _NAMED_PARAMS.items():
        record.params[key] = record.params.get(key) or next(iter(found(names)), None)
    record.provider = " ".join(map(as_text, [record.provider, *found(_PROVIDERS)]))


def _nested(flat: JsonObject) -> JsonObject:
    tree: JsonObject = {}
    for name, value in flat.items():
        *path, last = name.split(".", limits.NESTING)
        holder = tree
        for key in path:
            if not isinstance(holder.get(key), dict):
                holder[key] = {}
            holder = holder[key]
        holder.setdefault(last, value)
    return tree


def _numbered(value: Any, key: str = "") -> list[JsonObject]:
    """Returns the entries of a list, or of `NAME.0`, `NAME.1` and so on: what each has at `key`."""
    value = decoded(value)
    if isinstance(value, dict):
        numbers = sorted(filter(str.isdecimal, value), key=lambda number: (len(number), number))
        value = [value[number] for number in numbers]
    return [as_object(entry.get(key)) or entry for entry in map(_nested, as_objects(value))]


def _messages(tree: JsonObject, name: str) -> list[JsonObject]:
    """Returns the messages that OpenInference and OpenLLMetry spread over numbered attributes."""
    messages = _numbered(dig(tree, *name.split(".")), "message")
    for message in messages:
        message["tool_calls"] = _numbered(message.get("tool_calls"), "tool_call")
        parts = _numbered(message.get("contents"), "message_content")
        for part in parts:
            if url := dig(part, "image", "image", "url"):
                part["url"] = url
        if len(parts) == 1 and parts[0].get("type") == "text":
            message["content"] = parts[0].get("text")
        elif parts:
            message["content"] = parts
    return messages


def _of_events(events: Any) -> tuple[list[JsonObject], list[JsonObject]]:
    """Returns the messages and the answers of GenAI's earlier conventions, an event for each."""
    said, answers = [], []
    for event in as_objects(decoded(events)):
        named = _EVENT.fullmatch(as_text(event.get("event.name")))
        if named and named[1]:
            said.append({"role": named[1]} | event)
        elif named:
            answers.append(event)
    return said, answers
