"""The matchers that a case names by a `$` key, each in one class.

To add one, write its class here. core/matchers.py says what it needs.
"""

import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from typing import Any, ClassVar, TypeVar

from misroute.core.jsontext import (
    JsonObject,
    Unquoted,
    composed,
    map_values,
)
from misroute.core.matchers import ABSENT, Matcher, Reader
from misroute.core.text import shorten
from misroute.judging.assignment import find_fits, pair_up
from misroute.judging.matchers import (
    MATCHER_FORM,
    List,
    Object,
    OneOf,
    Scalar,
    choices_of,
    is_plain_text,
    narrows,
)
from misroute.judging.texts import compile_pattern, is_same_text, punctuation_fault, search

OPERATORS: dict[str, type[Matcher]] = {OneOf.kind: OneOf}

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LAST_MINUTE = time(23, 59)
_M = TypeVar("_M", bound=Matcher)


def operator(matcher: type[_M]) -> type[_M]:
    """Makes a class known to cases, reports, the docs and the schemas for editors."""
    OPERATORS[matcher.kind] = matcher
    return matcher


class _Wrapper(Matcher):
    """A matcher whose operand is another."""

    takes = "a matcher"
    form: ClassVar[JsonObject] = {"allOf": [MATCHER_FORM]}
    operand: Matcher

    @classmethod
    def read(cls, value: Any, reader: Reader) -> Matcher:
        return cls(reader.matcher(value))


@operator
class Not(_Wrapper):
    kind = "$not"
    example = "m"
    meaning = "does not match this, which is usually true of an absent value"

    def matches(self, value: Any) -> bool:
        return not self.operand.matches(value)

    @property
    def parts(self) -> Sequence[Matcher]:
        return (self.operand,)

    def covers(self, other: Matcher) -> bool:
        return isinstance(other, Not) and narrows(self.operand, other.operand)


@operator
class Text(Matcher):
    kind = "$text"
    example = "New York"
    meaning = "is the same text, ignoring case, spacing and the punctuation of a sentence"
    form: ClassVar[JsonObject] = {"type": ["string", "number"]}

    def matches(self, value: Any) -> bool:
        return isinstance(value, str) and is_same_text(value, self.operand)

    may_match = matches

    def why_not(self, value: Any) -> Iterator[str]:
        if fault := punctuation_fault(str(value), self.operand):
            yield fault

    @property
    def types(self) -> set[str]:
        return {"string"}

    def covers(self, other: Matcher) -> bool:
        return is_plain_text(other) and self.matches(other.operand)


@operator
class Contains(_Wrapper):
    kind = "$contains"
    example = "x"
    takes = "text, or a matcher for an element"
    meaning = "has this substring, in upper or lower case, or is a list with a matching element"

    def matches(self, value: Any) -> bool:
        if isinstance(value, list):
            return any(self.operand.matches(item) for item in value)
        if not isinstance(value, str):
            return False
        for choice in choices_of(self.operand):
            is_text = isinstance(choice.operand, str) and isinstance(choice, Scalar)
            if is_text and _caseless(str(choice.operand)) in _caseless(value):
                return True
        return False

    def why_not(self, value: Any) -> Iterator[str]:
        if isinstance(value, list):
            for item in value:
                yield from self.operand.reasons(item)

    @property
    def types(self) -> set[str]:
        if isinstance(self.operand, Scalar | OneOf):
            return {"array", "string"}
        return {"array"}

    @property
    def elements(self) -> Sequence[Matcher]:
        return (self.operand,)

    def covers(self, other: Matcher) -> bool:
        if isinstance(other, Contains):
            are_texts = all(map(is_plain_text, choices_of(self.operand)))
            return are_texts and narrows(other.operand, self.operand)
        return is_plain_text(other) and self.matches(other.operand)


@operator
class Regex(Matcher):
    kind = "$regex"
    example = "r"
    takes = "a Python regular expression, in single quotes"
    meaning = r"has a match for this Python regular expression, which may use `\p{L}` and the like"
    form = Text.form

    @classmethod
    def read(cls, value: Any, reader: Reader) -> Matcher:
        matcher = super().read(value, reader)
        compile_pattern(matcher.operand)
        return matcher

    def matches(self, value: Any) -> bool:
        return isinstance(value, str) and search(self.operand, value)

    @property
    def types(self) -> set[str]:
        return {"string"}


