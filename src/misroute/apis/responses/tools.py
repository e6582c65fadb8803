"""The Responses API's tools: OpenAI's own, and the entries that hold other tools.

One such entry is a `namespace`. The other stands for an `additional_tools` item of the input, as
Codex sends them: `{"type": ..., "item": NUMBER, "tools": [...]}`. The input keeps the item without
its tools, which go back there when the request is sent.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from misroute.apis import wire
from misroute.apis.messages.tools import ANTHROPIC_TYPE
from misroute.apis.openai_shared import OpenAIShape, custom_fields
from misroute.apis.serving import Sent
from misroute.apis.shapes import ANY_OBJECT, Reader, write_function
from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import JsonObject, only, without
from misroute.core.tool import IN_INPUT, IN_NAMESPACE, SCHEMA_KEYS, ShapeError, Tool, qualified

_NAMESPACE = "namespace"
_ADDITIONAL = "additional_tools"
_NOT_HOSTED = ("", "function", "custom", "namespace", "additional_tools")
_KEYS_OF_A_FUNCTION = ("name", "function", "properties", *SCHEMA_KEYS)
_NOT_IN_RESPONSES = ("function", "annotations", "input_schema", "inputSchema")


class _ResponsesShape(OpenAIShape):
    def hosted_name(self, entry: JsonObject) -> str | None:
        kind = wire.as_text(entry.get("type"))
        if kind in _NOT_HOSTED or ANTHROPIC_TYPE.fullmatch(kind):
            return None
        if kind == "mcp":
            return f"mcp.{entry.get('server_label')}"
        if kind == "tool_search" or entry.keys().isdisjoint(_KEYS_OF_A_FUNCTION):
            return kind
        return None

    def is_own(self, entry: JsonObject) -> bool:
        return self.is_nest(entry) or super().is_own(entry)

    def is_nest(self, entry: Any) -> bool:
        return wire.as_object(entry).get("type") in (_NAMESPACE, _ADDITIONAL)

    def write(self, tools: Iterable[Tool]) -> list[JsonObject]:
        return _nested((tool, self.write_entry(tool)) for tool in tools)

    def write_entry(self, tool: Tool) -> JsonObject:
        if tool.is_hosted:
            return super().write_entry(tool)
        if tool.namespace:
            tool = replace(tool, name=tool.own_name)
        if tool.is_free_text:
            return {"type": "custom", **custom_fields(tool), **only(tool.extras, ["defer_loading"])}
        return write_function(tool, self)

    def body_with_tools(self, body: JsonObject, tools: Catalogue) -> JsonObject | None:
        if not _has_tools_in_input(body, tools):
            return None
        return _with_tools_put_back(body, self.write(tools.on_wire))

    def read_entry(self, entry: Any, reader: Reader) -> list[Tool]:
        if not self.is_nest(entry):
            return super().read_entry(entry, reader)
        tools = []
        for member in _members_of(entry):
            fields = wire.as_object(member)
            # One in the API's own shape stays as written.
            if "type" in fields and fields.keys().isdisjoint(_NOT_IN_RESPONSES):
                tools += qualified(self.read_entry(member, reader))
            else:
                tools += reader.read_any_shape(member)
        return [_placed_in(entry, tool) for tool in tools]

    def names_in(self, entries: Any) -> list[str]:
        """Returns the names in a list of tools: `namespace.name` for a function in a namespace."""
        names = []
        for entry in wire.as_objects(entries):
            name = wire.as_text(entry.get("name"))
            if entry.get("type") == _NAMESPACE:
                for inner in self.names_in(entry.get("tools")):
                    names.append(f"{name}.{inner}")
            elif name:
                names.append(name)
        return names


SHAPE = _ResponsesShape(
    api="responses",
    schema_keys=("parameters",),
    has_type=True,
    defaults={"parameters": ANY_OBJECT, "strict": False},  # it is strict unless told otherwise
    own_keys=("defer_loading", "output_schema", "allowed_callers"),
)


def _members_of(nest: JsonObject) -> list[Any]:
    """Returns the entries that it holds. Raises ShapeError if it is not well made."""
    name = nest.get("name", nest["type"])
    if nest["type"] == _NAMESPACE:
        if not wire.as_text(nest.get("name")):
            raise ShapeError("a namespace has no name", "Give it a `name`, as text.")
        if not isinstance(nest.get("description"), str | None):
            raise ShapeError(f"`description` of the namespace {name} is not text", "Make it text.")
    members = nest.get("tools")
    if not isinstance(members, list) or not members:
        raise ShapeError(f"`{name}` holds no tools", "List them under its key `tools`.")
    return members


def _placed_in(nest: JsonObject, tool: Tool) -> Tool:
    """Returns the tool with a note of where it stands. Raises ShapeError if it can't be there."""
    if nest["type"] == _ADDITIONAL:
        return replace(tool, extras=tool.extras | {IN_INPUT: wire.as_count(nest.get("item"))})
    if tool.is_hosted or tool.namespace:
        problem = f"the namespace {nest['name']} holds {tool.namespace or tool.name}"
        raise ShapeError(problem, "Move it out: a namespace takes functions and `custom` tools.")
    keys = without(nest, ("type", "tools"))
    description = keys.pop("description", None)
    if description is not None:  # last, as `described` puts it
        keys["description"] = description
    return replace(tool, extras=tool.extras | {IN_NAMESPACE: keys})


