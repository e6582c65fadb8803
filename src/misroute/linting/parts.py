"""A tool's schema taken apart. Each part is visited once, and a malformed one is passed over."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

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
        return f"`{self.path}`" if self.path else "the top level"

    @cached_property
    def description(self) -> str:
        texts = (schema.get("description") for schema in self.schemas)
        return next((text.strip() for text in texts if isinstance(text, str)), "")

    @cached_property
    def types(self) -> set[str]:
        return {name for schema in self.schemas for name in types_of(schema)} - {"null"}

    def has(self, *keywords: str) -> bool:
        return any(s.get(keyword) is not None for s in self.schemas for keyword in keywords)


@lru_cache(maxsize=8192)
def values_of(tool: Tool) -> list[Value]:
    """Breadth first, so a definition that is used twice is described at its shallowest use."""
    root = tool.parameters or {}
    values = []
    expanded: set[int] = set()
    waiting: deque[tuple[str, str | None, Any, int, bool]] = deque([("", None, root, 0, True)])
    while waiting:
        path, name, own, level, needed = waiting.popleft()
        if not isinstance(own, dict):
            continue
        schemas = branches([own], root)
        fresh = [schema for schema in schemas if id(schema) not in expanded]
        expanded.update(map(id, fresh))
        values.append(Value(path, name, schemas, level, needed))
        for schema in fresh:
            prefix = f"{path}." if path else ""
            required = set(required_of(own)) if needed and schema is own else set()
            for key, member in properties_of(schema).items():
                waiting.append((prefix + key, key, member, level + 1, key in required))
            waiting.append(
                (f"{prefix}*", None, schema.get("additionalProperties"), level + 1, False)
            )
            for element in elements_of(schema):
                waiting.append((f"{path}[]", None, element, level, False))
    return values


def parameters_of(tool: Tool) -> list[Value]:
    return [value for value in values_of(tool) if value.name is not None]


def schemas_of(tool: Tool) -> Iterator[tuple[Value, JsonObject]]:
    """Each schema once, with the first value that it describes."""
    seen: set[int] = set()
    for value in values_of(tool):
        for schema in value.schemas:
            if id(schema) not in seen:
                seen.add(id(schema))
                yield value, schema


@lru_cache(maxsize=8192)
def prose_of(tool: Tool) -> str:
    """The descriptions of a tool and of its parameters."""
    return "\n".join([tool.description or "", *(value.description for value in values_of(tool))])


def children(schema: JsonObject, root: JsonObject) -> Iterator[tuple[JsonObject, bool]]:
    """The schemas directly inside one, and whether each is that of an object's member."""
    members = [*properties_of(schema).values(), schema.get("additionalProperties")]
    for found, is_member in (
        (members, True),
        ([*elements_of(schema), *beside(schema, root)], False),
    ):
        yield from ((child, is_member) for child in found if isinstance(child, dict))
