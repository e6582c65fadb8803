"""A report's results by column. Every figure and every comparison is of one column."""

from collections import defaultdict
from typing import NamedTuple

from misroute.core.results import Key, Report, Result


class Column(NamedTuple):
    """One suite's results for one model, without a variant or with one."""

    suite: str
    model: str
    variant: str | None

    @classmethod
    def of(cls, key: Key) -> "Column":
        return cls(key.suite, key.model, key.variant)

    def __str__(self) -> str:
        if self.variant is None:
            return f"{self.suite}[{self.model}]"
        return f"{self.suite}[{self.model}+{self.variant}]"

    @property
    def sort_key(self) -> tuple[str, str, str]:
        return (self.suite, self.model, self.variant or "")


def by_column(report: Report) -> dict[Column, dict[str, Result]]:
    """The results by column, in order, and then by case id."""
    found: dict[Column, dict[str, Result]] = defaultdict(dict)
    for result in report.results:
        found[Column.of(result.key)][result.case] = result
    return dict(sorted(found.items(), key=lambda item: item[0].sort_key))


def is_scored(result: Result) -> bool:
    return result.passed is not None and result.selected is not None
