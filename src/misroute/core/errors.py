"""The two ways in which things go wrong: bad input, and a case that can't be scored."""

import difflib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from misroute.core.text import printable


@dataclass(frozen=True, slots=True)
class Location:
    path: Path
    line: int | None = None

    def __str__(self) -> str:
        return shown_path(self.path) + (f":{self.line}" if self.line else "")


class MisrouteError(Exception):
    """What the Python API raises. Its text says what happened, where, and what to do next."""


class InputError(MisrouteError):
    """Something that a user wrote or named is unusable. Shown without a traceback."""

    def __init__(self, problem: str, remedy: str, at: Location | None = None) -> None:
        super().__init__(problem, remedy, at)
        self.problem = problem
        self.remedy = remedy
        self.at = at

    def __str__(self) -> str:
        where = f"{self.at}: " if self.at else ""
        return printable(f"{where}{self.problem}\n  {self.remedy}", multiline=True)


class CaseError(Exception):
    """One case can't be scored: its outcome is `error`, and the other cases go on."""


def shown_path(path: Path, start: Path | None = None) -> str:
    """The path as seen from `start`, which is the working directory unless given."""
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:  # on another Windows drive
        return path.as_posix()


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A question that offers the nearest of the known names. Empty if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold()[:200], by_folded, n=1)
    return f"Did you mean `{by_folded[close[0]]}`?" if close else ""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the known names, or else lists them."""
    names = list(dict.fromkeys(known))
    if guess := did_you_mean(name, names):
        return guess
    if not names:
        return "There are none to choose from."
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"Use one of: {', '.join(names[:20])}{more}."
