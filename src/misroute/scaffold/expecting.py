"""Calls as the value of `expect`. Their arguments are data, and never matchers."""

from collections.abc import Sequence
from typing import Any

from misroute.core.jsontext import JsonObject
from misroute.core.outcomes import NO_TOOL


def literal(value: Any) -> Any:
    """A matcher that the value itself matches."""
    if isinstance(value, list):
        return [literal(item) for item in value]
    if not isinstance(value, dict):
        return value
    if any(key.startswith("$") for key in value):
        return {"$literal": value}
    return {key: literal(item) for key, item in value.items()}


def call_pattern(tool: str, args: JsonObject | None = None) -> Any:
    """`args` is a matcher already."""
    if args:
        return {"tool": tool, "args": args}
    return tool if tool == tool.strip() != NO_TOOL else {"tool": tool}


def expectation(alternatives: Sequence[Sequence[Any]]) -> Any:
    """In its shortest form. Each alternative is a list of call patterns."""
    forms = [
        list(calls) if len(calls) > 1 else next(iter(calls), NO_TOOL) for calls in alternatives
    ]
    return forms[0] if len(forms) == 1 else {"any_of": forms}
