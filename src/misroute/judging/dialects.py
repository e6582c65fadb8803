"""Builds jsonschema validators with `nullable`, exact `multipleOf` and a time limit on patterns."""

import re
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import cache, partial
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.protocols import Validator
from referencing import Registry

from misroute.core.jsontext import JsonObject
from misroute.core.limits import PATTERN_SECONDS
from misroute.judging.patterns import search, too_slow

Errors = Iterator[ValidationError]
Keyword = Callable[[Validator, Any, Any, JsonObject], Errors]


def dialect_of(schema: JsonObject) -> Any:
    """Returns jsonschema's validator class for the draft that a schema names, or for 2020-12."""
    if not isinstance(schema.get("$schema"), str):
        return Draft202012Validator
    return validators.validator_for(schema, default=Draft202012Validator)


def validator_of(schema: JsonObject) -> Validator:
    """Returns a validator for the schema. It fetches nothing that the schema refers to."""
    corrected = _corrected(dialect_of(schema), tuple(_key_patterns(schema)))
    validator: Validator = corrected(schema, registry=Registry())
    return validator


@cache
def _corrected(dialect: Any, key_patterns: tuple[str, ...]) -> Any:
    """Returns a validator class like `dialect`, with our keywords in place of its own."""
    keywords: dict[str, Keyword] = {"multipleOf": _multiple_of, "pattern": _pattern}
    stock = dialect.VALIDATORS
    for name in ("patternProperties", "additionalProperties"):
        keywords[name] = partial(_with_timed_keys, stock[name], ())
    if "unevaluatedProperties" in stock:  # it also applies the patterns of other subschemas
        keyword = stock["unevaluatedProperties"]
        keywords["unevaluatedProperties"] = partial(_with_timed_keys, keyword, key_patterns)
    for name, keyword in (stock | keywords).items():
        keywords[name] = partial(_unless_nullable, keyword)
    if "oneOf" in stock:
        keywords["oneOf"] = partial(_one_of, keywords["oneOf"])
    corrected = validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]
    stock_evolve = corrected.evolve

    def evolve(validator: Any, **changes: Any) -> Any:
        """Keeps our keywords in a subschema with `$schema`, where jsonschema takes its own."""
        evolved = stock_evolve(validator, **changes)
        if type(evolved) is corrected:
            return evolved
        arguments = {}
        for field in evolved.__attrs_attrs__:
            if field.init:
                arguments[field.alias] = getattr(evolved, field.name)
        named_dialect: Any = type(evolved)
        return _corrected(named_dialect, key_patterns)(**arguments)

    corrected.evolve = evolve
    return corrected


def _is_nullable(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("nullable") is True


def _unless_nullable(
    keyword: Keyword, validator: Validator, operand: Any, value: Any, schema: JsonObject
) -> Errors:
    """Applies a keyword, except to a null that OpenAPI's `nullable: true` beside it allows."""
    if value is None and _is_nullable(schema):
        return iter(())
    return keyword(validator, operand, value, schema)


def _one_of(
    keyword: Keyword, validator: Validator, choices: Any, value: Any, schema: JsonObject
) -> Errors:
    """Applies `oneOf`. A null is valid if any choice is nullable, even if several are."""
    if value is None and any(map(_is_nullable, choices)):
        return iter(())
    return keyword(validator, choices, value, schema)


def _multiple_of(validator: Validator, unit: float, value: Any, schema: JsonObject) -> Errors:
    """Divides in decimal, where 19.99 is a multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(unit)):
        yield ValidationError(f"{value} is not a multiple of {unit}")


def _pattern(validator: Validator, pattern: str, value: Any, schema: JsonObject) -> Errors:
    r"""Searches with `regex`: schemas use JavaScript's expressions, and `re` lacks `\p{L}`."""
    import regex

    if not isinstance(value, str):
        return
    try:
        found = regex.search(pattern, value, timeout=PATTERN_SECONDS)
    except TimeoutError:
        raise too_slow(pattern, value) from None
    if not found:
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _with_timed_keys(
    keyword: Keyword,
    other_patterns: Iterable[str],
    validator: Validator,
    operand: Any,
    value: Any,
    schema: JsonObject,
) -> Errors:
    """Applies a keyword that searches an object's keys with `patternProperties`.

    jsonschema searches without a time limit, so each search is first tried with one.
    """
    if isinstance(value, dict):
        for pattern in [*schema.get("patternProperties", {}), *other_patterns]:
            for key in value:
                search(re.compile(pattern), key)
    return keyword(validator, operand, value, schema)


def _key_patterns(part: Any) -> Iterator[str]:
    """Yields the patterns of every `patternProperties` in a part of a schema."""
    if isinstance(part, dict):
        if isinstance(part.get("patternProperties"), dict):
            yield from part["patternProperties"]
        for member in part.values():
            yield from _key_patterns(member)
    elif isinstance(part, list):
        for element in part:
            yield from _key_patterns(element)
