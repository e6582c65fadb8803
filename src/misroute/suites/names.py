"""Finds the tools, arguments and values that a case names and its suite lacks.

In doubt, it finds nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from misroute.core.answers import NO_TOOL
from misroute.core.catalogue import Catalogue, known_names
from misroute.core.errors import Location, suggest
from misroute.core.jsontext import JsonObject, composed, readable
from misroute.core.matchers import Matcher
from misroute.core.schemas import (
    SchemaView,
    follow,
    is_nullable,
    property_of,
    types_met_by,
    types_of,
)
from misroute.core.steps import CallPattern, Step
from misroute.core.text import shorten
from misroute.core.tool import Tool
from misroute.files.mistakes import describe_odd_space
from misroute.judging.allowing import READ_ONLY, fits, is_glob
from misroute.judging.matchers import All, List, OneOf, is_plain_text
from misroute.suites.hosts import is_of_host

_TYPE_NAMES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping",
    "null": "null",
}


def unknown_name(steps: Sequence[Step], catalogues: Sequence[Catalogue]) -> str | None:
    """Returns a message about the first tool, argument or value that none of the catalogues has.

    A variant passes its own catalogue and its base's, as what it removes is no typo.
    """
    for step in steps:
        for pattern in step.patterns:
            if is_of_host(pattern.tool):
                continue
            if problem := _problem(pattern, _tools_of(pattern, step, catalogues), catalogues):
                return problem
        if step.reply and _find_obstacle(step.reply, {"type": "string"}):
            return f"a reply is text, so it never matches {step.reply}. Use $regex or $contains."
    return None


def _never_matches(args: Matcher, tools: list[Tool], at: Location) -> str | None:
    """Returns a message if no valid call of any of the tools can have these arguments.

    In `expect`, such a slip would fail the right answer. In `forbid`, it would pass the wrong one.
    """
    obstacles = []
    for tool in tools:
        obstacle = _find_obstacle(args, tool.parameters)
        if obstacle is None:
            return None
        obstacles.append(obstacle)
    first = obstacles[0]
    wanted = str(first.matcher)
    if is_plain_text(first.matcher):
        wanted = f"the text {wanted}"
    place = ".".join(first.path) or "args"
    allowed = shorten(" or ".join(first.allowed), 300)
    problem = f"`{place}` of {tools[0].name} is never {wanted} (line {at.line})"
    return f"{problem}. Write what its schema allows: {allowed}."


def names_only(step: Step, catalogues: Sequence[Catalogue]) -> bool:
    """Whether the catalogues have a tool for each of the step's names and globs."""
    known = known_names(catalogues)
    return all(each.tool in known or _tools_of(each, step, catalogues) for each in step.patterns)


def _tools_of(pattern: CallPattern, step: Step, catalogues: Sequence[Catalogue]) -> list[Tool]:
    tools = []
    for catalogue in catalogues:
        if pattern.tool in catalogue:
            tools.append(catalogue.by_name[pattern.tool])
        elif is_glob(pattern.tool) and any(pattern is entry for entry in step.allow):
            fitting = (tool for tool in catalogue if fits(pattern.tool, tool))
            tools += islice(fitting, None if pattern.args else 1)  # one will do, without `args`
    return tools


def _problem(
    pattern: CallPattern, tools: list[Tool], catalogues: Sequence[Catalogue]
) -> str | None:
    if not tools:
        return _no_tool(pattern, catalogues)
    if pattern.args is None:
        return None
    if all(tool.is_run_by_provider for tool in tools):
        problem = f"the provider runs {pattern.tool} itself, so it has no `args` to check"
        return f"{problem} (line {pattern.at.line}). Name the tool alone."
    unknown = []
    for tool in tools:
        found = next(_unknown_keys(pattern.args, SchemaView.of(tool), ""), None)
        if found is None:
            return _never_matches(pattern.args, tools, pattern.at)
        unknown.append(found)
    path, hint = unknown[0]
    return f"{pattern.tool} has no argument `{path}` (line {pattern.at.line}). {hint}"


