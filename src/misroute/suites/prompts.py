"""Reads what a model is told: `system`, and `messages`, a conversation so far.

Messages are held in the Chat Completions shape.
"""

from typing import Any

from misroute.apis.credentials import masked
from misroute.core.errors import InputError, Location, suggest
from misroute.core.jsontext import JsonObject, without
from misroute.core.messages import text_of
from misroute.files.disk import read_text, with_slashes
from misroute.files.jsonfile import read_json
from misroute.files.yamlfile import as_json, as_json_text, locate, read_yaml
from misroute.suites.fields import Placed, list_entries
from misroute.suites.specs import SystemSpec
from misroute.tools.python import PythonSources, is_python_source

_ROLES = ("system", "developer", "user", "assistant", "tool")
_TEXT_KEYS = ("role", "content", "text", "id", "tool_call_id", "name", "arguments")
_READERS = {".json": read_json, ".yaml": read_yaml, ".yml": read_yaml}


def read_system(value: Any, at: Location, python: PythonSources) -> str | None:
    """Returns the system prompt's text, or None if there is none or it is empty."""
    if value is None:
        return None
    if isinstance(value, str):
        return masked(str(value), python.vault) or None
    spec = SystemSpec.read(value, at, "`system`")
    if is_python_source(spec.source):
        text = python.value(spec.source, at, as_json(spec.args))
    else:
        path = at.path.parent / with_slashes(spec.source)
        if path.suffix == ".py":
            remedy = f"Say what to take from it: `{spec.source}:NAME`."
            raise InputError(f"{spec.source} is a Python file", remedy, at)
        if spec.args:
            raise InputError("only a Python function takes `args`", "Remove them.", at)
        text = _READERS.get(path.suffix.lower(), read_text)(path, at)
    if not isinstance(text, str):
        problem = f"{spec.source} gives {type(text).__name__}, not text"
        raise InputError(problem, "Name a string, or a function that returns one.", at)
    return masked(str(text), python.vault) or None


def read_messages(value: Any, at: Location, warnings: list[str]) -> tuple[JsonObject, ...]:
    """Returns the messages, and adds to `warnings` what it has to leave out."""
    entries = list(list_entries(value, at))
    if any(_is_item(entry) for entry, _ in entries):
        entries = _from_items(entries, warnings)
    messages = tuple(_message(entry, where) for entry, where in entries)
    if not messages:
        raise InputError("`messages` is empty", "List one message or more.", at)
    return messages


def _is_item(entry: Any) -> bool:
    """Says whether an entry is an item of the Responses API that is no message."""
    return isinstance(entry, dict) and "role" not in entry and "type" in entry


def _from_items(entries: list[Placed], warnings: list[str]) -> list[Placed]:
    """Returns the messages that the input items of the Responses API stand for."""
    messages: list[Placed] = []
    for entry, at in entries:
        if not isinstance(entry, dict):
            messages.append((entry, at))
        elif not _is_item(entry) or entry["type"] == "message":
            messages.append((without(entry, ("type", "id", "status")), at))
        elif entry["type"] == "function_call":
            _add_call(messages, entry, at)
        elif entry["type"] == "function_call_output":
            messages.append((_output(entry, at), at))
        elif entry["type"] == "reasoning":
            problem = "this `reasoning` item is left out, as only its own model could read it"
            warnings.append(f"{at}: {problem}. Remove it from `messages`.")
        else:
            remedy = (
                "Remove it. Only messages, `function_call` and `function_call_output` are read."
            )
            raise InputError(f"`messages` has an item of type `{entry['type']}`", remedy, at)
    return messages


def _add_call(messages: list[Placed], item: JsonObject, at: Location) -> None:
    """Adds a call to the assistant's message just before it, or else to a new one."""
    if not (isinstance(item.get("call_id"), str) and isinstance(item.get("name"), str)):
        remedy = "Write `{type: function_call, call_id: call_1, name: NAME, arguments: {...}}`."
        raise InputError("a `function_call` needs `call_id` and `name`", remedy, at)
    function = {"name": item["name"], "arguments": item.get("arguments")}
    if item.get("namespace"):
        function["namespace"] = item["namespace"]
    last = None
    if messages:
        last, _ = messages[-1]
    if not (isinstance(last, dict) and last.get("role") == "assistant"):
        last = {"role": "assistant", "content": None}
        messages.append((last, at))
    call = {"id": item["call_id"], "type": "function", "function": function}
    earlier = [each for each, _ in list_entries(last.get("tool_calls"), at)]
    last["tool_calls"] = [*earlier, call]


def _output(item: JsonObject, at: Location) -> JsonObject:
    if not isinstance(item.get("call_id"), str) or "output" not in item:
        remedy = "Write `{type: function_call_output, call_id: call_1, output: ...}`."
        raise InputError("a `function_call_output` needs `call_id` and `output`", remedy, at)
    for part, _ in list_entries(item["output"], at):
        if isinstance(part, dict) and part.get("type") in ("input_image", "input_file"):
            remedy = "Make the call a step, and give an image as `returns: {$file: path}`."
            raise InputError(f"a result in `messages` can't hold an `{part['type']}`", remedy, at)
    return {"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}


def _message(entry: Any, at: Location) -> JsonObject:
    if not (isinstance(entry, dict) and isinstance(entry.get("role"), str)):
        raise InputError("a message needs a `role`", "Write `{role: user, content: ...}`.", at)
    message: JsonObject = _keep_text(entry)
    role = message["role"] = message["role"].lower()
    if role not in _ROLES:
        raise InputError(f"unknown role `{entry['role']}`", suggest(role, _ROLES), at)
    if role == "tool":
        if "tool_call_id" not in message:
            remedy = "Give the `id` of the call that it answers."
            raise InputError("a tool message needs `tool_call_id`", remedy, at)
        if "content" in entry and not text_of(message["content"]) and message["content"] != "":
            message["content"] = as_json_text(entry["content"])
    if message.get("tool_calls"):
        calls = list_entries(entry["tool_calls"], locate(entry, "tool_calls", default=at))
        message["tool_calls"] = [_call(call, where) for call, where in calls]
    elif not isinstance(message.get("content"), str | list):
        raise InputError("a message needs `content`", "Add it, as text in quotes.", at)
    return message


def _call(entry: Any, at: Location) -> JsonObject:
    function = None
    if isinstance(entry, dict):
        function = entry.get("function")
    if not (isinstance(function, dict) and isinstance(function.get("name"), str) and "id" in entry):
        remedy = "Write `{id: call_1, function: {name: NAME, arguments: {...}}}`."
        raise InputError("a tool call needs an id and a function's name", remedy, at)
    call: JsonObject = _keep_text(entry)
    arguments = function.get("arguments")
    if not isinstance(arguments, str):
        call["function"]["arguments"] = as_json_text(arguments or {})
    call.setdefault("type", "function")
    return call


def _keep_text(value: Any, key: str = "") -> Any:
    """Returns JSON data, in which a scalar stays text wherever a message holds text."""
    if isinstance(value, dict):
        return {inner: _keep_text(item, inner) for inner, item in value.items()}
    if isinstance(value, list):
        return [_keep_text(item) for item in value]
    if key in _TEXT_KEYS and isinstance(value, str):
        return str(value)
    return as_json(value)
