"""The Responses API's entries that hold other tools: `namespace` and `additional_tools`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from misroute.apis import wire
from misroute.apis.additional_tools import ADDITIONAL
from misroute.core.jsontext import JsonObject, without
from misroute.core.tool import IN_INPUT, IN_NAMESPACE, ShapeError, Tool

NAMESPACE = "namespace"


def is_nest(entry: Any) -> bool:
    return wire.as_object(entry).get("type") in (NAMESPACE, ADDITIONAL)


def members_of(nest: JsonObject) -> list[Any]:
    """Returns the entries that it holds. Raises ShapeError if it is not well made."""
    name = nest.get("name", nest["type"])
    if nest["type"] == NAMESPACE:
        if not wire.as_text(nest.get("name")):
            raise ShapeError("a namespace has no name", "Give it a `name`, as text.")
        if not isinstance(nest.get("description"), str | None):
            raise ShapeError(f"`description` of the namespace {name} is not text", "Make it text.")
    members = nest.get("tools")
    if not isinstance(members, list) or not members:
        raise ShapeError(f"`{name}` holds no tools", "List them under its key `tools`.")
    return members


def placed_in(nest: JsonObject, tool: Tool) -> Tool:
    """Returns the tool with a note of where it stands. Raises ShapeError if it can't be there."""
    if nest["type"] == ADDITIONAL:
        return replace(tool, extras=tool.extras | {IN_INPUT: wire.as_count(nest.get("item"))})
    if tool.is_hosted or tool.namespace:
        problem = f"the namespace {nest['name']} holds {tool.namespace or tool.name}"
        raise ShapeError(problem, "Move it out: a namespace takes functions and `custom` tools.")
    keys = without(nest, ("type", "tools"))
    description = keys.pop("description", None)
    if description is not None:  # last, as core/namespaces.py puts it
        keys["description"] = description
    return replace(tool, extras=tool.extras | {IN_NAMESPACE: keys})


def nested(written: Iterable[tuple[Tool, JsonObject]]) -> list[JsonObject]:
    """Returns the tools' entries, each in its place. A namespace stands where its first tool is."""
    entries: list[JsonObject] = []
    lists: dict[tuple[int | None, str], list[JsonObject]] = {(None, ""): entries}
    for tool, entry in written:
        item = tool.extras.get(IN_INPUT)
        if (item, "") not in lists:
            lists[item, ""] = []
            entries.append({"type": ADDITIONAL, "item": item, "tools": lists[item, ""]})
        place = (item, tool.namespace)
        if place not in lists:
            lists[place] = []
            namespace = {"type": NAMESPACE, **tool.extras[IN_NAMESPACE], "tools": lists[place]}
            lists[item, ""].append(namespace)
        lists[place].append(entry)
    return entries
