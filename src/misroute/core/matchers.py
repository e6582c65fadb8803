"""A matcher: what a value must be like. `suites` reads them, and `judging` applies them."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any

import regex

from misroute.core.jsontext import Unquoted, composed, readable

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# A brace that belongs to no escape and no count. In `/users/{id}`, `regex` would see a fuzzy match.
_PLAIN_BRACE = regex.compile(r"(?:\\[pPN]\{|\\.|\{\d*,?\d*\})(*SKIP)(*FAIL)|\{")


@dataclass(frozen=True, slots=True)
class Matcher:
    """One condition on a value.

    `kind` is a `$` key, or one of `scalar`, `list`, `object` and `all` (several `$` keys).
    """

    kind: str
    operand: Any

    def __str__(self) -> str:
        if self.kind == "all":
            members = []
            for part in self.operand:
                members.append(str(part)[1:-1])  # without its own braces
            return _braced(members)
        text = _show(self.operand)
        if self.kind.startswith("$"):
            return f"{{{self.kind}: {text}}}"
        return text


def has_operator(mapping: dict[str, Any]) -> bool:
    """Whether a mapping that a case wrote is a matcher such as `{$regex: ...}`, and not data."""
    return any(key.startswith("$") for key in mapping)


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str) -> regex.Pattern[str]:
    """Compiles a `$regex`, or a pattern of a schema. Raises ValueError if it is not valid."""
    try:
        return regex.compile(_PLAIN_BRACE.sub(r"\\{", composed(pattern)))
    except (regex.error, OverflowError, RecursionError) as error:
        raise ValueError(error) from None


def parse_moment(text: str) -> date | datetime | None:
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


def _show(operand: Any) -> str:
    if isinstance(operand, Matcher | Unquoted | date):
        return str(operand)
    if isinstance(operand, tuple):
        return f"[{', '.join(map(_show, operand))}]"
    if isinstance(operand, dict):
        members = []
        for key, item in operand.items():
            members.append(f"{key}: {_show(item)}")
        return _braced(members)
    return readable(getattr(operand, "source", operand))


def _braced(members: list[str]) -> str:
    return "{" + ", ".join(members) + "}"
