"""Finds what keeps every valid value from matching a matcher. In doubt, it finds nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from misroute.core.jsontext import JsonObject, Unquoted, is_same_scalar, readable
from misroute.core.matchers import Matcher
from misroute.core.schemas import follow, is_nullable, property_of, types_met_by, types_of
from misroute.judging.loose_text import is_same_text

_TYPE_NAMES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping",
    "null": "null",
}
# The types of the values that a kind of matcher can match.
_TYPES_BY_KIND = {
    "object": {"object"},
    "$exact": {"object"},
    "list": {"array"},
    "$unordered": {"array"},
    "$text": {"string"},
    "$regex": {"string"},
}


@dataclass(frozen=True)
class Obstacle:
    """A matcher that asks for something other than the schema allows in its place."""

    matcher: Matcher
    allowed: tuple[str, ...]  # in words
    path: tuple[str, ...] = ()


def find_obstacle(matcher: Matcher, schema: Any) -> Obstacle | None:
    """Returns the part of a matcher that a type, an `enum` or a `const` rules out, if any."""
    return _Search(schema).obstacle(matcher, schema)


class _Search:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._found: dict[tuple[int, int], Obstacle | None] = {}

    def obstacle(self, matcher: Matcher, schema: Any) -> Obstacle | None:
        if not isinstance(schema, dict):
            return None
        pair = (id(matcher), id(schema))
        if pair not in self._found:
            self._found[pair] = None  # for a schema that refers to itself
            self._found[pair] = next(filter(None, self._obstacles(matcher, schema)), None)
        return self._found[pair]

    def _obstacles(self, matcher: Matcher, schema: JsonObject) -> Iterator[Obstacle | None]:
        """Yields the result of each check that a value would have to pass."""
        kind, operand = matcher.kind, matcher.operand
        if kind == "all":
            for part in operand:
                yield self.obstacle(part, schema)
            return
        if kind == "$one_of":
            yield _in_all(self.obstacle(choice, schema) for choice in operand)
            return
        wanted = _wanted_types(matcher)
        if not wanted or ("null" in wanted and is_nullable(schema)):
            return
        if "$ref" in schema:  # older drafts ignore what stands beside it
            yield self.obstacle(matcher, follow(schema["$ref"], self._root))
            return
        yield _other_type(matcher, wanted, schema)
        yield _unlisted(matcher, wanted, schema)
        yield from self._within(matcher, schema)
        for part in _listed_under("allOf", schema):
            yield self.obstacle(matcher, part)
        for keyword in ("anyOf", "oneOf"):
            yield _in_all(self.obstacle(matcher, each) for each in _listed_under(keyword, schema))

    def _within(self, matcher: Matcher, schema: JsonObject) -> Iterator[Obstacle | None]:
        """Yields the results for the members of an object, or the elements of a list."""
        kind, operand = matcher.kind, matcher.operand
        if kind in ("object", "$exact"):
            for key, member in operand.items():
                if found := self.obstacle(member, property_of(schema, key)):
                    yield replace(found, path=(key, *found.path))
            return
        elements: tuple[Matcher, ...] = ()
        if kind in ("list", "$unordered"):
            elements = operand
        elif kind == "$contains" and set(types_of(schema)) - {"null"} == {"array"}:
            elements = (operand,)
        if "prefixItems" not in schema:
            for index, element in enumerate(elements):
                if found := self.obstacle(element, schema.get("items")):
                    yield replace(found, path=(str(index), *found.path))


def _in_all(results: Iterable[Obstacle | None]) -> Obstacle | None:
    """Returns the innermost obstacle of several choices, unless one choice has none."""
    obstacles = []
    for result in results:
        if result is None:
            return None
        obstacles.append(result)
    if not obstacles:
        return None
    innermost = max(obstacles, key=lambda obstacle: len(obstacle.path))
    allowed: list[str] = []
    for obstacle in obstacles:
        if obstacle.path == innermost.path:
            allowed += obstacle.allowed
    return replace(innermost, allowed=tuple(dict.fromkeys(allowed)))


def _wanted_types(matcher: Matcher) -> set[str]:
    """Returns the types under which a value can match. It is empty if any type will do."""
    kind, operand = matcher.kind, matcher.operand
    if kind == "scalar" and isinstance(operand, Unquoted):
        return {"string", *types_met_by(operand.value)}
    if kind == "scalar":
        return types_met_by(operand)
    if kind == "$between" and isinstance(operand[0], date):
        return {"string"}
    if kind == "$between":
        return {"integer", "number"}
    if kind == "$contains" and operand.kind in ("scalar", "$one_of"):
        return {"array", "string"}
    if kind == "$contains":
        return {"array"}
    return _TYPES_BY_KIND.get(kind, set())


def _other_type(matcher: Matcher, wanted: set[str], schema: JsonObject) -> Obstacle | None:
    types = types_of(schema)
    if not types or not wanted.isdisjoint(types) or not _TYPE_NAMES.keys() >= set(types):
        return None
    return Obstacle(matcher, tuple(_TYPE_NAMES[name] for name in types))


def _unlisted(matcher: Matcher, wanted: set[str], schema: JsonObject) -> Obstacle | None:
    values = _listed_under("enum", schema)
    if "const" in schema:
        values = [schema["const"]]
    if not values or any(_may_match(matcher, wanted, value) for value in values):
        return None
    return Obstacle(matcher, tuple(map(readable, values)))


def _may_match(matcher: Matcher, wanted: set[str], value: Any) -> bool:
    if wanted.isdisjoint(types_met_by(value)):
        return False
    if matcher.kind == "scalar":
        return is_same_scalar(matcher.operand, value)
    if matcher.kind == "$text":
        return is_same_text(matcher.operand, value)
    return True


def _listed_under(keyword: str, schema: JsonObject) -> list[Any]:
    listed = schema.get(keyword)
    if not isinstance(listed, list):
        return []
    return listed
