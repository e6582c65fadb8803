"""The matchers of plain values, and the two that combine others. operators.py has the rest."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from misroute.core.jsontext import (
    JsonObject,
    Unquoted,
    compact,
    is_same_scalar,
    readable,
)
from misroute.core.matchers import ABSENT, Matcher, Reader
from misroute.core.schemas import look_up, types_met_by

MATCHER_FORM = {"$ref": "#/definitions/Matcher"}  # in the schemas for editors


class Scalar(Matcher):
    kind = "scalar"

    def matches(self, value: Any) -> bool:
        return is_same_scalar(self.operand, value)

    may_match = matches

    @property
    def types(self) -> set[str]:
        if isinstance(self.operand, Unquoted):
            return {"string", *types_met_by(self.operand.value)}
        return types_met_by(self.operand)

    def to_json(self) -> Any:
        if isinstance(self.operand, Unquoted):
            return {"$unquoted": str(self.operand)}
        return self.operand

    def fingerprint(self) -> Any:
        if isinstance(self.operand, Unquoted):
            return str(self.operand)
        return readable(self.operand)


class Object(Matcher):
    """A mapping whose members must match. Other keys are free."""

    kind = "object"
    operand: dict[str, Matcher]

    @classmethod
    def read(cls, value: Any, reader: Reader) -> Matcher:
        return cls(reader.members(value))

    def matches(self, value: Any) -> bool:
        if not isinstance(value, dict):
            return False
        return all(each.matches(look_up(value, key, ABSENT)) for key, each in self.members.items())

    def mismatch(self, value: Any, path: str = "") -> str:
        if isinstance(value, dict):
            for key, member in self.members.items():
                inner_value = look_up(value, key, ABSENT)
                if not member.matches(inner_value):
                    inner_path = f"{path}.{key}" if path else key
                    return member.mismatch(inner_value, inner_path)
        return super().mismatch(value, path)

    def why_not(self, value: Any) -> Iterator[str]:
        if isinstance(value, dict):
            for key, member in self.members.items():
                yield from member.reasons(look_up(value, key, ABSENT))

    @property
    def types(self) -> set[str]:
        return {"object"}

    @property
    def members(self) -> Mapping[str, Matcher]:
        return self.operand

    def covers(self, other: Matcher) -> bool:
        if not isinstance(other, Object):
            return False
        return all(narrows(other.operand.get(key), each) for key, each in self.members.items())


class List(Matcher):
    """A list of just these elements, in this order."""

    kind = "list"
    operand: tuple[Matcher, ...]

    @classmethod
    def read(cls, value: Any, reader: Reader) -> Matcher:
        return cls(reader.elements(value))

    def matches(self, value: Any) -> bool:
        if not self._is_as_long(value):
            return False
        return all(each.matches(item) for each, item in zip(self.elements, value, strict=True))

    def why_not(self, value: Any) -> Iterator[str]:
        if self._is_as_long(value):
            for element, item in zip(self.elements, value, strict=True):
                yield from element.reasons(item)

    @property
    def types(self) -> set[str]:
        return {"array"}

    @property
    def elements(self) -> Sequence[Matcher]:
        return self.operand

    def covers(self, other: Matcher) -> bool:
        if type(other) is not List or len(other.elements) != len(self.elements):
            return False
        return all(map(narrows, other.elements, self.elements))

    def _is_as_long(self, value: Any) -> bool:
        return isinstance(value, list) and len(value) == len(self.elements)


class _Combination(Matcher):
    """Several matchers of one value."""

    operand: tuple[Matcher, ...]

    @classmethod
    def read(cls, value: Any, reader: Reader) -> Matcher:
        if value == []:
            raise ValueError("an empty list matches nothing")
        return cls(reader.elements(value))

    def why_not(self, value: Any) -> Iterator[str]:
        for part in self.parts:
            yield from part.reasons(value)

    @property
    def parts(self) -> Sequence[Matcher]:
        return self.operand


class All(_Combination):
    """Several `$` keys in one mapping."""

    kind = "all"

    def matches(self, value: Any) -> bool:
        return all(part.matches(value) for part in self.parts)

    def __str__(self) -> str:
        without_braces = [str(part)[1:-1] for part in self.parts]
        return "{" + ", ".join(without_braces) + "}"

    def to_json(self) -> Any:
        return {"$all": super().to_json()}


class OneOf(_Combination):
    kind = "$one_of"
    example = "[m, ...]"
    takes = "a list of matchers"
    meaning = "matches one of these"
    form: ClassVar[JsonObject] = {"type": "array", "items": MATCHER_FORM, "minItems": 1}

    def matches(self, value: Any) -> bool:
        return any(choice.matches(value) for choice in self.parts)


def narrows(new: Matcher | None, old: Matcher | None) -> bool:
    """Whether `old` accepts every value that `new` does. None accepts any. In doubt, it says no."""
    if old is None:
        return True
    if new is None:
        return False
    if _identity(new) == _identity(old):
        return True
    if isinstance(old, All):
        return all(narrows(new, part) for part in old.parts)
    if isinstance(new, All):
        return any(narrows(part, old) for part in new.parts)
    if isinstance(new, OneOf):
        listed = set(map(_identity, choices_of(old)))  # so that a long list compares quickly
        return all(_identity(choice) in listed or narrows(choice, old) for choice in new.parts)
    if isinstance(old, OneOf):
        return any(narrows(new, choice) for choice in old.parts)
    return old.covers(new)


def is_plain_text(matcher: Matcher) -> bool:
    """Whether it matches one text and nothing else, which an unquoted number doesn't."""
    return isinstance(matcher, Scalar) and type(matcher.operand) is str


def _identity(matcher: Matcher) -> str:
    """A text that tells `1` from `"1"`, as comparing two matchers does not."""
    return compact(matcher.to_json())


def choices_of(matcher: Matcher) -> Iterator[Matcher]:
    """Yields the choices of a `$one_of`, or any other matcher itself."""
    if isinstance(matcher, OneOf):
        for choice in matcher.parts:
            yield from choices_of(choice)
    else:
        yield matcher
