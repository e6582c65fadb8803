"""Finds the tools and arguments that a case names and its suite lacks."""

from collections.abc import Iterator, Sequence

from misroute.core.catalogue import Catalogue
from misroute.core.errors import suggest
from misroute.core.matchers import Matcher
from misroute.core.outcomes import NO_TOOL
from misroute.core.schemas import SchemaView
from misroute.core.steps import CallPattern, Step
from misroute.files.pasted import describe_odd_space


def unknown_name(steps: Sequence[Step], catalogues: Sequence[Catalogue]) -> str | None:
    """Returns a message about the first tool or argument that none of the catalogues has.

    A variant passes its own catalogue and its base's, as what it removes is no typo.
    """
    for step in steps:
        for pattern in step.patterns:
            if problem := _problem(pattern, catalogues):
                return problem
        for pattern in step.forbid:
            if problem := _never_matches(pattern, catalogues[0]):
                return problem
    return None


def _never_matches(pattern: CallPattern, catalogue: Catalogue) -> str | None:
    """Returns a message if the pattern gives text for an argument that is never text.

    In `expect` such a slip fails the case. In `forbid` it would pass it, and go unnoticed.
    """
    tool = catalogue.by_name.get(pattern.tool)
    if tool is None or pattern.args is None or pattern.args.kind != "object":
        return None
    for key, member in pattern.args.operand.items():
        is_text = member.kind == "scalar" and type(member.operand) is str
        if is_text and SchemaView.of(tool).member(key).rules_out_text:
            problem = f"`{key}` of {tool.name} is never the text {member} (line {pattern.at.line})"
            return f"{problem}. Write true, false or a number, without quotes."
    return None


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
            return None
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
            if schema.keys is not None and key not in schema.keys:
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
