"""Validates arguments against a tool's JSON Schema, and checks the schema itself."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

from jsonschema import Draft202012Validator, exceptions, validators
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.exceptions import Unresolvable

from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject
from misroute.core.text import shorten
from misroute.core.tool import Tool


def violation(tool: Tool, arguments: JsonObject) -> str | None:
    """How the arguments break the tool's schema, if they do."""
    try:
        error = exceptions.best_match(_validator(tool).iter_errors(arguments))
    except Unresolvable as unresolvable:
        raise CaseError(
            f"the schema of {tool.name} refers to {unresolvable.ref}, which is not in it and is "
            "never fetched. Put the definition under `$defs`."
        ) from None
    except Exception as failure:  # jsonschema promises nothing for a schema that is not valid
        problem = schema_problem(tool) or f"the schema of {tool.name} can't be applied: {failure}"
        raise CaseError(f"{problem}. Mend the schema.") from None
    return _describe(error.absolute_path, error.message) if error else None


@lru_cache(maxsize=4096)
def schema_problem(tool: Tool) -> str | None:
    """Why the tool's schema is not valid JSON Schema, if it isn't."""
    dialect = _dialect(tool.parameters or {})
    checker = dialect(dialect.META_SCHEMA)
    if error := exceptions.best_match(checker.iter_errors(tool.parameters or {})):
        detail = _describe(error.absolute_path, error.message)
        return f"the schema of {tool.name} is not valid: {detail}"
    return None


def _dialect(schema: JsonObject) -> Any:
    named = schema if isinstance(schema.get("$schema"), str) else {}
    return validators.validator_for(named, default=Draft202012Validator)


@lru_cache(maxsize=4096)
def _validator(tool: Tool) -> Validator:
    schema = tool.parameters or {}
    dialect = _corrected(_dialect(schema))
    validator: Validator = dialect(schema, registry=Registry())  # empty: fetches nothing
    return validator


@cache
def _corrected(dialect: Any) -> Any:
    keywords = {"multipleOf": _multiple_of, "pattern": _pattern}
    return validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]


def _multiple_of(validator: Validator, unit: float, value: Any, _: Any) -> Iterator[Exception]:
    """In decimal, where 19.99 is a multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(unit)):
        yield exceptions.ValidationError(f"{value} is not a multiple of {unit}")


def _pattern(validator: Validator, pattern: str, value: Any, _: Any) -> Iterator[Exception]:
    r"""Schemas use JavaScript's expressions, of which `re` lacks such parts as `\p{L}`."""
    import regex

    if isinstance(value, str) and not regex.search(pattern, value):
        yield exceptions.ValidationError(f"{value!r} does not match {pattern!r}")


def _describe(path: Iterable[str | int], message: str) -> str:
    place = ".".join(map(str, path))
    return (f"{place}: " if place else "") + shorten(message, 300)
