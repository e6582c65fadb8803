"""JSON values: writing them, making changed copies, and comparing them with what a case typed.

Keys always keep their order.
"""

import hashlib
import json
import re
import unicodedata
from collections.abc import Callable, Container, Mapping
from typing import Any

JsonObject = dict[str, Any]

BOOLEANS = {
    "true": True,
    "True": True,
    "TRUE": True,
    "false": False,
    "False": False,
    "FALSE": False,
}

_CODE = re.compile(r"\+[0-9]+|0[0-9]+")
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_READABLE = json.JSONEncoder(ensure_ascii=False)


def compact(value: Any) -> str:
    return _ENCODER.encode(value)


def readable(value: Any) -> str:
    return _READABLE.encode(value)


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Returns a copy of a JSON value with each of its texts changed. Keys stay as they are."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [map_texts(item, change) for item in value]
    if isinstance(value, dict):
        return {key: map_texts(item, change) for key, item in value.items()}
    return value


def texts_in(value: Any) -> list[str]:
    """Returns the texts of a JSON value, in order. Keys are left out."""
    texts: list[str] = []

    def note(text: str) -> str:
        texts.append(text)
        return text

    map_texts(value, note)
    return texts


def digest(text: str) -> str:
    """Returns a text's short hash. Stored files hold these, so it must never change."""
    return hashlib.sha256(text.encode("utf-8", "backslashreplace")).hexdigest()[:16]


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


class Unquoted(str):
    """A scalar that looks like a number or a boolean. Its use decides whether it is one."""

    __slots__ = ()

    @property
    def value(self) -> bool | int | float:
        if self in BOOLEANS:
            return BOOLEANS[self]
        if self.lstrip("+-").isdigit():
            return int(self)
        return float(self)

    @property
    def is_code(self) -> bool:
        """Whether a number would lose part of it, as with `00123` and `+4930123`."""
        return _CODE.fullmatch(self) is not None


def composed(text: str) -> str:
    """Returns the one spelling of a text that Unicode can write in several, as it can `ü`."""
    return unicodedata.normalize("NFC", text)


def is_same_scalar(expected: Any, value: Any) -> bool:
    """Compares what a case wrote with a JSON value. An unquoted `1.10` also equals that text."""
    if isinstance(expected, str) and isinstance(value, str):
        return composed(expected) == composed(value)
    if isinstance(expected, Unquoted):
        expected = expected.value
    if isinstance(value, bool) != isinstance(expected, bool):  # to Python, True == 1
        return False
    return bool(expected == value)
