"""Finds a way through a JSON Schema. A malformed part of it is passed over."""

from collections import deque
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import unquote

from misroute.core.jsontext import JsonObject, composed, map_values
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
        schema = tool.parameters
        if schema is None and not tool.is_hosted:  # only the provider knows what those take
            schema = {"properties": {}}
        return SchemaView(schema, [schema])

    def member(self, key: str) -> "SchemaView":
        """Returns the view of one key's value in an object."""
        schemas = []
        for branch in self._branches:
            schemas.append(property_of(branch, key))
        return SchemaView(self._root, schemas)

    def element(self) -> "SchemaView":
        """Returns the view of a list's elements."""
        schemas = []
        for branch in self._branches:
            schemas += elements_of(branch)
        return SchemaView(self._root, schemas)

    def lists(self, value: Any) -> bool:
        """Whether an `enum` or a `const` names this value."""
        return any(value in enum_of(each) or value == each.get("const") for each in self._branches)

    @cached_property
    def says_string(self) -> bool:
        """Whether a type, an `enum` or a `const` says that the value may be text."""
        for branch in self._branches:
            if "string" in types_of(branch) or isinstance(branch.get("const"), str):
                return True
            if any(isinstance(value, str) for value in enum_of(branch)):
                return True
        return False

    @cached_property
    def types(self) -> set[str]:
        """The names of the types that the schema gives the value."""
        names = set()
        for branch in self._branches:
            names.update(types_of(branch))
        return names

    @cached_property
    def keys(self) -> list[str] | None:
        """The keys of an object, or None where the schema invites others or lists none."""
        keys: list[str] = []
        lists_keys = False
        for branch in self._branches:
            takes_more = branch.get("additionalProperties", False) is not False
            if takes_more or "patternProperties" in branch:
                return None
            if "properties" in branch:
                lists_keys = True
                keys.extend(properties_of(branch))
        if not lists_keys:
            return None
        return keys

    @cached_property
    def _branches(self) -> list[JsonObject]:
        return branches(self._schemas, self._root)


def follow(reference: Any, root: JsonObject) -> Any:
    """Returns what a JSON pointer within the schema leads to, or None."""
    if not is_pointer(reference):
        return None
    target: Any = root
    for part in unquote(reference).split("/")[1:]:
        if isinstance(target, list):
            target = {str(index): entry for index, entry in enumerate(target)}
        if not isinstance(target, dict):
            return None
        target = target.get(part.replace("~1", "/").replace("~0", "~"))
    return target


def is_pointer(reference: Any) -> bool:
    return isinstance(reference, str) and (reference == "#" or reference.startswith("#/"))


def is_object(schema: JsonObject) -> bool:
    return "object" in types_of(schema) or "properties" in schema


def types_of(schema: JsonObject) -> list[str]:
    return [name for name in _listed(schema.get("type")) if isinstance(name, str)]


def properties_of(schema: JsonObject) -> JsonObject:
    properties = schema.get("properties")
    if not isinstance(properties, dict):
        return {}
    return properties


def property_of(schema: JsonObject, key: str) -> Any:
    """Returns the schema of one key's value in an object, or None if that is not known."""
    unlisted = None
    if "patternProperties" not in schema:
        unlisted = schema.get("additionalProperties")
    return look_up(properties_of(schema), key, unlisted)


def look_up(mapping: JsonObject, key: str, default: Any) -> Any:
    """Returns the value of a key, whether that is composed or decomposed."""
    if key in mapping:
        return mapping[key]
    wanted = composed(key)
    for other, value in mapping.items():
        if composed(other) == wanted:
            return value
    return default


def is_nullable(schema: JsonObject) -> bool:
    """Whether OpenAPI's `nullable: true` allows null, there or in a choice of its `oneOf`."""
    for each in (schema, *_listed(schema.get("oneOf"))):
        if isinstance(each, dict) and each.get("nullable") is True:
            return True
    return False


def types_met_by(value: Any) -> set[str]:
    """Returns the names of the types that allow a value."""
    if value is None:
        return {"null"}
    if isinstance(value, bool):
        return {"boolean"}
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return {"integer", "number"}
    if isinstance(value, float):
        return {"number"}
    if isinstance(value, list):
        return {"array"}
    if isinstance(value, dict):
        return {"object"}
    return {"string"}


def required_of(schema: JsonObject) -> list[str]:
    names = schema.get("required")
    if not isinstance(names, list):
        return []
    return [name for name in names if isinstance(name, str)]


def with_required_sorted(value: Any) -> Any:
    """Returns a copy of some JSON in which each `required` lists its names in order."""
    if isinstance(value, list):
        return [with_required_sorted(item) for item in value]
    if not isinstance(value, dict):
        return value
    copy = map_values(value, with_required_sorted)
    if isinstance(copy.get("required"), list):
        copy["required"].sort(key=str)
    return copy


def enum_of(schema: JsonObject) -> list[Any]:
    values = schema.get("enum")
    if not isinstance(values, list):
        return []
    return values


def required_enums(tool: Tool) -> dict[str, list[Any]]:
    """Returns the values of each required argument that can have only those, null included."""
    root = tool.parameters or {}
    enums = {}
    for name in required_of(root):
        values = []
        is_closed = True
        for branch in branches([properties_of(root).get(name)], root):
            if enum_of(branch):
                values += enum_of(branch)
            elif "const" in branch:
                values.append(branch["const"])
            elif types_of(branch) == ["null"]:
                values.append(None)
            elif types_of(branch):
                is_closed = False
        if values and is_closed:
            enums[name] = values
    return enums


def branches(schemas: Iterable[Any], root: JsonObject) -> list[JsonObject]:
    """Returns these schemas, and then all that they refer to or branch into. Each comes once."""
    found: dict[int, JsonObject] = {}
    waiting = deque(schemas)
    while waiting:
        schema = waiting.popleft()
        if isinstance(schema, dict) and id(schema) not in found:
            found[id(schema)] = schema
            waiting += beside(schema, root)
    return list(found.values())


def beside(schema: JsonObject, root: JsonObject) -> list[Any]:
    """Returns the schemas that one directly names for the same value."""
    named = [follow(schema.get("$ref"), root)]
    for keyword in _SAME_VALUE:
        named += _listed(schema.get(keyword))
    return named


def elements_of(schema: JsonObject) -> list[Any]:
    return [*_listed(schema.get("items")), *_listed(schema.get("prefixItems"))]


def _listed(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value]
