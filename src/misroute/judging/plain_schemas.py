"""Tells at a glance that most schemas are valid, which takes jsonschema milliseconds for each."""

from typing import Any

_TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
_TEXTS = ("description", "title", "format")
_BOUNDS = ("minimum", "maximum")
_LENGTHS = ("minLength", "maxLength", "minItems", "maxItems")


def is_plainly_valid(schema: Any) -> bool:
    """Whether it has only common keywords, each in its usual form. If not, it may still be valid.

    It goes by draft 2020-12, so a schema that names its draft is never plain.
    """
    if not isinstance(schema, dict):
        return False
    return all(_is_plain(keyword, value) for keyword, value in schema.items())


def _is_plain(keyword: str, value: Any) -> bool:
    if keyword == "type":
        return value in _TYPES
    if keyword in _TEXTS:
        return isinstance(value, str)
    if keyword in _BOUNDS:
        return type(value) in (int, float)
    if keyword in _LENGTHS:
        return type(value) is int and value >= 0
    if keyword in ("items", "additionalProperties"):
        return isinstance(value, bool) or is_plainly_valid(value)
    if keyword == "properties":
        return isinstance(value, dict) and all(map(is_plainly_valid, value.values()))
    if keyword in ("anyOf", "oneOf"):
        return isinstance(value, list) and value != [] and all(map(is_plainly_valid, value))
    if keyword == "required":
        return _are_distinct_texts(value)
    if keyword == "enum":
        return isinstance(value, list)
    return keyword == "default"


def _are_distinct_texts(value: Any) -> bool:
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        return False
    return len(set(value)) == len(value)
