"""Finds the request and the answer in a record, whatever their dialect, and tells their API."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from misroute.apis.table import APIS
from misroute.apis.wire import as_object, as_objects, as_text, first_object
from misroute.core.errors import InputError
from misroute.core.jsontext import JsonObject, only
from misroute.core.tool import Api
from misroute.importers.logs.exchanges import (
    NO_CONTENT,
    NO_MODEL_CALL,
    Exchange,
    NoRoutingError,
    Record,
    decoded,
    dig,
    first_of,
)
from misroute.importers.logs.histories import chat_messages, system_text
from misroute.importers.logs.params import in_chat_terms, translated, typed
from misroute.importers.logs.responses import (
    MASK,
    answer_in,
    api_of_body,
    is_prose,
)

_CONVERSATION_KEYS = ("messages", "contents", "input")
_SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")
_HELD_BY_PROVIDER = ("previous_response_id", "conversation", "cachedContent")
_EARLIER_TURNS = "the provider held the earlier turns, so the log lacks them"
_SPEAKER = re.compile(r"(?:^|\n)(system|user|assistant|tool): ")
_MODEL_IN_URL = re.compile(
    r"/models/([^/?]+):(?:stream)?[gG]enerateContent|/model/([^?]+)/converse"
)


def read_record(record: Record) -> Iterator[Exchange]:
    """Yields a record's exchanges. Raises NoRoutingError, or InputError if it is incomplete."""
    if record.kind == "example":
        yield from _fine_tuning(record)
    elif record.kind != "model":
        raise NoRoutingError(NO_MODEL_CALL)
    elif record.left_out:
        raise NoRoutingError(record.left_out)
    else:
        yield _exchange(record)


def _fine_tuning(record: Record) -> Iterator[Exchange]:
    """Yields an exchange for each turn of the assistant's that follows one of the user's."""
    whole = _exchange(record)
    roles = [message.get("role") for message in whole.messages]
    if "assistant" not in roles:
        raise InputError("the line has no `response`", "Add it, or remove the line.")
    entries = conversation_of(record.inputs[0])
    unwanted = chat_messages([entry for entry in entries if entry.get("weight") == 0])
    found = False
    for position, answer in enumerate(whole.messages[1:], start=1):
        if roles[position - 1 : position + 1] == ["user", "assistant"] and answer not in unwanted:
            found = True
            yield replace(whole, messages=whole.messages[:position], response=answer)
    if not found:
        raise NoRoutingError("no turn to learn from follows one of the user's")


def request_body(value: Any) -> JsonObject:
    """Returns the body of a request, which a logger may have wrapped. Empty if there is none."""
    body = as_object(decoded(value))
    if not conversation_of(body):
        body = as_object(decoded(first_of(body, "body", "json", "inputBodyJson", "kwargs")))
    if not conversation_of(body):
        return {}
    return body


def conversation_of(body: JsonObject) -> list[JsonObject]:
    """Returns the entries of a request's conversation. Empty if it has none that are readable."""
    for key in _CONVERSATION_KEYS:
        entries = body.get(key)
        if key == "messages":
            entries = _decoded_items(entries)
        elif isinstance(entries, str) and entries:
            entries = [{"role": "user", "content": entries}]
        elif key == "contents" and isinstance(entries, dict):
            entries = [entries]
        if isinstance(entries, list) and len(entries) == 1 and isinstance(entries[0], list):
            entries = entries[0]  # LangChain's batch of one
        if entries and as_objects(entries) == entries:
            return as_objects(entries)
    return []


def request_in(record: Record) -> JsonObject:
    """Returns the best of a record's inputs as a request. Empty if none can be read."""
    inputs = list(map(decoded, record.inputs))
    for given in inputs:
        if dig(given, "role"):
            given = [given]
        if body := request_body(given) or request_body({"messages": given}):
            return body
    for given in inputs:
        text = dig(given, "prompt") or given
        if is_prose(text) and (turns := _turns_in(text)):
            return as_object(given) | {"messages": turns}
    return {}


def _turns_in(text: str) -> list[JsonObject]:
    """Reads a prompt, or a conversation that is written as `role: text` lines, as by OpenLIT."""
    start, *pieces = _SPEAKER.split(text)
    if start:
        return [{"role": "user", "content": text}]
    if "tool" in pieces[::2]:
        return []  # the lines lack the call that it answers
    return [
        {"role": role, "content": said}
        for role, said in zip(pieces[::2], pieces[1::2], strict=True)
    ]


def _decoded_items(value: Any) -> Any:
    value = decoded(value)
    if isinstance(value, list):
        return list(map(decoded, value))
    return value


