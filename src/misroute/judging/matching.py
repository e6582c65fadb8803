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
from misroute.judging.patterns import search

ABSENT = object()  # the value of an argument that the model left out
TEXT_SCHEMA = SchemaView(None, [{"type": "string"}])

# A minus sign that starts a number, or a point within one.
_NUMBER_MARK = re.compile(r"(?<![a-z0-9])-(?=\.?\d)|(?<![a-z.])\.(?=\d)")


def matches(matcher: Matcher, value: Any, schema: SchemaView) -> bool:
    """Says whether a value matches.

    `schema` describes the value, and decides whether an unquoted `1.10` was meant as text.
    """
    return _TESTS[matcher.kind](matcher.operand, value, schema)


def mismatch(matcher: Matcher, value: Any, schema: SchemaView, path: str = "") -> str:
    """Says where and how a value fails a matcher that it does not match."""
    if matcher.kind in ("object", "$exact") and isinstance(value, dict):
        for key, member in matcher.operand.items():
            inner_value = value.get(key, ABSENT)
            inner_schema = schema.member(key)
            if not matches(member, inner_value, inner_schema):
                inner_path = f"{path}.{key}" if path else key
                return mismatch(member, inner_value, inner_schema, inner_path)
    place = path or "the value"
    if value is ABSENT:
        return f"{place} is absent, expected {matcher}"
    return f"{place} is {shorten(readable(value), 200)}, expected {matcher}"


def loose_text(text: str) -> str:
    """Returns what `$text` compares: the text without case, spacing or punctuation.

    A number keeps its sign and its point.
    """
    folded = unicodedata.normalize("NFKC", text).casefold().replace("\u2212", "-")
    number_marks = {mark.start() for mark in _NUMBER_MARK.finditer(folded)}
    kept = []
    for position, char in enumerate(folded):
        is_filler = char.isspace() or unicodedata.category(char).startswith("P")
        if position in number_marks or not is_filler:
            kept.append(char)
    return "".join(kept)


def _scalar(expected: Any, value: Any, schema: SchemaView) -> bool:
    if not isinstance(expected, Unquoted):
        return bool(expected == value)
    if isinstance(value, str):
        return expected == value and (schema.says_string or expected.is_code)
    if isinstance(value, bool) != isinstance(expected.value, bool):  # to Python, True == 1
        return False
    return bool(expected.value == value)


def _object(members: dict[str, Matcher], value: Any, schema: SchemaView) -> bool:
    if not isinstance(value, dict):
        return False
    for key, member in members.items():
        if not matches(member, value.get(key, ABSENT), schema.member(key)):
            return False
    return True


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
    fits = []
    for element in elements:
        fits.append([index for index, item in enumerate(value) if matches(element, item, inner)])
    return len(pair_up(fits)) == len(elements)


def _contains(part: Matcher, value: Any, schema: SchemaView) -> bool:
    if isinstance(value, list):
        inner = schema.element()
        return any(matches(part, item, inner) for item in value)
    if not isinstance(value, str):
        return False
    if part.kind == "$one_of":
        return any(_contains(choice, value, schema) for choice in part.operand)
    if part.kind == "scalar" and isinstance(part.operand, str):
        return part.operand.casefold() in value.casefold()
    return False


def _between(ends: tuple[Any, Any], value: Any, schema: SchemaView) -> bool:
    low, high = ends
    if not isinstance(low, date):
        return type(value) in (int, float) and bool(low <= value <= high)
    if not isinstance(value, str):
        return False
    moment = parse_moment(value)
    return moment is not None and _no_later(low, moment) and _no_later(moment, high)


def _no_later(first: date, second: date) -> bool:
    """Says whether `first` is no later than `second`: by day, unless both have a time of day."""
    if isinstance(first, datetime) and isinstance(second, datetime):
        return first <= second
    return first.toordinal() <= second.toordinal()


def _all(parts: tuple[Matcher, ...], value: Any, schema: SchemaView) -> bool:
    return all(matches(part, value, schema) for part in parts)


def _one_of(parts: tuple[Matcher, ...], value: Any, schema: SchemaView) -> bool:
    return any(matches(part, value, schema) for part in parts)


def _not(part: Matcher, value: Any, schema: SchemaView) -> bool:
    return not matches(part, value, schema)


def _text(text: str, value: Any, schema: SchemaView) -> bool:
    return isinstance(value, str) and loose_text(value) == loose_text(text)


def _regex(pattern: re.Pattern[str], value: Any, schema: SchemaView) -> bool:
    return isinstance(value, str) and search(pattern, value)


def _optional(part: Matcher, value: Any, schema: SchemaView) -> bool:
    return _is_absent(value) or matches(part, value, schema)


def _absent(wanted: bool, value: Any, schema: SchemaView) -> bool:
    return _is_absent(value) is wanted


def _is_absent(value: Any) -> bool:
    return value is ABSENT or value is None


def _python(function: Callable[[Any], Any], value: Any, schema: SchemaView) -> bool:
    if value is ABSENT:
        return False
    return bool(function(copy.deepcopy(value)))  # a copy, so that it can't alter the answer


# By a matcher's kind. Each takes the matcher's operand, the value and the value's schema.
_TESTS: dict[str, Callable[[Any, Any, SchemaView], bool]] = {
    "scalar": _scalar,
    "object": _object,
    "list": _list,
    "all": _all,
    "$one_of": _one_of,
    "$not": _not,
    "$text": _text,
    "$contains": _contains,
    "$regex": _regex,
    "$between": _between,
    "$unordered": _unordered,
    "$exact": _exact,
    "$optional": _optional,
    "$absent": _absent,
    "$python": _python,
}
