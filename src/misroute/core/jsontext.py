"""JSON on the way out: compact or readable, and always in the order of its keys."""

import hashlib
import json
from typing import Any

JsonObject = dict[str, Any]

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_READABLE = json.JSONEncoder(ensure_ascii=False)


def compact(value: Any) -> str:
    return _ENCODER.encode(value)


def readable(value: Any) -> str:
    return _READABLE.encode(value)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "backslashreplace")).hexdigest()[:16]
