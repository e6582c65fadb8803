"""Reads and checks matchers as users write them."""

from collections.abc import Callable
from datetime import date
from typing import Any

from misroute.core.errors import InputError, Location, suggest
from misroute.core.jsontext import Unquoted, map_values
from misroute.core.matchers import Matcher, compile_pattern, has_operator, parse_moment
from misroute.files.yamlfile import locate
from misroute.tools.python import PythonSources


def read_matcher(value: Any, at: Location, python: PythonSources) -> Matcher:
    return _Reader(python).read(value, at)


def _literal(value: Any) -> Matcher:
    """Returns the matcher of this very value, whatever its keys look like."""
    if isinstance(value, dict):
        return Matcher("$exact", map_values(value, _literal))
    if isinstance(value, list):
        return Matcher("list", tuple(map(_literal, value)))
    return Matcher("scalar", value)


class _Reader:
    def __init__(self, python: PythonSources) -> None:
        self._python = python

    def read(self, value: Any, at: Location) -> Matcher:
        if isinstance(value, list):
            return Matcher("list", self._list(value, at))
        if not isinstance(value, dict):
            return Matcher("scalar", value)
        if not has_operator(value):
            return Matcher("object", self._members(value, at))
        parts = []
        for key, operand in value.items():
            parts.append(self._operator(key, operand, locate(value, key, default=at)))
        if len(parts) == 1:
            return parts[0]
        return Matcher("all", tuple(parts))

    def _operator(self, key: str, operand: Any, at: Location) -> Matcher:
        if key == "$literal":
            return _literal(operand)
        if not key.startswith("$"):
            remedy = "Put the matcher under a key of its own; for data with `$` keys, use $literal."
            raise InputError(f"the key `{key}` stands beside a matcher", remedy, at)
        if key not in _OPERANDS:
            raise InputError(f"unknown matcher `{key}`", suggest(key, [*_OPERANDS, "$literal"]), at)
        reader, wanted = _OPERANDS[key]
        try:
            return Matcher(key, reader(self, operand, at))
        except ValueError as error:
            raise InputError(f"bad {key}: {error}", f"Give it {wanted}.", at) from None

    def _list(self, value: Any, at: Location) -> tuple[Matcher, ...]:
        if not isinstance(value, list):
            raise ValueError("not a list")
        elements = []
        for index, item in enumerate(value):
            elements.append(self.read(item, locate(value, index, default=at)))
        return tuple(elements)

    def _choices(self, value: Any, at: Location) -> tuple[Matcher, ...]:
        if value == []:
            raise ValueError("an empty list matches nothing")
        return self._list(value, at)

    def _members(self, value: Any, at: Location) -> dict[str, Matcher]:
        if not isinstance(value, dict):
            raise ValueError("not a mapping")
        members = {}
        for key, item in value.items():
            members[key] = self.read(item, locate(value, key, default=at))
        return members

    def _text(self, value: Any, at: Location) -> str:
        if not isinstance(value, str):
            raise ValueError("not text")
        return str(value)

    def _regex(self, value: Any, at: Location) -> str:
        pattern = self._text(value, at)
        compile_pattern(pattern)
        return pattern

    def _flag(self, value: Any, at: Location) -> bool:
        if not (isinstance(value, Unquoted) and isinstance(value.value, bool)):
            raise ValueError("neither true nor false")
        return value.value

    def _function(self, value: Any, at: Location) -> Any:
        return self._python.function(self._text(value, at), at)

    def _range(self, value: Any, at: Location) -> tuple[Any, ...]:
        if not (isinstance(value, list) and len(value) == 2):
            raise ValueError("not a list of two")
        low, high = _end_of_range(value[0]), _end_of_range(value[1])
        are_numbers = type(low) in (int, float) and type(high) in (int, float)
        are_dates = isinstance(low, date) and isinstance(high, date)
        if not (are_numbers or are_dates):
            raise ValueError("the ends are not two numbers or two dates")
        if are_numbers or type(low) is type(high):
            is_reversed = low > high
        else:  # a date and a time compare by their days
            is_reversed = low.toordinal() > high.toordinal()
        if is_reversed:
            raise ValueError("the low end is above the high end")
        return low, high


def _end_of_range(end: Any) -> Any:
    if isinstance(end, Unquoted):
        return end.value
    return parse_moment(str(end))


_OPERANDS: dict[str, tuple[Callable[[_Reader, Any, Location], Any], str]] = {
    "$one_of": (_Reader._choices, "a list of matchers"),
    "$not": (_Reader.read, "a matcher"),
    "$text": (_Reader._text, "text"),
    "$contains": (_Reader.read, "text, or a matcher for an element"),
    "$regex": (_Reader._regex, "a Python regular expression, in single quotes"),
    "$between": (_Reader._range, "[low, high], as numbers or as ISO dates"),
    "$unordered": (_Reader._list, "a list of matchers"),
    "$exact": (_Reader._members, "a mapping of keys to matchers"),
    "$optional": (_Reader.read, "a matcher"),
    "$absent": (_Reader._flag, "true or false"),
    "$python": (_Reader._function, "a function, as `file.py:NAME`"),
}
