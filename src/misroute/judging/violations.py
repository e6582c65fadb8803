"""Picks the most telling of the errors that jsonschema-rs found, and words it."""

from collections.abc import Iterable
from typing import Any

from jsonschema_rs import ValidationError
from jsonschema_rs import ValidationErrorKind as Kind

from misroute.core.text import shorten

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


def describe(errors: Iterable[ValidationError]) -> str | None:
    """Describes the outermost of the errors, or returns None if there is none."""
    error = _outermost(errors)
    if error is None:
        return None
    choices = _near_choices(error)
    if len(choices) == 1:
        return describe(choices[0])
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
