"""What every importer makes: cases as data, each with the line that it came from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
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
    # What becomes of a case that this suite has: a sheet replaces its checks, triggers add to
    # them, and a log has left it out.
    known_cases: Literal["keep", "replace", "extend"] = "keep"

    def require_cases(self, file: Path) -> None:
        if not self.cases and not self.known:
            remedy = "\n  ".join(self.notes) or "Add a row below the header."
            raise InputError("there are no cases to import", remedy, Location(file))


class BadRows:
    """Gathers bad rows, so that one run names several."""

    def __init__(self) -> None:
        self._errors: list[InputError] = []

    @contextmanager
    def noting(self, at: Location | None = None) -> Iterator[None]:
        """Keeps the block's InputError until there are enough to show. `at` is its row."""
        try:
            yield
        except InputError as error:
            error.at = error.at or at
            self._errors.append(error)
        if len(self._errors) == _MOST_SHOWN:
            self.refuse("There may be more. ")

    def refuse(self, more: str = "") -> None:
        """Raises the errors as one, if there are any."""
        if self._errors:
            first, *others = self._errors
            lines = [first.remedy, *map(str, others), f"{more}Nothing was written."]
            raise InputError(first.problem, "\n".join(lines), first.at)


class Lines:
    """Counts records, and remembers the first few lines that they stand on."""

    def __init__(self) -> None:
        self.count = 0
        self._first: dict[int, int] = {}  # how many stand on each

    def add(self, at: Location) -> None:
        self.count += 1
        line = at.line or 1
        self._first[line] = self._first.get(line, 0) + 1
        if len(self._first) > _MOST_SHOWN:
            del self._first[max(self._first)]

    def __str__(self) -> str:
        noun = "line" if len(self._first) == 1 else "lines"
        text = f"{noun} {', '.join(map(str, sorted(self._first)))}"
        if others := self.count - sum(self._first.values()):
            text += f" and {count(others, 'other')}"
        return text


class Remarks(defaultdict[tuple[str, Path], Lines]):
    """Things that are true of some lines. Each is said once, with those lines."""

    def __init__(self) -> None:
        super().__init__(Lines)

    def add(self, remark: str, at: Location) -> None:
        self[remark, at.path].add(at)

    def leave_out(self, at: Location, reason: object) -> None:
        self.add(f"Left out, as {reason}", at)

    def notes(self, *, with_counts: bool = False) -> list[str]:
        notes = []
        for (remark, path), lines in self.items():
            worksheet = f" of {path.name}" if path.name.endswith("]") else ""
            note = f"{remark}: {lines}{worksheet}."
            notes.append(counted(lines.count, note) if with_counts else note)
        return notes


def counted(number: int, note: str) -> str:
    return f"{number:>9,}  {note}"


def catalogue_in(entries: Any, read: Callable[[list[Any]], Iterable[Tool]]) -> Catalogue:
    """Has `read` make tools of definitions. Unlike in a suite, no entry is a source to load."""
    if not isinstance(entries, list):
        raise InputError("the tools are not a list", "Make them one, or remove the line.")
    try:
        catalogue = Catalogue(read(entries))
    except ShapeError as error:
        raise InputError(error.problem, error.remedy) from None
    for tool in catalogue:
        if catalogue.by_name[tool.name] is not tool:
            raise InputError(f"two tools are named {tool.name}", "Remove one of them.")
    return catalogue


def split_system(messages: list[JsonObject]) -> tuple[str | None, list[JsonObject]]:
    """Returns the leading system prompt, and the other messages. A later one stays among them."""
    first, *rest = messages
    if rest and first.get("role") == "system" and isinstance(first.get("content"), str):
        return first["content"] or None, rest
    return None, messages