@operator
class Between(Matcher):
    kind = "$between"
    example = "[low, high]"
    takes = "[low, high], as numbers or as ISO dates"
    meaning = "is a number or an ISO date in this range, ends included"
    form: ClassVar[JsonObject] = {"type": "array", "minItems": 2, "maxItems": 2}

    @classmethod
    def read(cls, value: Any, reader: Reader) -> Matcher:
        if not (isinstance(value, list) and len(value) == 2):
            raise ValueError("not a list of two")
        low, high = map(_end_of_range, value)
        are_numbers = type(low) in (int, float) and type(high) in (int, float)
        are_dates = isinstance(low, date) and isinstance(high, date)
        if not (are_numbers or are_dates):
            raise ValueError("the ends are not two numbers or two dates")
        if (are_numbers and low > high) or (are_dates and not _no_later(low, high)):
            raise ValueError("the low end is above the high end")
        return cls((low, high))

    def matches(self, value: Any) -> bool:
        low, high = self.operand
        if not isinstance(low, date):
            return type(value) in (int, float) and bool(low <= value <= high)
        if not isinstance(value, str):
            return False
        moment = _moment(value)
        if moment is None:
            return False
        first = last = moment
        if not isinstance(moment, datetime):  # all of the day must lie in the range
            if isinstance(low, datetime):
                first = datetime.combine(moment, time.min, low.tzinfo)
            if isinstance(high, datetime):
                last = datetime.combine(moment, _LAST_MINUTE, high.tzinfo)
        return _no_later(low, first) and _no_later(last, high)

    @property
    def types(self) -> set[str]:
        if isinstance(self.operand[0], date):
            return {"string"}
        return {"integer", "number"}

    def covers(self, other: Matcher) -> bool:
        if isinstance(other, Between):
            (low, high), (other_low, other_high) = self.operand, other.operand
            return _is_at_most(low, other_low) and _is_at_most(other_high, high)
        return is_plain_text(other) and self.matches(other.operand)

    def to_json(self) -> Any:
        return {self.kind: [str(end) for end in self.operand]}

    @classmethod
    def from_json(cls, operand: Any, reader: Reader) -> Matcher:
        low, high = (_moment(end) or Unquoted(end).value for end in operand)
        return cls((low, high))


@operator
class Unordered(List):
    kind = "$unordered"
    example = "[m, ...]"
    takes = "a list of matchers"
    meaning = "is a list of just these, in any order"
    form: ClassVar[JsonObject] = {"type": "array", "items": MATCHER_FORM}

    def matches(self, value: Any) -> bool:
        if not self._is_as_long(value):
            return False
        fits = find_fits(self.elements, value, lambda element, item: element.matches(item))
        return len(pair_up(fits)) == len(value)

    def why_not(self, value: Any) -> Iterator[str]:
        if self._is_as_long(value):
            for element in self.elements:
                yield from Contains(element).reasons(value)

    def covers(self, other: Matcher) -> bool:
        if not isinstance(other, List) or len(other.elements) != len(self.elements):
            return False
        fits = find_fits(other.elements, self.elements, narrows)
        return len(pair_up(fits)) == len(self.elements)


@operator
class Exact(Object):
    kind = "$exact"
    example = "{k: m}"
    takes = "a mapping of keys to matchers"
    meaning = "is an object with these keys and no others"
    form: ClassVar[JsonObject] = {"type": "object", "additionalProperties": MATCHER_FORM}

    def matches(self, value: Any) -> bool:
        if not super().matches(value):
            return False
        return set(map(composed, value)) <= set(map(composed, self.members))

    def covers(self, other: Matcher) -> bool:
        has_same_keys = isinstance(other, Exact) and other.members.keys() == self.members.keys()
        return has_same_keys and super().covers(other)


