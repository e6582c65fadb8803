"""Applies a matcher to a value."""

import copy
from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from typing import Any

from misroute.core.jsontext import composed, is_same_scalar, readable
from misroute.core.matchers import Matcher, parse_moment
from misroute.core.schemas import look_up
from misroute.core.text import shorten
from misroute.judging.assignment import find_fits, pair_up
from misroute.judging.loose_text import is_same_text, punctuation_fault
from misroute.judging.patterns import search

ABSENT = object()  # the value of an argument that the model left out

_LAST_MINUTE = time(23, 59)


def matches(matcher: Matcher, value: Any) -> bool:
    """Says whether a value matches."""
    return _TESTS[matcher.kind](matcher.operand, value)


def mismatch(matcher: Matcher, value: Any, path: str = "") -> str:
    """Says where and how a value fails a matcher that it does not match."""
    if matcher.kind in ("object", "$exact") and isinstance(value, dict):
        for key, member in matcher.operand.items():
            inner_value = look_up(value, key, ABSENT)
            if not matches(member, inner_value):
                inner_path = f"{path}.{key}" if path else key
                return mismatch(member, inner_value, inner_path)
    place = path or "the value"
    if value is ABSENT:
        return f"{place} is absent, expected {matcher}"
    text = f"{place} is {shorten(readable(value), 200)}, expected {matcher}"
    if why := explanation(matcher, value):
        text += f": {why}"
    return text


def explanation(matcher: Matcher, value: Any) -> str:
    """Returns what a failed `$python` or `$text` in the matcher has to add. It may be empty."""
    return "; ".join(dict.fromkeys(_reasons(matcher, value)))


def _reasons(matcher: Matcher, value: Any) -> Iterator[str]:
    kind, operand = matcher.kind, matcher.operand
    if value is ABSENT:
        return
    if kind == "$python":
        holds, reason = _ask(operand, value)
        if reason and not holds:
            yield shorten(reason, 400)
    elif matches(matcher, value):
        return
    elif kind == "$text" and (fault := punctuation_fault(str(value), operand)):
        yield fault
    for part in _parts(matcher, value):
        yield from _reasons(*part)


def _parts(matcher: Matcher, value: Any) -> Iterator[tuple[Matcher, Any]]:
    """Yields the inner matchers that could have failed this one, each with what it was given."""
    kind, operand = matcher.kind, matcher.operand
    if kind in ("all", "$one_of"):
        for part in operand:
            yield part, value
    elif kind == "$optional":
        yield operand, value
    elif kind in ("object", "$exact") and isinstance(value, dict):
        for key, member in operand.items():
            yield member, look_up(value, key, ABSENT)
    elif kind in ("list", "$unordered") and isinstance(value, list) and len(value) == len(operand):
        for element, item in zip(operand, value, strict=True):
            if kind == "list":
                yield element, item
            else:
                yield Matcher("$contains", element), value
    elif kind == "$contains" and isinstance(value, list):
        for item in value:
            yield operand, item


def _scalar(expected: Any, value: Any) -> bool:
    return is_same_scalar(expected, value)


def _object(members: dict[str, Matcher], value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return all(matches(member, look_up(value, key, ABSENT)) for key, member in members.items())


def _exact(members: dict[str, Matcher], value: Any) -> bool:
    if not _object(members, value):
        return False
    return set(map(composed, value)) <= set(map(composed, members))


def _list(elements: tuple[Matcher, ...], value: Any) -> bool:
    if not (isinstance(value, list) and len(value) == len(elements)):
        return False
    return all(matches(each, item) for each, item in zip(elements, value, strict=True))


def _unordered(elements: tuple[Matcher, ...], value: Any) -> bool:
    if not (isinstance(value, list) and len(value) == len(elements)):
        return False
    fits = find_fits(elements, value, lambda element, item: matches(element, item))
    return len(pair_up(fits)) == len(elements)


def _contains(part: Matcher, value: Any) -> bool:
    if isinstance(value, list):
        return any(matches(part, item) for item in value)
    if not isinstance(value, str):
        return False
    if part.kind == "$one_of":
        return any(_contains(choice, value) for choice in part.operand)
    if part.kind == "scalar" and isinstance(part.operand, str):
        return _caseless(part.operand) in _caseless(value)
    return False


def _caseless(text: str) -> str:
    return composed(composed(text).casefold())


def _between(ends: tuple[Any, Any], value: Any) -> bool:
    low, high = ends
    if not isinstance(low, date):
        return type(value) in (int, float) and bool(low <= value <= high)
    if not isinstance(value, str):
        return False
    moment = parse_moment(value)
    if moment is None:
        return False
    first = last = moment
    if not isinstance(moment, datetime):  # all of the day must lie in the range
        if isinstance(low, datetime):
            first = datetime.combine(moment, time.min, low.tzinfo)
        if isinstance(high, datetime):
            last = datetime.combine(moment, _LAST_MINUTE, high.tzinfo)
    return _no_later(low, first) and _no_later(last, high)


def _no_later(first: date, second: date) -> bool:
    """Says whether `first` is no later than `second`: by day, unless both have a time of day."""
    if isinstance(first, datetime) and isinstance(second, datetime):
        return first <= second
    return first.toordinal() <= second.toordinal()


def _all(parts: tuple[Matcher, ...], value: Any) -> bool:
    return all(matches(part, value) for part in parts)


def _one_of(parts: tuple[Matcher, ...], value: Any) -> bool:
    return any(matches(part, value) for part in parts)


def _not(part: Matcher, value: Any) -> bool:
    return not matches(part, value)


def _text(text: str, value: Any) -> bool:
    return isinstance(value, str) and is_same_text(value, text)


def _regex(pattern: str, value: Any) -> bool:
    return isinstance(value, str) and search(pattern, value)


def _optional(part: Matcher, value: Any) -> bool:
    return _is_absent(value) or matches(part, value)


def _absent(wanted: bool, value: Any) -> bool:
    return _is_absent(value) is wanted


def _is_absent(value: Any) -> bool:
    return value is ABSENT or value is None


def _python(function: Callable[[Any], Any], value: Any) -> bool:
    return value is not ABSENT and _ask(function, value)[0]


def _ask(function: Callable[[Any], Any], value: Any) -> tuple[bool, str]:
    """Returns a `$python` function's verdict, and its reason if it gave the two as a pair."""
    returned = function(copy.deepcopy(value))  # a copy, so that it can't alter the answer
    if isinstance(returned, tuple) and len(returned) == 2:
        verdict, reason = returned
        if type(verdict).__name__ in ("bool", "bool_"):  # numpy's are no subclass of bool
            return bool(verdict), str(reason or "")
    return bool(returned), ""


# By a matcher's kind. Each takes the matcher's operand and the value.
_TESTS: dict[str, Callable[[Any, Any], bool]] = {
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