def _nested(written: Iterable[tuple[Tool, JsonObject]]) -> list[JsonObject]:
    """Returns the tools' entries, each in its place. A namespace stands where its first tool is."""
    entries: list[JsonObject] = []
    lists: dict[tuple[int | None, str], list[JsonObject]] = {(None, ""): entries}
    for tool, entry in written:
        item = tool.extras.get(IN_INPUT)
        if (item, "") not in lists:
            lists[item, ""] = []
            entries.append({"type": _ADDITIONAL, "item": item, "tools": lists[item, ""]})
        place = (item, tool.namespace)
        if place not in lists:
            lists[place] = []
            namespace = {"type": _NAMESPACE, **tool.extras[IN_NAMESPACE], "tools": lists[place]}
            lists[item, ""].append(namespace)
        lists[place].append(entry)
    return entries


def _is_additional(entry: Any) -> bool:
    return wire.as_object(entry).get("type") == _ADDITIONAL


def with_tools_taken_out(sent: Sent) -> Sent:
    """Returns an application's request with the tools of its input in its list of tools."""
    if not isinstance(sent.fields.get("input"), list):
        return sent
    items = []
    entries: list[JsonObject] = []
    for item in sent.fields["input"]:
        if _is_additional(item) and item.get("tools"):
            item = dict(item)
            entries.append({"type": _ADDITIONAL, "item": len(entries), "tools": item.pop("tools")})
        items.append(item)
    return replace(sent, tools=sent.tools + entries, fields=sent.fields | {"input": items})


def _with_tools_put_back(body: JsonObject, entries: list[JsonObject]) -> JsonObject:
    """Returns the whole body. Tools for which the input has no item get one at its start."""
    waiting = {}  # the tools of each item, by its number
    others = []
    for entry in entries:
        if _is_additional(entry):
            waiting[entry["item"]] = entry["tools"]
        else:
            others.append(entry)
    items = []
    number = 0
    for item in body["input"]:
        if not _is_additional(item) or "tools" in item:
            items.append(item)
            continue
        if number in waiting:
            items.append(item | {"tools": waiting.pop(number)})
        number += 1
    for tools in reversed(waiting.values()):
        items.insert(0, {"type": _ADDITIONAL, "role": "developer", "tools": tools})
    body = body | {"input": items}
    if others:
        body["tools"] = others
    return body


def _has_tools_in_input(body: JsonObject, tools: Catalogue) -> bool:
    """Whether a tool belongs in the input, or the input has an item that waits for tools."""
    if any(IN_INPUT in tool.extras for tool in tools):
        return True
    items = wire.as_objects(body.get("input"))
    return any(_is_additional(item) and "tools" not in item for item in items)
