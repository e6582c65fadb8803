"""JSON on the way out: compact or readable, and always in the order of its keys."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

JsonObject = dict[str, Any]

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


def digest(text: str) -> str:
    """Returns a text's short hash. Stored files hold these, so it must never change."""
    return hashlib.sha256(text.encode("utf-8", "backslashreplace")).hexdigest()[:16]
