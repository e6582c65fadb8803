"""Writes calls as the value of `expect`, for the commands that make case files."""

from collections.abc import Sequence
from typing import Any

from misroute.core.answers import NO_TOOL
from misroute.core.jsontext import JsonObject, map_values
from misroute.core.matchers import has_operator


def literal(value: Any) -> Any:
    """Returns a matcher for this very value, even if its keys look like operators."""
    if isinstance(value, list):
        return [literal(item) for item in value]
    if not isinstance(value, dict):
        return value
    if has_operator(value):
        return {"$literal": value}
    return map_values(value, literal)


def call_pattern(tool: str, args: JsonObject | None = None) -> Any:
    """Returns a call as a case file writes it. `args` is a matcher already."""
    if args:
        return {"tool": tool, "args": args}
    if tool == NO_TOOL or tool != tool.strip():  # the bare name would be misread
        return {"tool": tool}
    return tool


def expectation(alternatives: Sequence[Sequence[Any]]) -> Any:
    """Returns `expect` in its shortest form. Each alternative is a list of call patterns."""
    forms: list[Any] = []
    for calls in alternatives:
        if not calls:
            forms.append(NO_TOOL)
        elif len(calls) == 1:
            forms.append(calls[0])
        else:
            forms.append(list(calls))
    if len(forms) == 1:
        return forms[0]
    return {"any_of": forms}


def without_operator_keys(members: JsonObject) -> JsonObject:
    """Returns the members whose keys a matcher would not take for operators."""
    return {key: member for key, member in members.items() if not key.startswith("$")}
