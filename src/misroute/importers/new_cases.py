"""What every importer makes: cases as data, each with the line that it came from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject
from misroute.core.text import count
from misroute.core.tool import ShapeError, Tool

_MOST_SHOWN = 10


@dataclass(slots=True)
class NewCase:
    """A case that is not written yet."""

    at: Location
    messages: list[JsonObject]
    checks: JsonObject  # `expect`, and the keys that follow it in a case
    id: str | None = None
    system: str | None = None
    catalogue: Catalogue | None = None  # None where the suite's source has the tools
    comments: list[str] = field(default_factory=list)


@dataclass
class Imported:
    cases: list[NewCase]
    notes: list[str]  # what the user should know, such as what was left out
    model: JsonObject | None = None  # the `model` and `params` that a log shows
    known: int = 0  # how many were left out because the suite of `--into` has them
    # What becomes of a case that this suite has: a sheet replaces its checks, triggers add to them.
    known_cases: Literal["keep", "replace", "extend"] = "keep"


class BadRows:
    """Gathers bad rows, so that one run names several."""

    def __init__(self) -> None:
        self._errors: list[InputError] = []

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Keeps the block's InputError for later, until there are enough to show."""
        try:
            yield
        except InputError as error:
            self._errors.append(error)
        if len(self._errors) == _MOST_SHOWN:
            self.refuse("There may be more. ")

    def refuse(self, more: str = "") -> None:
        """Raises the errors as one, if there are any."""
        if self._errors:
            first, *others = self._errors
            lines = [first.remedy, *map(str, others), f"{more}Nothing was written."]
            raise InputError(first.problem, "\n".join(lines), first.at)


class Remarks:
    """Things that are true of some lines. Each is said once, with those lines."""

    def __init__(self) -> None:
        self._lines: dict[tuple[str, Path], list[int]] = defaultdict(list)

    def add(self, remark: str, at: Location) -> None:
        self._lines[remark, at.path].append(at.line or 1)

    def notes(self) -> list[str]:
        notes = []
        for (remark, path), lines in self._lines.items():
            worksheet = f" of {path.name}" if path.name.endswith("]") else ""
            notes.append(f"{remark}: {_listed_lines(lines)}{worksheet}.")
        return notes


def _listed_lines(lines: Sequence[int]) -> str:
    """Returns the first few line numbers, as in "lines 2, 5 and 3 others"."""
    if len(lines) == 1:
        return f"line {lines[0]}"
    text = "lines " + ", ".join(map(str, lines[:_MOST_SHOWN]))
    if len(lines) > _MOST_SHOWN:
        text += f" and {count(len(lines) - _MOST_SHOWN, 'other')}"
    return text


def catalogue_in(
    entries: Any, at: Location, read: Callable[[list[Any]], Iterable[Tool]]
) -> Catalogue:
    """Has `read` make tools of definitions. Unlike in a suite, no entry is a source to load."""
    if not isinstance(entries, list):
        raise InputError("the tools are not a list", "Make them one, or remove the line.", at)
    try:
        catalogue = Catalogue(read(entries))
    except ShapeError as error:
        raise InputError(error.problem, error.remedy, at) from None
    for tool in catalogue:
        if catalogue.by_name[tool.name] is not tool:
            raise InputError(f"two tools are named {tool.name}", "Remove one of them.", at)
    return catalogue


def split_system(messages: list[JsonObject]) -> tuple[str | None, list[JsonObject]]:
    """Returns the leading system prompt, and the other messages. A later one stays among them."""
    first, *rest = messages
    if rest and first.get("role") == "system" and isinstance(first.get("content"), str):
        return first["content"] or None, rest
    return None, messages
