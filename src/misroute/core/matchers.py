"""What every matcher can do. judging/matchers.py and operators.py have a class for each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, ClassVar, Protocol

from misroute.core.jsontext import JsonObject, Unquoted, map_values, readable
from misroute.core.text import shorten

ABSENT = object()  # the value of an argument that the model left out


class Reader(Protocol):
    """Reads what stands inside a matcher, from a case file or from a report."""

    def matcher(self, value: Any) -> "Matcher": ...

    def elements(self, value: Any) -> tuple["Matcher", ...]: ...

    def members(self, value: Any) -> dict[str, "Matcher"]: ...

    def function(self, source: str) -> Any: ...


@dataclass(frozen=True)
class Matcher:
    """One condition on a value.

    A new one needs `kind`, `example`, `meaning` and `matches`, and `read` unless it takes text.
    The other defaults claim nothing: no schema rules it out, and any edit to it may weaken a case.
    """

    kind: ClassVar[str]  # its `$` key, or one of `scalar`, `list`, `object` and `all`
    example: ClassVar[str]  # an operand, for the docs
    meaning: ClassVar[str]  # goes on from "Holds when the value", for the docs and for editors
    takes: ClassVar[str] = "text"  # goes on from "Give it", in the error for a bad operand
    form: ClassVar[JsonObject] = {}  # the JSON Schema of the operand, for editors

    operand: Any  # JSON, in which tuples stand for lists, and which may hold matchers

    @classmethod
    def read(cls, value: Any, reader: Reader) -> "Matcher":
        """Reads the operand as a case wrote it. Raises ValueError with what is wrong."""
        if not isinstance(value, str):
            raise ValueError("not text")
        return cls(str(value))

    def matches(self, value: Any) -> bool:
        """Says whether a JSON value, or `ABSENT`, meets the condition."""
        raise NotImplementedError

    # Wording

    def __str__(self) -> str:
        if self.kind.startswith("$"):
            return f"{{{self.kind}: {_shown(self.operand)}}}"
        return _shown(self.operand)

    def mismatch(self, value: Any, path: str = "") -> str:
        """Says where and how a value that does not match fails."""
        place = path or "the value"
        if value is ABSENT:
            return f"{place} is absent, expected {self}"
        text = f"{place} is {shorten(readable(value), 200)}, expected {self}"
        if why := self.explanation(value):
            text += f": {why}"
        return text

    def explanation(self, value: Any) -> str:
        """Returns what the value and the matcher don't show by themselves. It may be empty."""
        return "; ".join(dict.fromkeys(self.reasons(value)))

    def reasons(self, value: Any) -> Iterator[str]:
        if value is not ABSENT and not self.matches(value):
            yield from self.why_not(value)

    def why_not(self, value: Any) -> Iterator[str]:
        """Yields the reasons for which a value that was given does not match."""
        yield from ()

    # What is known of it without a value

    @property
    def types(self) -> set[str]:
        """The types of all values that match, if they are known and `ABSENT` doesn't match."""
        return set()

    def may_match(self, value: Any) -> bool:
        """Whether a value of an `enum` may match. It runs no function or pattern of the user's."""
        return True

    def covers(self, other: "Matcher") -> bool:
        """Whether it surely matches all that another does. Ask `narrows`, which knows more."""
        return False

    @property
    def members(self) -> Mapping[str, "Matcher"]:
        """The matchers that it applies to an object's members, by key."""
        return {}

    @property
    def elements(self) -> Sequence["Matcher"]:
        """The matchers that a list needs an element for."""
        return ()

    @property
    def parts(self) -> Sequence["Matcher"]:
        """The matchers that it applies to the value itself."""
        return ()

    def functions(self) -> Iterator[Any]:
        """Yields the user's functions that it calls, however deep inside it."""
        inner: list[Matcher] = []
        _converted(self.operand, inner.append)
        for matcher in inner:
            yield from matcher.functions()

    # What reports store. It must never change for a matcher that was released.

    def to_json(self) -> Any:
        """Returns it as a result's `checks` has it. Matchers that differ give JSON that differs."""
        operand = _converted(self.operand, lambda inner: inner.to_json())
        if self.kind.startswith("$"):
            return {self.kind: operand}
        return operand

    @classmethod
    def from_json(cls, operand: Any, reader: Reader) -> "Matcher":
        """Reads back the operand that `to_json` wrote. Its numbers come as `Unquoted`."""
        return cls.read(operand, reader)

    def fingerprint(self) -> Any:
        """Returns its share of `expectation_hash`. That is apart from `str`, which may change."""
        if isinstance(self.operand, Matcher | dict | tuple):
            return [self.kind, _converted(self.operand, lambda inner: inner.fingerprint())]
        return f"{{{self.kind}: {readable(self.operand)}}}"


def _converted(operand: Any, convert: Callable[[Matcher], Any]) -> Any:
    """Returns a copy of an operand with each of its matchers converted."""
    if isinstance(operand, Matcher):
        return convert(operand)
    if isinstance(operand, tuple):
        return [_converted(item, convert) for item in operand]
    if isinstance(operand, dict):
        return map_values(operand, lambda item: _converted(item, convert))
    return operand


def _shown(operand: Any) -> str:
    if isinstance(operand, Matcher | Unquoted | date):
        return str(operand)
    if isinstance(operand, tuple):
        return f"[{', '.join(map(_shown, operand))}]"
    if isinstance(operand, dict):
        members = [f"{key}: {_shown(item)}" for key, item in operand.items()]
        return "{" + ", ".join(members) + "}"
    return readable(operand)
