"""Functions in namespaces. Each is a tool, and bears a copy of its namespace's own keys."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from misroute.core.jsontext import JsonObject
from misroute.core.tool import IN_NAMESPACE, Tool


def qualified(tools: Sequence[Tool]) -> list[Tool]:
    """Returns the tools, with `namespace.name` as the name of each whose own is not unique."""
    uses = Counter(tool.own_name for tool in tools)
    named = []
    for tool in tools:
        if tool.namespace and uses[tool.own_name] > 1:
            tool = replace(tool, name=tool.full_name)
        named.append(tool)
    return named


def descriptions_of(definitions: Iterable[JsonObject]) -> dict[str, str | None]:
    """Returns the description of each namespace, by its name."""
    descriptions: dict[str, str | None] = {}
    for definition in definitions:
        if namespace := definition.get(IN_NAMESPACE):
            descriptions.setdefault(namespace.get("name"), namespace.get("description"))
    return descriptions


def described(definition: JsonObject, descriptions: Mapping[Any, str | None]) -> JsonObject:
    """Returns a tool's definition with its namespace's description from these, if they have it."""
    namespace = dict(definition.get(IN_NAMESPACE) or {})
    if namespace.get("name") not in descriptions:
        return definition
    namespace.pop("description", None)
    if descriptions[namespace["name"]] is not None:
        namespace["description"] = descriptions[namespace["name"]]
    return definition | {IN_NAMESPACE: namespace}