@operator
class Optional(_Wrapper):
    kind = "$optional"
    example = "m"
    meaning = "is absent, is null or matches this"

    def matches(self, value: Any) -> bool:
        return _is_absent(value) or self.operand.matches(value)

    def why_not(self, value: Any) -> Iterator[str]:
        return self.operand.reasons(value)

    @property
    def parts(self) -> Sequence[Matcher]:
        return (self.operand,)

    def covers(self, other: Matcher) -> bool:
        if isinstance(other, Optional):
            return narrows(other.operand, self)
        if isinstance(other, Absent):
            return bool(other.operand)
        return narrows(other, self.operand)


@operator
class Absent(Matcher):
    kind = "$absent"
    example = "true"
    takes = "true or false"
    meaning = "is absent or null. With `false`, it must be given"
    form: ClassVar[JsonObject] = {"type": "boolean"}

    @classmethod
    def read(cls, value: Any, reader: Reader) -> Matcher:
        if not (isinstance(value, Unquoted) and isinstance(value.value, bool)):
            raise ValueError("neither true nor false")
        return cls(value.value)

    def matches(self, value: Any) -> bool:
        return _is_absent(value) is self.operand

    def covers(self, other: Matcher) -> bool:
        if self.operand:
            return other.types == {"null"}
        return bool(other.types) and "null" not in other.types


@operator
@dataclass(frozen=True)
class Python(Matcher):
    kind = "$python"
    example = "file.py:NAME"
    takes = "a function, as `file.py:NAME`"
    meaning = "makes this function return a true value"
    form: ClassVar[JsonObject] = {"type": "string"}

    function: Any = field(default=None, compare=False)  # a report has only its source

    @classmethod
    def read(cls, value: Any, reader: Reader) -> Matcher:
        source = super().read(value, reader).operand
        return cls(source, reader.function(source))

    def matches(self, value: Any) -> bool:
        return value is not ABSENT and self._ask(value)[0]

    def reasons(self, value: Any) -> Iterator[str]:
        if value is not ABSENT:
            holds, reason = self._ask(value)
            if reason and not holds:
                yield shorten(reason, 400)

    def functions(self) -> Iterator[Any]:
        yield self.function

    def _ask(self, value: Any) -> tuple[bool, str]:
        """Returns the function's verdict, and its reason if it gave the two as a pair."""
        returned = self.function(copy.deepcopy(value))  # a copy, so that it can't alter the answer
        if isinstance(returned, tuple) and len(returned) == 2:
            verdict, reason = returned
            if type(verdict).__name__ in ("bool", "bool_"):  # numpy's are no subclass of bool
                return bool(verdict), str(reason or "")
        return bool(returned), ""


@operator
class Literal(Matcher):
    """It is only read: other matchers then stand for it."""

    kind = "$literal"
    example = "v"
    meaning = "equals this, whose keys are never read as matchers"

    @classmethod
    def read(cls, value: Any, reader: Reader) -> Matcher:
        if isinstance(value, dict):
            return Exact(map_values(value, lambda member: cls.read(member, reader)))
        if isinstance(value, list):
            return List(tuple(cls.read(item, reader) for item in value))
        return Scalar(value)


def _is_absent(value: Any) -> bool:
    return value is ABSENT or value is None


def _caseless(text: str) -> str:
    return composed(composed(text).casefold())


def _end_of_range(end: Any) -> Any:
    if isinstance(end, Unquoted):
        return end.value
    return _moment(str(end))


def _moment(text: str) -> date | datetime | None:
    """Reads an ISO date, or a date and time, which is in UTC unless it says otherwise."""
    if not _ISO_DATE.match(text):
        return None
    try:
        if len(text) == len("2026-08-01"):
            return date.fromisoformat(text)
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    if moment.tzinfo is None:
        return moment.replace(tzinfo=UTC)
    return moment


def _no_later(first: date, second: date) -> bool:
    """Says whether `first` is no later than `second`: by day, unless both have a time of day."""
    if isinstance(first, datetime) and isinstance(second, datetime):
        return first <= second
    return first.toordinal() <= second.toordinal()


def _is_at_most(first: Any, second: Any) -> bool:
    """Compares two ends of ranges. Times must be in order by their days too, as dates meet them."""
    if isinstance(first, date) or isinstance(second, date):
        if type(first) is not type(second):
            return False
        if first.toordinal() > second.toordinal():
            return False
    return bool(first <= second)