def _exchange(record: Record) -> Exchange:
    body = request_in(record)
    entries = []
    definitions = []  # which Langfuse's handler for LangChain adds to the messages
    for entry in conversation_of(body):
        if _is_definition(entry):
            definitions.append(entry["content"])
        else:
            entries.append(entry)
    if not entries or MASK.fullmatch(as_text(entries[-1].get("content"))):
        raise NoRoutingError(NO_CONTENT)
    params = in_chat_terms(record.params)
    response = answer_in(record, params.get("finish_reason"))
    echoed = as_object(response)  # the Responses API repeats much of the request
    other_tools = [
        body.get("tools"),
        definitions,
        params.get("tools"),
        *record.tools,
        echoed.get("tools"),
    ]
    shape = _api_by_shape(body, echoed, _tools(other_tools), record.url)
    logged = APIS[shape].logged
    body = typed(logged.as_sent(body))
    said = params | {key: value for key, value in body.items() if value}
    if first_of(echoed | said, *_HELD_BY_PROVIDER):
        raise NoRoutingError(_EARLIER_TURNS)
    messages = _messages(entries, system_text(first_of(echoed | said, *_SYSTEM_KEYS)))
    tools = _tools([dig(body, *APIS[shape].shape.place), *other_tools])
    if record.provider is None and not tools:  # if they are broken, the user is to be told
        tools = dig(body, *APIS[shape].shape.place) or []
    for entry in entries:
        if entry.get("type") == "additional_tools" and isinstance(tools, list):
            tools = tools + as_objects(entry.get("tools"))

    model = as_text(first_of(body, "model", "modelId", "model_name", "model_id"))
    if in_url := _MODEL_IN_URL.search(record.url):
        model = model or unquote(in_url[1] or in_url[2])
    model = model or as_text(first_of(params, "model", "model_name", "model_id"))
    model = model or as_text(first_of(echoed, "model", "modelVersion"))
    api = shape
    if record.provider is not None:
        api, model = _served_by(record.provider, model, shape)
    if logged.sampling_params[1] != "temperature":  # it has them in an object of its own
        params, _ = translated(params, "chat", shape)
    fields, _ = translated(params | body, shape, api)
    model = model.removeprefix(APIS[api].logged.model_prefix)
    return Exchange(record, api, model, messages, tools, fields, response)


def _is_definition(entry: JsonObject) -> bool:
    content = as_object(entry.get("content"))
    is_named = content.keys() & {"name", "function", "type", "toolSpec", "function_declarations"}
    return entry.get("role") == "tool" and "tool_call_id" not in entry and bool(is_named)


def _messages(entries: list[JsonObject], system: str) -> list[JsonObject]:
    messages = chat_messages(entries)
    turns = [each for each in messages if each.get("role") not in ("system", "developer")]
    if not messages or not all("role" in message for message in messages):
        raise NoRoutingError(NO_CONTENT)
    if turns and turns[0]["role"] == "tool":
        raise NoRoutingError(_EARLIER_TURNS)
    if system and system_text(messages[0]) != system:
        messages.insert(0, {"role": "system", "content": system})
    return messages


def _tools(alternatives: list[Any]) -> list[Any]:
    """Returns the first list of tools that is whole."""
    for tools in map(_decoded_items, alternatives):
        if "function_tools" in as_object(tools):  # pydantic-ai's
            tools = as_objects(tools["function_tools"]) + as_objects(tools.get("output_tools"))
            tools = [
                only(tool, ("name", "description", "parameters_json_schema")) for tool in tools
            ]
        elif isinstance(tools, dict):
            tools = [tools]
        if tools and as_objects(tools) == tools:
            for tool in tools:
                for key in only(tool, ("parameters", "input_schema", "inputSchema")):
                    tool[key] = decoded(tool[key])
            return as_objects(tools)
    return []


def _api_by_shape(body: JsonObject, response: JsonObject, tools: Any, url: str) -> Api:
    if body.get("contents"):
        return "gemini"
    if not body.get("messages"):
        return "responses"
    if "choices" in response and "system" not in body:
        return "chat"
    if body.keys() & {"toolConfig", "inferenceConfig"} or "/converse" in url:
        return "converse"
    if (api := api_of_body(response)) and api != "chat":
        return api
    is_anthropic = "input_schema" in first_object(tools) or "system" in body
    if is_anthropic or url.partition("?")[0].endswith("/messages"):
        return "messages"
    return "chat"


def _served_by(provider: str, model: str, shape: Api) -> tuple[Api, str]:
    """Returns the API and the name by which a model's own provider serves it.

    Tracers and gateways write any model's traffic in one shape, which says nothing of its API.
    """
    name = model.rpartition("/")[2]
    for api, spec in APIS.items():
        if name.startswith(spec.logged.models):
            return api, name
    words = re.split(r"[\s.]", provider.lower())
    for api, spec in APIS.items():
        if shape == "chat" and not set(words).isdisjoint(spec.logged.providers):
            return api, model
    return shape, model.removeprefix("openai/")
