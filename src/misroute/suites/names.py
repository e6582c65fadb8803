"""Finds the tools, arguments and values that a case names and its suite lacks."""

from collections.abc import Iterator, Sequence

from misroute.core.answers import NO_TOOL
from misroute.core.catalogue import Catalogue
from misroute.core.errors import Location, suggest
from misroute.core.jsontext import composed
from misroute.core.matchers import Matcher
from misroute.core.schemas import SchemaView
from misroute.core.steps import CallPattern, Step
from misroute.core.text import shorten
from misroute.core.tool import Tool
from misroute.files.mistakes import describe_odd_space
from misroute.suites.attainable import find_obstacle


def unknown_name(steps: Sequence[Step], catalogues: Sequence[Catalogue]) -> str | None:
    """Returns a message about the first tool, argument or value that none of the catalogues has.

    A variant passes its own catalogue and its base's, as what it removes is no typo.
    """
    for step in steps:
        for pattern in step.patterns:
            if problem := _problem(pattern, catalogues):
                return problem
        if step.reply and find_obstacle(step.reply, {"type": "string"}):
            return f"a reply is text, so it never matches {step.reply}. Use $regex or $contains."
    return None


def _never_matches(args: Matcher, tools: list[Tool], at: Location) -> str | None:
    """Returns a message if no valid call of any of the tools can have these arguments.

    In `expect`, such a slip would fail the right answer. In `forbid`, it would pass the wrong one.
    """
    obstacles = []
    for tool in tools:
        obstacle = find_obstacle(args, tool.parameters)
        if obstacle is None:
            return None
        obstacles.append(obstacle)
    first = obstacles[0]
    wanted = str(first.matcher)
    if first.matcher.kind == "scalar" and type(first.matcher.operand) is str:
        wanted = f"the text {wanted}"
    place = ".".join(first.path) or "args"
    allowed = shorten(" or ".join(first.allowed), 300)
    problem = f"`{place}` of {tools[0].name} is never {wanted} (line {at.line})"
    return f"{problem}. Write what its schema allows: {allowed}."


def _problem(pattern: CallPattern, catalogues: Sequence[Catalogue]) -> str | None:
    tools = []
    for catalogue in catalogues:
        if pattern.tool in catalogue:
            tools.append(catalogue.by_name[pattern.tool])
    if not tools:
        hint = _hint(pattern.tool, [*catalogues[0].by_name, NO_TOOL])
        return f"there is no tool `{pattern.tool}` (line {pattern.at.line}). {hint}"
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


def _hint(name: str, known: list[str]) -> str:
    if space := describe_odd_space(name):
        return f"The name holds {space}. Replace it with a plain space."
    return suggest(name, known)


def _unknown_keys(matcher: Matcher, schema: SchemaView, path: str) -> Iterator[tuple[str, str]]:
    """Yields the path of each key that the schema lacks, with a hint."""
    kind, operand = matcher.kind, matcher.operand
    if kind in ("object", "$exact"):
        for key, member in operand.items():
            if schema.keys is not None and composed(key) not in map(composed, schema.keys):
                yield path + key, _hint(key, schema.keys)
            elif member.kind != "scalar":
                yield from _unknown_keys(member, schema.member(key), f"{path}{key}.")
    elif kind in ("list", "$unordered"):
        for part in operand:
            yield from _unknown_keys(part, schema.element(), path)
    elif kind == "$contains":
        yield from _unknown_keys(operand, schema.element(), path)
    elif kind in ("$one_of", "all"):
        for part in operand:
            yield from _unknown_keys(part, schema, path)
    elif kind in ("$not", "$optional"):
        yield from _unknown_keys(operand, schema, path)
