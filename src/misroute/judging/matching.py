"""Applies a matcher to a value."""

import copy
import re
import unicodedata
from collections.abc import Callable
from datetime import date, datetime
from typing import Any

from misroute.core.jsontext import readable
from misroute.core.matchers import Matcher, parse_moment
from misroute.core.scalars import Unquoted
from misroute.core.schemas import SchemaView
from misroute.core.text import shorten
from misroute.judging.assignment import pair_up

ABSENT = object()
TEXT_SCHEMA = SchemaView(None, [{"type": "string"}])

# A minus sign that starts a number, or a point within one.
_NUMBER_MARK = re.compile(r"(?<![a-z0-9])-(?=\.?\d)|(?<![a-z.])\.(?=\d)")


def matches(matcher: Matcher, value: Any, schema: SchemaView) -> bool:
    """`schema` describes the value, and decides whether `00123` was meant as text."""
    return _TESTS[matcher.kind](matcher.operand, value, schema)


def mismatch(matcher: Matcher, value: Any, schema: SchemaView, path: str = "") -> str:
    """Where and how a value fails a matcher that it does not match."""
    if matcher.kind in ("object", "$exact") and isinstance(value, dict):
        for key, member in matcher.operand.items():
            inner = (member, value.get(key, ABSENT), schema.member(key))
            if not matches(*inner):
                return mismatch(*inner, f"{path}.{key}" if path else key)
    got = "absent" if value is ABSENT else shorten(readable(value), 200)
    return f"{path or 'the value'} is {got}, expected {matcher}"


def loose_text(text: str) -> str:
    """What `$text` compares: no case, spacing or punctuation, but a number's sign and point."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("\u2212", "-")
    kept = {mark.start() for mark in _NUMBER_MARK.finditer(folded)}
    return "".join(
        char
        for position, char in enumerate(folded)
        if position in kept or not (char.isspace() or unicodedata.category(char)[0] == "P")
    )


def _scalar(expected: Any, value: Any, schema: SchemaView) -> bool:
    if not isinstance(expected, Unquoted):
        return bool(expected == value)
    if isinstance(value, str):
        return expected == value and (schema.says_string or expected.is_code)
    return isinstance(value, bool) == isinstance(expected.value, bool) and expected.value == value


def _object(members: dict[str, Matcher], value: Any, schema: SchemaView) -> bool:
    return isinstance(value, dict) and all(
        matches(member, value.get(key, ABSENT), schema.member(key))
        for key, member in members.items()
    )


def _exact(members: dict[str, Matcher], value: Any, schema: SchemaView) -> bool:
    return _object(members, value, schema) and value.keys() <= members.keys()


def _list(elements: tuple[Matcher, ...], value: Any, schema: SchemaView) -> bool:
    if not (isinstance(value, list) and len(value) == len(elements)):
        return False
    inner = schema.element()
    return all(matches(each, item, inner) for each, item in zip(elements, value, strict=True))


def _unordered(elements: tuple[Matcher, ...], value: Any, schema: SchemaView) -> bool:
    if not (isinstance(value, list) and len(value) == len(elements)):
        return False
    inner = schema.element()
    fits = [[i for i, item in enumerate(value) if matches(each, item, inner)] for each in elements]
    return len(pair_up(fits)) == len(elements)


def _contains(part: Matcher, value: Any, schema: SchemaView) -> bool:
    if isinstance(value, list):
        inner = schema.element()
        return any(matches(part, item, inner) for item in value)
    if isinstance(value, str) and part.kind == "$one_of":
        return any(_contains(choice, value, schema) for choice in part.operand)
    is_text = isinstance(value, str) and isinstance(part.operand, str) and part.kind == "scalar"
    return is_text and part.operand.casefold() in value.casefold()


def _between(ends: tuple[Any, Any], value: Any, schema: SchemaView) -> bool:
    low, high = ends
    if not isinstance(low, date):
        return type(value) in (int, float) and bool(low <= value <= high)
    moment = parse_moment(value) if isinstance(value, str) else None
    return moment is not None and _no_later(low, moment) and _no_later(moment, high)


def _no_later(first: date, second: date) -> bool:
    """Where one of the two has no time of day, only the days are compared."""
    if isinstance(first, datetime) and isinstance(second, datetime):
        return first <= second
    return first.toordinal() <= second.toordinal()


def _is_absent(value: Any) -> bool:
    return value is ABSENT or value is None


_TESTS: dict[str, Callable[[Any, Any, SchemaView], bool]] = {
    "scalar": _scalar,
    "object": _object,
    "list": _list,
    "all": lambda parts, value, schema: all(matches(part, value, schema) for part in parts),
    "$one_of": lambda parts, value, schema: any(matches(part, value, schema) for part in parts),
    "$not": lambda part, value, schema: not matches(part, value, schema),
    "$text": lambda text, value, _: (
        isinstance(value, str) and loose_text(value) == loose_text(text)
    ),
    "$contains": _contains,
    "$regex": lambda pattern, value, _: isinstance(value, str) and bool(pattern.search(value)),
    "$between": _between,
    "$unordered": _unordered,
    "$exact": _exact,
    "$optional": lambda part, value, schema: _is_absent(value) or matches(part, value, schema),
    "$absent": lambda wanted, value, _: _is_absent(value) is wanted,
    "$python": lambda test, value, _: value is not ABSENT and bool(test(copy.deepcopy(value))),
}
