"""The two ways in which things go wrong: bad input, and a case that can't be scored."""

import difflib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from misroute.core.text import listing, printable


@dataclass(frozen=True, slots=True)
class Location:
    path: Path
    line: int | None = None

    def __str__(self) -> str:
        if self.line:
            return f"{shown_path(self.path)}:{self.line}"
        return shown_path(self.path)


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
        text = f"{self.problem}\n  {self.remedy}"
        if self.at:
            text = f"{self.at}: {text}"
        return printable(text, multiline=True)


class CaseError(Exception):
    """One case can't be scored: its outcome is `error`, and the other cases go on."""


def shown_path(path: Path, start: Path | None = None) -> str:
    """Returns the path as seen from `start`, which is the working directory unless given."""
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:  # on another Windows drive
        return path.as_posix()


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Returns a question that offers the nearest of the known names. Empty if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold()[:200], by_folded, n=1)
    if not close:
        return ""
    return f"Did you mean `{by_folded[close[0]]}`?"


def suggest(name: str, known: Iterable[str]) -> str:
    """Returns a sentence that offers the nearest of the known names, or else lists them."""
    names = list(dict.fromkeys(known))
    if guess := did_you_mean(name, names):
        return guess
    if not names:
        return "There are none to choose from."
    return f"Use one of: {listing(names, most=20)}."
