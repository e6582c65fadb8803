"""Reads matchers, from a case or from a report, and writes them for new case files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from misroute.core.answers import NO_TOOL
from misroute.core.errors import InputError, Location, suggest
from misroute.core.jsontext import JsonObject, Unquoted, compact, map_values
from misroute.core.matchers import Matcher
from misroute.files.yamlfile import locate
from misroute.judging.matchers import All, List, Object, Scalar
from misroute.judging.operators import OPERATORS
from misroute.tools.python import PythonSources


def read_matcher(value: Any, at: Location, python: PythonSources) -> Matcher:
    return _Reader(at, python.function).matcher(value)


def read_stored_matcher(data: Any) -> Matcher:
    """Reads what `Matcher.to_json` wrote. Raises ValueError if this version doesn't know it."""
    return _StoredReader(Location(Path()), lambda source, at: None).matcher(data)


@dataclass(frozen=True)
class _Reader:
    """Reads what a case wrote in one place."""

    at: Location
    load_function: Callable[[str, Location], Any]

    def matcher(self, value: Any) -> Matcher:
        if isinstance(value, list):
            return List.read(value, self)
        if not isinstance(value, dict):
            return Scalar(value)
        if not _has_operator(value):
            return Object.read(value, self)
        parts = []
        for key, operand in value.items():
            parts.append(self._inside(value, key)._operator(key, operand))
        if len(parts) == 1:
            return parts[0]
        return All(tuple(parts))

    def elements(self, value: Any) -> tuple[Matcher, ...]:
        if not isinstance(value, list):
            raise ValueError("not a list")
        return tuple(self._inside(value, index).matcher(item) for index, item in enumerate(value))

    def members(self, value: Any) -> dict[str, Matcher]:
        if not isinstance(value, dict):
            raise ValueError("not a mapping")
        return {key: self._inside(value, key).matcher(item) for key, item in value.items()}

    def function(self, source: str) -> Any:
        return self.load_function(source, self.at)

    def _inside(self, container: Any, key: str | int) -> Self:
        return replace(self, at=locate(container, key, default=self.at))

    def _operator(self, key: str, operand: Any) -> Matcher:
        if not key.startswith("$"):
            remedy = "Put the matcher under a key of its own; for data with `$` keys, use $literal."
            raise InputError(f"the key `{key}` stands beside a matcher", remedy, self.at)
        if key not in OPERATORS:
            raise InputError(f"unknown matcher `{key}`", suggest(key, OPERATORS), self.at)
        try:
            return OPERATORS[key].read(operand, self)
        except ValueError as error:
            remedy = f"Give it {OPERATORS[key].takes}."
            raise InputError(f"bad {key}: {error}", remedy, self.at) from None


class _StoredReader(_Reader):
    """Reads a result's `checks`, which has two keys that no case has, and no lines."""

    def _inside(self, container: Any, key: str | int) -> Self:
        return self

    def _operator(self, key: str, operand: Any) -> Matcher:
        if key == "$unquoted":
            return Scalar(Unquoted(operand))
        if key == "$all":
            return All.read(operand, self)
        if key not in OPERATORS:
            raise ValueError(f"unknown matcher {key}")
        return OPERATORS[key].from_json(_as_typed(operand), self)


def _as_typed(data: Any) -> Any:
    """Returns JSON as YAML gives it: with numbers and booleans as the text that was typed."""
    if isinstance(data, int | float):
        return Unquoted(compact(data))
    if isinstance(data, list):
        return [_as_typed(item) for item in data]
    if isinstance(data, dict):
        return map_values(data, _as_typed)
    return data


def _has_operator(mapping: dict[str, Any]) -> bool:
    """Whether a mapping is a matcher such as `{$regex: ...}`, and not data."""
    return any(key.startswith("$") for key in mapping)


def literal(value: Any) -> Any:
    """Returns a matcher for this very value, even if its keys look like operators."""
    if isinstance(value, list):
        return [literal(item) for item in value]
    if not isinstance(value, dict):
        return value
    if _has_operator(value):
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
