"""Tools that a Responses request holds in `additional_tools` items of its input, as Codex's do.

In the list of tools, each such item is an entry `{"type": ..., "item": NUMBER, "tools": [...]}`.
The input keeps the item without its tools, which go back there when the request is sent.
"""

from dataclasses import replace
from typing import Any

from misroute.apis import wire
from misroute.apis.serving import Sent
from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import JsonObject
from misroute.core.tool import IN_INPUT

ADDITIONAL = "additional_tools"


def is_additional(entry: Any) -> bool:
    return wire.as_object(entry).get("type") == ADDITIONAL


def with_tools_taken_out(sent: Sent) -> Sent:
    """Returns an application's request with the tools of its input in its list of tools."""
    if not isinstance(sent.fields.get("input"), list):
        return sent
    items = []
    entries: list[JsonObject] = []
    for item in sent.fields["input"]:
        if is_additional(item) and item.get("tools"):
            item = dict(item)
            entries.append({"type": ADDITIONAL, "item": len(entries), "tools": item.pop("tools")})
        items.append(item)
    return replace(sent, tools=sent.tools + entries, fields=sent.fields | {"input": items})


def with_tools_put_back(body: JsonObject, entries: list[JsonObject]) -> JsonObject:
    """Returns the whole body. Tools for which the input has no item get one at its start."""
    waiting = {}  # the tools of each item, by its number
    others = []
    for entry in entries:
        if is_additional(entry):
            waiting[entry["item"]] = entry["tools"]
        else:
            others.append(entry)
    items = []
    number = 0
    for item in body["input"]:
        if not is_additional(item) or "tools" in item:
            items.append(item)
            continue
        if number in waiting:
            items.append(item | {"tools": waiting.pop(number)})
        number += 1
    for tools in reversed(waiting.values()):
        items.insert(0, {"type": ADDITIONAL, "role": "developer", "tools": tools})
    body = body | {"input": items}
    if others:
        body["tools"] = others
    return body


def has_tools_in_input(body: JsonObject, tools: Catalogue) -> bool:
    """Whether a tool belongs in the input, or the input has an item that waits for tools."""
    if any(IN_INPUT in tool.extras for tool in tools):
        return True
    items = wire.as_objects(body.get("input"))
    return any(is_additional(item) and "tools" not in item for item in items)
