"""Which of a spreadsheet's columns holds what: by its title, or as `--columns` says."""

import re
from collections.abc import Sequence

from misroute.core.errors import InputError, Location, suggest
from misroute.core.text import shorten

NEEDED = ("prompt", "expect")
COLUMNS = (*NEEDED, "id", "args", "forbid", "tags", "critical")

_CALLED = r"(tool|function|skill)s?(names?|calls?)?"
# Other titles, as letters alone. Each pattern counts only if no column fits an earlier one.
_OTHER_TITLES = {
    "prompt": [
        r"(user)?(prompt|query|queries|question|utterance)s?|user(input|message|request|text)",
        r"input|message|request|instruction|text|sentence",
    ],
    "expect": [
        rf"(expected|correct|target|gold|golden|true|right|groundtruth){_CALLED}",
        _CALLED,
        r"expects?|expected(calls?|action|route|label)?|groundtruth|label|route|target",
    ],
}
_NEXT_PAIR = re.compile(r",(?=\s*\w+\s*=)")
_EXAMPLE = "--columns 'prompt=TITLE,expect=TITLE'"


def plain_title(cell: str) -> str:
    return " ".join(cell.replace("\ufeff", "").casefold().split()).rstrip(":* ")


class Columns:
    def __init__(self, typed: Sequence[str] = ()) -> None:
        """`typed` has each value of `--columns`. Raises InputError if one is not name=title."""
        self._titles: dict[str, str] = {}  # that were typed, by column
        for value in typed:
            for pair in _NEXT_PAIR.split(value.rstrip(", ")):
                self._add(pair)

    def _add(self, pair: str) -> None:
        name, _, title = pair.partition("=")
        name, title = plain_title(name), plain_title(title)
        if not title:
            raise InputError(f"--columns has `{shorten(pair, 60)}`", f"Write {_EXAMPLE}.")
        if name not in COLUMNS:
            remedy = f"Write {_EXAMPLE}. {suggest(name, COLUMNS)}"
            raise InputError(f"--columns names `{shorten(name, 60)}`, which no case has", remedy)
        if name in self._titles or title in self._titles.values():
            raise InputError(f"--columns repeats a part of `{pair}`", "Name each column once.")
        self._titles[name] = title

    def fit(self, cells: Sequence[str]) -> tuple[int, int]:
        """Returns how many needed columns this header gives, and how many by their own name."""
        titles = list(map(plain_title, cells))
        found = exact = 0
        for name in NEEDED:
            found += bool(self._candidates(name, titles))
            exact += self._titles.get(name, name) in titles
        return found, exact

    def find(self, cells: Sequence[str], at: Location) -> dict[str, int]:
        """Returns the index of each column that the header has. Raises InputError."""
        titles = list(map(plain_title, cells))
        indexes = {}
        missing = []
        for name in COLUMNS:
            candidates = self._candidates(name, titles)
            if len(candidates) > 1:
                first, second = cells[candidates[0]].strip(), cells[candidates[1]].strip()
                if plain_title(first) == plain_title(second):
                    problem = f"two columns are named `{plain_title(first)}`"
                    raise InputError(problem, "Keep one.", at)
                problem = f"both `{first}` and `{second}` could be the column `{name}`"
                raise InputError(problem, f"Say which, as in --columns '{name}={first}'.", at)
            if candidates:
                indexes[name] = candidates[0]
            elif name in NEEDED or name in self._titles:
                missing.append(f"`{self._titles.get(name, name)}`")
        if missing:
            has = shorten(", ".join(cell.strip() for cell in cells if cell.strip()), 100)
            problem = f"no column is named {' or '.join(missing)}; this row has: {has}"
            remedy = f"Say which holds what, with {_EXAMPLE}. If it is no header, put one above it."
            raise InputError(problem, remedy, at)
        return indexes

    def _candidates(self, name: str, titles: list[str]) -> list[int]:
        """Returns the indexes of the titles that fit a column best."""
        if name in self._titles:
            return _indexes_of(self._titles[name], dict(enumerate(titles)))
        free = {}
        for index, title in enumerate(titles):
            if title not in self._titles.values():
                free[index] = title
        found = _indexes_of(name, free)
        for pattern in _OTHER_TITLES.get(name, ()):
            if found:
                break
            for index, title in free.items():
                if re.fullmatch(pattern, re.sub(r"[\W_]", "", title)):
                    found.append(index)
        return found


def _indexes_of(wanted: str, titles: dict[int, str]) -> list[int]:
    return [index for index, title in titles.items() if title == wanted]
