"""Validates arguments against a tool's JSON Schema, and checks the schema itself."""

from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any

from jsonschema_rs import RegexOptions, ValidationError, Validator, validator_for
from jsonschema_rs import ValidationErrorKind as Kind

from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject, compact
from misroute.core.limits import RESPONSE_BYTES
from misroute.core.text import shorten
from misroute.core.tool import Tool
from misroute.judging.dialects import MISSING, PATTERN, draft_of, normalised, rewrite
from misroute.judging.texts import search

# What follows the value, by keyword. `{}` is the keyword's own operand.
_WORDING = {
    "enum": "is not one of {!r}",
    "minimum": "is less than the minimum of {}",
    "maximum": "is greater than the maximum of {}",
    "exclusiveMinimum": "is less than or equal to the minimum of {}",
    "exclusiveMaximum": "is greater than or equal to the maximum of {}",
    "multipleOf": "is not a multiple of {}",
    "minLength": "is too short",
    "maxLength": "is too long",
    "minItems": "is too short",
    "maxItems": "is too long",
    "uniqueItems": "has non-unique elements",
    "not": "is ruled out by the schema's `not`",
}
# What kept a keyword of ours from deciding. jsonschema-rs takes any exception for "not valid".
_faults: ContextVar[list[str]] = ContextVar("faults")


def violation(tool: Tool, arguments: JsonObject) -> str | None:
    """Says how the arguments break the tool's schema, or returns None if they don't."""
    arguments = normalised(arguments)
    keys: tuple[str, ...] = ()
    if _has_key_patterns(tool):
        keys = tuple(dict.fromkeys(_keys_in(arguments)))
    faults: list[str] = []
    _faults.set(faults)
    try:
        found = _describe(_validator(tool, keys).iter_errors(arguments))
    except CaseError as fault:
        faults.append(f"can't be applied: {fault}")
    except ValueError as failure:
        cause = str(failure).partition("\n")[0]
        problem = schema_problem(tool) or f"the schema of {tool.name} can't be applied: {cause}"
        raise CaseError(f"{problem}. Mend the schema.") from None
    if faults:
        raise CaseError(f"the schema of {tool.name} {faults[0]}")
    return found


@lru_cache(maxsize=4096)
def schema_problem(tool: Tool) -> str | None:
    """Says why the tool's schema is not valid JSON Schema, or returns None if it is valid."""
    schema = normalised(tool.parameters or {})
    problem = _describe(_checker_of(draft_of(schema)).iter_errors(schema))
    if problem is None:
        return None
    return f"the schema of {tool.name} is not valid: {problem}"


@cache
def _checker_of(draft: str) -> Validator:
    """Returns the validator of a draft's schemas. jsonschema-rs has the drafts built in."""
    return validator_for({"$schema": draft, "$ref": draft}, validate_formats=False, offline=True)


@lru_cache(maxsize=4096)
def _validator(tool: Tool, keys: tuple[str, ...]) -> Validator:
    return validator_for(
        rewrite(tool.parameters or {}, keys),
        keywords={PATTERN: _Pattern, MISSING: _Missing},
        pattern_options=RegexOptions(size_limit=100 * RESPONSE_BYTES, syntax="engine"),
        validate_formats=False,
        offline=True,
    )


@lru_cache(maxsize=4096)
def _has_key_patterns(tool: Tool) -> bool:
    return '"patternProperties":' in compact(tool.parameters)


def _keys_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _keys_in(item)


class _Pattern:
    def __init__(self, parent_schema: JsonObject, value: Any, schema_path: list[str | int]) -> None:
        self._pattern = value

    def validate(self, instance: Any) -> None:
        if not isinstance(instance, str) or _faults.get():
            return
        try:
            if not search(self._pattern, instance):
                raise ValueError(f"{instance!r} does not match {self._pattern!r}")
        except CaseError as fault:
            _faults.get().append(f"can't be applied: {fault}")


class _Missing:
    def __init__(self, parent_schema: JsonObject, value: Any, schema_path: list[str | int]) -> None:
        self._reference = value

    def validate(self, instance: Any) -> None:
        problem = f"refers to {self._reference}, which is not in it and is never fetched"
        _faults.get().append(f"{problem}. Put the definition under `$defs`.")


def _describe(errors: Iterable[ValidationError]) -> str | None:
    """Describes the outermost of the errors, or returns None if there is none."""
    error = _outermost(errors)
    if error is None:
        return None
    choices = _near_choices(error)
    if len(choices) == 1:
        return _describe(choices[0])
    message = shorten(_message(error), 300)
    place = ".".join(map(str, error.instance_path))
    if place:
        return f"{place}: {message}"
    return message


def _outermost(errors: Iterable[ValidationError]) -> ValidationError | None:
    def rank(error: ValidationError) -> tuple[bool, int, bool]:
        may_be_a_result = error.kind.name.startswith("unevaluated")  # of a member's own error
        return may_be_a_result, len(error.instance_path), not isinstance(error.kind, Kind.Type)

    return min(errors, key=rank, default=None)


def _near_choices(error: ValidationError) -> list[list[ValidationError]]:
    """Returns the errors of each choice of an `anyOf` or a `oneOf` that has the value's type."""
    if not isinstance(error.kind, Kind.AnyOf | Kind.OneOfNotValid):
        return []
    near = []
    for errors in error.kind.context:
        first = _outermost(errors)
        if first and (first.kind.name != "type" or first.instance_path != error.instance_path):
            near.append(errors)
    return near


def _message(error: ValidationError) -> str:
    value: Any = error.instance
    match error.kind:
        case Kind.Type(types):
            null_last = sorted(types, key=lambda name: name == "null")
            return f"{value!r} is not of type {', '.join(map(repr, null_last))}"
        case Kind.MinLength(1) | Kind.MinItems(1):
            return f"{value!r} should be non-empty"
        case Kind.Required(name):
            return f"{name!r} is a required property"
        case Kind.Constant(expected):
            return f"{expected!r} was expected"
        case Kind.AnyOf() | Kind.OneOfNotValid():
            return f"{value!r} is not valid under any of the given schemas"
        case Kind.PropertyNames(inner):
            return _message(inner)
        case kind if kind.name in _WORDING:
            return f"{value!r} {_WORDING[kind.name].format(kind.value)}"
    return error.message
