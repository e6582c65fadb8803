"""Makes changed copies of a mapping. The keys that stay keep their order."""

from collections.abc import Callable, Container, Mapping
from typing import Any

from misroute.core.jsontext import JsonObject


def only(mapping: Mapping[str, Any], keys: Container[str | None]) -> JsonObject:
    """Returns the members that have one of these keys."""
    return {key: value for key, value in mapping.items() if key in keys}


def without(mapping: Mapping[str, Any], keys: Container[str | None]) -> JsonObject:
    """Returns the members that have none of these keys."""
    return {key: value for key, value in mapping.items() if key not in keys}


def without_none(mapping: Mapping[str, Any]) -> JsonObject:
    """Returns the members whose value is not None."""
    return {key: value for key, value in mapping.items() if value is not None}


def map_values(mapping: Mapping[str, Any], change: Callable[[Any], Any]) -> JsonObject:
    """Returns the mapping with each value changed."""
    return {key: change(value) for key, value in mapping.items()}


def overlaid(mapping: Mapping[str, Any], changes: Mapping[str, Any]) -> JsonObject:
    """Returns the mapping with the changes laid over it. A change to None removes its key."""
    result = dict(mapping)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = value
    return result
