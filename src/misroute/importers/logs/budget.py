"""How much of a log a suite has room for."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from misroute.core import limits

_INDENT = 12  # bytes that YAML puts before a line, about


class Size(NamedTuple):
    """What a value takes up in a case file. Both figures err on the high side."""

    bytes: int = 0
    values: int = 0


def size_of(value: Any) -> Size:
    text = json.dumps(value)
    values = _count(value)
    return Size(len(text) + _INDENT * (values // 2 + text.count("\\n")), values)


def _count(value: Any) -> int:
    if isinstance(value, dict):
        return 1 + len(value) + sum(map(_count, value.values()))
    if isinstance(value, list):
        return 1 + sum(map(_count, value))
    return 1


@dataclass(frozen=True)
class Budget:
    cases: int
    bytes: int
    values: int

    def __str__(self) -> str:
        return f"{self.cases:,} cases, {self.bytes // limits.MB} MB or {self.values:,} values"

    def share(self, size: Size, cases: int = 0) -> float:
        """Returns the part of the budget that something takes, by whichever measure is largest."""
        return max(cases / self.cases, size.bytes / self.bytes, size.values / self.values)


# A log that could be read whole keeps all its cases, unless they are far larger than the log.
WHOLE = Budget(limits.VALUES, 2 * limits.FILE_BYTES, 2 * limits.VALUES)
# A larger one keeps what is quick to check, and light on memory.
SAMPLED = Budget(5000, 8 * limits.MB, 200_000)
