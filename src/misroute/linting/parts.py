"""A tool's schema taken apart. Each part is visited once, and a malformed one is passed over."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from misroute.core.jsontext import JsonObject
from misroute.core.schemas import (
    beside,
    branches,
    elements_of,
    properties_of,
    required_of,
    types_of,
)
from misroute.core.tool import Tool


@dataclass(frozen=True)
class Value:
    """A place in the arguments, with every schema that describes the value there."""

    path: str  # as `filters.dates[].start`; empty for the arguments themselves
    name: str | None  # of a parameter; None for the arguments and for an array's elements
    schemas: list[JsonObject]  # its own first, then those that it refers to or branches into
    level: int  # objects around it
    needed: bool  # every call has it

    @property
    def label(self) -> str:
        if not self.path:
            return "the top level"
        return f"`{self.path}`"

    @cached_property
    def description(self) -> str:
        for schema in self.schemas:
            text = schema.get("description")
            if isinstance(text, str):
                return text.strip()
        return ""

    @cached_property
    def types(self) -> set[str]:
        """The JSON types that the value may have, other than null."""
        types: set[str] = set()
        for schema in self.schemas:
            types.update(types_of(schema))
        return types - {"null"}

    @property
    def properties(self) -> list[str]:
        """The names of its members, each once."""
        members: JsonObject = {}
        for schema in self.schemas:
            members.update(properties_of(schema))
        return list(members)

    def member_path(self, key: str) -> str:
        if not self.path:
            return key
        return f"{self.path}.{key}"

    def has(self, *keywords: str) -> bool:
        """Whether one of its schemas has one of the keywords."""
        for schema in self.schemas:
            for keyword in keywords:
                if schema.get(keyword) is not None:
                    return True
        return False


class _Unvisited(NamedTuple):
    """A value whose schema has yet to be read."""

    path: str
    schema: Any
    level: int
    name: str | None = None
    needed: bool = False


@lru_cache(maxsize=8192)
def values_of(tool: Tool) -> list[Value]:
    """Returns every place in a tool's arguments, level by level.

    The members of a definition that is used twice are listed only at its shallowest use.
    """
    root = tool.parameters or {}
    values = []
    expanded: set[int] = set()
    waiting = deque([_Unvisited("", root, level=0, needed=True)])
    while waiting:
        place = waiting.popleft()
        if not isinstance(place.schema, dict):
            continue
        schemas = branches([place.schema], root)
        value = Value(place.path, place.name, schemas, place.level, place.needed)
        values.append(value)
        for schema in schemas:
            if id(schema) in expanded:
                continue
            expanded.add(id(schema))
            required: set[str] = set()
            if value.needed and schema is place.schema:
                required.update(required_of(schema))
            waiting.extend(_inside(value, schema, required))
    return values


def _inside(value: Value, schema: JsonObject, required: set[str]) -> Iterator[_Unvisited]:
    """Yields the members and the elements that one of a value's schemas gives it."""
    for key, member in properties_of(schema).items():
        yield _Unvisited(value.member_path(key), member, value.level + 1, key, key in required)
    yield _Unvisited(value.member_path("*"), schema.get("additionalProperties"), value.level + 1)
    for element in elements_of(schema):
        yield _Unvisited(f"{value.path}[]", element, value.level)


def parameters_of(tool: Tool) -> list[Value]:
    return [value for value in values_of(tool) if value.name is not None]


def schemas_of(tool: Tool) -> Iterator[tuple[Value, JsonObject]]:
    """Yields each schema once, with the first value that it describes."""
    seen: set[int] = set()
    for value in values_of(tool):
        for schema in value.schemas:
            if id(schema) not in seen:
                seen.add(id(schema))
                yield value, schema


@lru_cache(maxsize=8192)
def prose_of(tool: Tool) -> str:
    """Returns the descriptions of a tool and of its parameters, one below the other."""
    descriptions = [tool.description or ""]
    for value in values_of(tool):
        descriptions.append(value.description)
    return "\n".join(descriptions)


def children(schema: JsonObject, root: JsonObject) -> Iterator[tuple[JsonObject, int]]:
    """Yields the schemas directly inside one, each with the levels of objects that it adds."""
    for member in [*properties_of(schema).values(), schema.get("additionalProperties")]:
        if isinstance(member, dict):
            yield member, 1
    for other in [*elements_of(schema), *beside(schema, root)]:
        if isinstance(other, dict):
            yield other, 0