def _no_tool(pattern: CallPattern, catalogues: Sequence[Catalogue]) -> str:
    named = f"`{pattern.tool}` (line {pattern.at.line})"
    for catalogue in catalogues:
        if to_offer := catalogue.notes.hidden.get(pattern.tool):
            problem = f"hosts hide the tool {named} from the model"
            remedy = f"Take it out of the case or, to offer it anyway, {to_offer}."
            return f"{problem}, as its `_meta.ui.visibility` lacks `model`. {remedy}"
    hint = _hint(pattern.tool, [*catalogues[0].by_name, NO_TOOL])
    if is_glob(pattern.tool) and any(fits(pattern.tool, tool) for tool in catalogues[0]):
        hint = "Only `allow` takes globs and `annotations`. Name each tool."
    elif pattern.tool == READ_ONLY:
        hint = "It stands for the tools with `readOnlyHint: true`, and none has that. Name them."
    return f"there is no tool {named}. {hint}"


def _hint(name: str, known: list[str]) -> str:
    if space := describe_odd_space(name):
        return f"The name holds {space}. Replace it with a plain space."
    return suggest(name, known)


def _unknown_keys(matcher: Matcher, schema: SchemaView, path: str) -> Iterator[tuple[str, str]]:
    """Yields the path of each key that the schema lacks, with a hint."""
    for key, member in matcher.members.items():
        if schema.keys is not None and composed(key) not in map(composed, schema.keys):
            yield path + key, _hint(key, schema.keys)
        else:
            yield from _unknown_keys(member, schema.member(key), f"{path}{key}.")
    for element in matcher.elements:
        yield from _unknown_keys(element, schema.element(), path)
    for part in matcher.parts:
        yield from _unknown_keys(part, schema, path)


@dataclass(frozen=True)
class _Obstacle:
    """A matcher that asks for something other than the schema allows in its place."""

    matcher: Matcher
    allowed: tuple[str, ...]  # in words
    path: tuple[str, ...] = ()


def _find_obstacle(matcher: Matcher, schema: Any) -> _Obstacle | None:
    """Returns the part of a matcher that a type, an `enum` or a `const` rules out, if any."""
    return _Search(schema).obstacle(matcher, schema)


class _Search:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._found: dict[tuple[int, int], _Obstacle | None] = {}

    def obstacle(self, matcher: Matcher, schema: Any) -> _Obstacle | None:
        if not isinstance(schema, dict):
            return None
        pair = (id(matcher), id(schema))
        if pair not in self._found:
            self._found[pair] = None  # for a schema that refers to itself
            self._found[pair] = next(filter(None, self._obstacles(matcher, schema)), None)
        return self._found[pair]

    def _obstacles(self, matcher: Matcher, schema: JsonObject) -> Iterator[_Obstacle | None]:
        """Yields the result of each check that a value would have to pass."""
        if isinstance(matcher, All):
            for part in matcher.parts:
                yield self.obstacle(part, schema)
            return
        if isinstance(matcher, OneOf):
            yield _in_all(self.obstacle(choice, schema) for choice in matcher.parts)
            return
        wanted = matcher.types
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

    def _within(self, matcher: Matcher, schema: JsonObject) -> Iterator[_Obstacle | None]:
        """Yields the results for the members of an object, or the elements of a list."""
        for key, member in matcher.members.items():
            if found := self.obstacle(member, property_of(schema, key)):
                yield replace(found, path=(key, *found.path))
        is_list = isinstance(matcher, List) or set(types_of(schema)) - {"null"} == {"array"}
        if is_list and "prefixItems" not in schema:
            for index, element in enumerate(matcher.elements):
                if found := self.obstacle(element, schema.get("items")):
                    yield replace(found, path=(str(index), *found.path))


def _in_all(results: Iterable[_Obstacle | None]) -> _Obstacle | None:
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


def _other_type(matcher: Matcher, wanted: set[str], schema: JsonObject) -> _Obstacle | None:
    types = types_of(schema)
    if not types or not wanted.isdisjoint(types) or not _TYPE_NAMES.keys() >= set(types):
        return None
    return _Obstacle(matcher, tuple(_TYPE_NAMES[name] for name in types))


def _unlisted(matcher: Matcher, wanted: set[str], schema: JsonObject) -> _Obstacle | None:
    values = _listed_under("enum", schema)
    if "const" in schema:
        values = [schema["const"]]
    if not values:
        return None
    for value in values:
        if wanted & types_met_by(value) and matcher.may_match(value):
            return None
    return _Obstacle(matcher, tuple(map(readable, values)))


def _listed_under(keyword: str, schema: JsonObject) -> list[Any]:
    listed = schema.get(keyword)
    if not isinstance(listed, list):
        return []
    return listed
