"""Applies a matcher to a value."""

import copy
import re
import unicodedata
from collections.abc import Callable, Iterator
from datetime import date, datetime
from typing import Any

from misroute.core.jsontext import readable
from misroute.core.matchers import Matcher, parse_moment
from misroute.core.scalars import Unquoted
from misroute.core.schemas import SchemaView
from misroute.core.text import shorten
from misroute.judging.assignment import find_fits, pair_up
from misroute.judging.patterns import search

ABSENT = object()  # the value of an argument that the model left out
TEXT_SCHEMA = SchemaView(None, [{"type": "string"}])

# A minus sign that starts a number, or a point within one.
_NUMBER_MARK = re.compile(r"(?<![a-z0-9])-(?=\.?\d)|(?<![a-z.])\.(?=\d)")
_BETWEEN_DIGITS = re.compile(r"\d([\W_]*)(?=\d)")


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
    text = f"{place} is {shorten(readable(value), 200)}, expected {matcher}"
    if why := explanation(matcher, value, schema):
        text += f": {why}"
    return text


def explanation(matcher: Matcher, value: Any, schema: SchemaView) -> str:
    """Returns what a failed `$python` or `$text` in the matcher has to add. It may be empty."""
    return "; ".join(dict.fromkeys(_reasons(matcher, value, schema)))


def _reasons(matcher: Matcher, value: Any, schema: SchemaView) -> Iterator[str]:
    kind, operand = matcher.kind, matcher.operand
    if value is ABSENT:
        return
    if kind == "$python":
        holds, reason = _ask(operand, value)
        if reason and not holds:
            yield shorten(reason, 400)
    elif matches(matcher, value, schema):
        return
    elif kind == "$text" and isinstance(value, str) and loose_text(value) == loose_text(operand):
        yield "punctuation between digits counts"
    for part in _parts(matcher, value, schema):
        yield from _reasons(*part)


def _parts(
    matcher: Matcher, value: Any, schema: SchemaView
) -> Iterator[tuple[Matcher, Any, SchemaView]]:
    """Yields the inner matchers that could have failed this one, each with what it was given."""
    kind, operand = matcher.kind, matcher.operand
    if kind in ("all", "$one_of"):
        for part in operand:
            yield part, value, schema
    elif kind == "$optional":
        yield operand, value, schema
    elif kind in ("object", "$exact") and isinstance(value, dict):
        for key, member in operand.items():
            yield member, value.get(key, ABSENT), schema.member(key)
    elif kind in ("list", "$unordered") and isinstance(value, list) and len(value) == len(operand):
        for element, item in zip(operand, value, strict=True):
            if kind == "list":
                yield element, item, schema.element()
            else:
                yield Matcher("$contains", element), value, schema
    elif kind == "$contains" and isinstance(value, list):
        for item in value:
            yield operand, item, schema.element()


def loose_text(text: str) -> str:
    """Returns what `$text` compares first: the text without case, spacing or punctuation.

    A number keeps its sign and its point.
    """
    folded = _folded(text)
    number_marks = {mark.start() for mark in _NUMBER_MARK.finditer(folded)}
    kept = []
    for position, char in enumerate(folded):
        is_filler = char.isspace() or unicodedata.category(char).startswith("P")
        if position in number_marks or not is_filler:
            kept.append(char)
    return "".join(kept)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("\u2212", "-")


def _digits_part_alike(first: str, second: str) -> bool:
    """Says whether two loosely equal texts have the same punctuation between their digits.

    Spacing alone fits whatever the other has there, so `555 0100` is `555-0100` and `5550100`.
    """
    first_gaps = _BETWEEN_DIGITS.findall(_folded(first))
    second_gaps = _BETWEEN_DIGITS.findall(_folded(second))
    for one, other in zip(first_gaps, second_gaps, strict=False):
        if not (one.isspace() or other.isspace()) and _marks(one) != _marks(other):
            return False
    return True


def _marks(gap: str) -> list[str]:
    """Returns what stands between two digits, without spacing, and with every dash as a hyphen."""
    marks = []
    for char in gap:
        if unicodedata.category(char) == "Pd":
            marks.append("-")
        elif not char.isspace():
            marks.append(char)
    return marks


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
    fits = find_fits(elements, value, lambda element, item: matches(element, item, inner))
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
    if not isinstance(value, str) or loose_text(value) != loose_text(text):
        return False
    return _digits_part_alike(value, text)


def _regex(pattern: re.Pattern[str], value: Any, schema: SchemaView) -> bool:
    return isinstance(value, str) and search(pattern, value)


def _optional(part: Matcher, value: Any, schema: SchemaView) -> bool:
    return _is_absent(value) or matches(part, value, schema)


def _absent(wanted: bool, value: Any, schema: SchemaView) -> bool:
    return _is_absent(value) is wanted


def _is_absent(value: Any) -> bool:
    return value is ABSENT or value is None


def _python(function: Callable[[Any], Any], value: Any, schema: SchemaView) -> bool:
    return value is not ABSENT and _ask(function, value)[0]


def _ask(function: Callable[[Any], Any], value: Any) -> tuple[bool, str]:
    """Returns a `$python` function's verdict, and its reason if it gave the two as a pair."""
    returned = function(copy.deepcopy(value))  # a copy, so that it can't alter the answer
    if isinstance(returned, tuple) and len(returned) == 2:
        verdict, reason = returned
        if type(verdict).__name__ in ("bool", "bool_"):  # numpy's are no subclass of bool
            return bool(verdict), str(reason or "")
    return bool(returned), ""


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
