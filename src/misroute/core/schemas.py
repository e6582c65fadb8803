"""Finds a way through a JSON Schema. A malformed part of it is passed over."""

from collections import deque
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import unquote

from misroute.core.jsontext import JsonObject
from misroute.core.tool import Tool

_SAME_VALUE = ("anyOf", "oneOf", "allOf", "then", "else")


class SchemaView:
    """What a schema says about one value, looking through `$ref`, `anyOf`, `oneOf` and `allOf`."""

    def __init__(self, root: Any, schemas: Iterable[Any]) -> None:
        self._root = root
        self._schemas = schemas

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(tool: Tool) -> "SchemaView":
        schema = {"properties": {}} if tool.parameters is None else tool.parameters
        return SchemaView(schema, [schema])

    def member(self, key: str) -> "SchemaView":
        schemas = [
            properties_of(branch).get(key, branch.get("additionalProperties"))
            for branch in self._branches
        ]
        return SchemaView(self._root, schemas)

    def element(self) -> "SchemaView":
        schemas = [schema for branch in self._branches for schema in elements_of(branch)]
        return SchemaView(self._root, schemas)

    @cached_property
    def says_string(self) -> bool:
        return any(
            "string" in types_of(branch)
            or any(isinstance(v, str) for v in [*enum_of(branch), branch.get("const")])
            for branch in self._branches
        )

    @cached_property
    def rules_out_text(self) -> bool:
        return any("type" in branch for branch in self._branches) and not self.says_string

    @cached_property
    def keys(self) -> list[str] | None:
        """The keys of an object, or None where the schema invites others or lists none."""
        invites_others = any(
            branch.get("additionalProperties", False) is not False or "patternProperties" in branch
            for branch in self._branches
        )
        listed = [properties_of(branch) for branch in self._branches if "properties" in branch]
        if invites_others or not listed:
            return None
        return [key for properties in listed for key in properties]

    @cached_property
    def _branches(self) -> list[JsonObject]:
        return branches(self._schemas, self._root)


def follow(reference: Any, root: JsonObject) -> Any:
    """What a JSON pointer within the schema leads to, or None."""
    if not is_pointer(reference):
        return None
    target: Any = root
    for part in unquote(reference).split("/")[1:]:
        if isinstance(target, list):
            target = {str(index): entry for index, entry in enumerate(target)}
        key = part.replace("~1", "/").replace("~0", "~")
        target = target.get(key) if isinstance(target, dict) else None
    return target


def is_pointer(reference: Any) -> bool:
    return isinstance(reference, str) and (reference == "#" or reference.startswith("#/"))


def is_object(schema: JsonObject) -> bool:
    return "object" in types_of(schema) or "properties" in schema


def types_of(schema: JsonObject) -> list[str]:
    return [name for name in _listed(schema.get("type")) if isinstance(name, str)]


def properties_of(schema: JsonObject) -> JsonObject:
    properties = schema.get("properties")
    return properties if isinstance(properties, dict) else {}


def required_of(schema: JsonObject) -> list[str]:
    names = schema.get("required")
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def enum_of(schema: JsonObject) -> list[Any]:
    values = schema.get("enum")
    return values if isinstance(values, list) else []


def branches(schemas: Iterable[Any], root: JsonObject) -> list[JsonObject]:
    """These schemas, and then all that they refer to or branch into. Each comes once."""
    found: dict[int, JsonObject] = {}
    waiting = deque(schemas)
    while waiting:
        schema = waiting.popleft()
        if isinstance(schema, dict) and id(schema) not in found:
            found[id(schema)] = schema
            waiting += beside(schema, root)
    return list(found.values())


def beside(schema: JsonObject, root: JsonObject) -> list[Any]:
    """The schemas that one directly names for the same value."""
    named = [branch for keyword in _SAME_VALUE for branch in _listed(schema.get(keyword))]
    return [follow(schema.get("$ref"), root), *named]


def elements_of(schema: JsonObject) -> list[Any]:
    return [*_listed(schema.get("items")), *_listed(schema.get("prefixItems"))]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
