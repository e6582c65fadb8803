"""Writing to pytest's terminal."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from misroute.core.answers import Outcome
from misroute.core.text import count, printable

_UNSCORED = tuple(f": {outcome}" for outcome in Outcome if not outcome.scored)
_LINE = re.compile(r" \(line \d+\)")
_MOST_WARNINGS = 10


class Failure:
    """A failure's text in the form that pytest prints. Its first line serves in summaries."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.reprcrash = _Headline(text.partition("\n")[0])

    def toterminal(self, writer: Any) -> None:
        writer.line(self.reprcrash.message, red=True, bold=True)
        writer.line(self._text.partition("\n")[2])

    def __str__(self) -> str:
        return self._text


@dataclass(frozen=True)
class _Headline:
    message: str

    def __str__(self) -> str:
        return self.message


@contextmanager
def repeats_folded(terminal: Any, ours: Container[str]) -> Iterator[list[str]]:
    """While pytest prints failures, hides those that are unscored for a reason already shown.

    They still count as failures, and JUnit files have each in full. Yields notes on what is hidden.
    """
    failed = terminal.stats.get("failed", [])
    everything = list(failed)
    first: dict[str, Any] = {}
    repeats: Counter[str] = Counter()
    failed.clear()
    for report in everything:
        headline, _, reason = str(report.longrepr).partition("\n")
        reason = _LINE.sub("", reason)
        foldable = report.nodeid in ours and headline.endswith(_UNSCORED)
        if foldable and first.setdefault(reason, report) is not report:
            repeats[reason] += 1
        else:
            failed.append(report)
    notes = []
    for reason, number in repeats.items():
        cases = count(number, "more case")
        notes.append(f"{cases} failed for the same reason as {first[reason].head_line}.")
    try:
        yield notes
    finally:
        failed[:] = everything


def write_section(terminal: Any, lines: Sequence[str], warnings: Sequence[str]) -> None:
    if lines or warnings:
        terminal.write_sep("=", "misroute")
    for line in lines:
        terminal.write_line(printable(line))
    for warning in warnings[:_MOST_WARNINGS]:
        terminal.write_line(printable(f"warning: {warning}"), yellow=True)
    if len(warnings) > _MOST_WARNINGS:
        terminal.write_line(f"and {count(len(warnings) - _MOST_WARNINGS, 'more warning')}")
