"""Lays cases out as files: a suite with what most cases share, the cases, and their tools."""

import json
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from misroute.core import limits
from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject
from misroute.core.messages import last_prompt
from misroute.files import yamlfile
from misroute.files.disk import Content
from misroute.importers.new_cases import BadRows, NewCase
from misroute.importers.proving import proved_yaml
from misroute.scaffold.new_files import schema_header, suite_text
from misroute.suites.cases import slug

T = TypeVar("T", bound=Hashable)
TEXT_PER_VALUE = 64  # characters
_FULL = 0.9  # of the limits of a case file, which leaves room to edit it


@dataclass(frozen=True, slots=True)
class Entry:
    """A case in the case file."""

    id: str
    at: Location  # of its row
    text: str  # with its comments, and the empty line above it
    values: int


class Layout:
    """The names and the texts of an import's files."""

    def __init__(self, name: str, cases: list[NewCase], model: JsonObject) -> None:
        """Lays the cases out. It empties `cases`, so that they are never in memory twice."""
        self.suite_file = f"{name}.eval.yaml"
        self.case_file = f"{name}.cases.yaml"
        self.tools_file = f"{name}.tools.json"
        self.entries: list[Entry] = []
        self._name = name
        self._model = model
        self._suite_system = _shared_by_half(case.system for case in cases)
        proved_yaml({"system": self._suite_system}, cases[0].at)
        self._suite_tools_hash = _shared_by_half(map(_tools_hash, cases))
        self._tools: dict[str, Catalogue] = {}  # by file name

        bad = BadRows()
        ids = list(case_ids(cases))
        cases.reverse()
        for case_id in ids:
            case = cases.pop()
            with bad.noting():
                entry = entry_of(case_id, case) | self._own_setup(case)
                text = case_text(entry, case)
                self.entries.append(Entry(case_id, case.at, text, count_values(entry)))
        bad.refuse()

    def _own_setup(self, case: NewCase) -> JsonObject:
        """Returns a case's `system` and `tools`, where they are not the suite's."""
        own: JsonObject = {}
        if case.system != self._suite_system:
            own["system"] = case.system
        file = self.tools_file
        if _tools_hash(case) != self._suite_tools_hash:
            file = f"{self._name}.tools/{_tools_hash(case)}.json"
            own["tools"] = file if case.catalogue else []
        if case.catalogue:
            self._tools.setdefault(file, case.catalogue)
        return own

    def files(self, folder: Path, source: Any) -> dict[Path, Content]:
        """Returns each file's text. `source` is the suite's `tools`, if the cases bring none."""
        header = schema_header("cases", Path(self.case_file), Path())
        names = []
        case_files: dict[Path, Content] = {}
        for number, entries in enumerate(grouped(self.entries, _FULL), 1):
            name = f"{self._name}-{number}.cases.yaml" if number > 1 else self.case_file
            names.append(name)
            case_files[folder / name] = [header] + [entry.text for entry in entries]
        return self.files_around(names, folder, source) | case_files

    def files_around(self, case_files: list[str], folder: Path, source: Any) -> dict[Path, Content]:
        """Returns the texts of the tools, and of a suite that reads these case files."""
        if not source and self._suite_tools_hash:
            source = self.tools_file
        files: dict[Path, Content] = {}
        for name, catalogue in self._tools.items():
            files[folder / name] = tools_text(catalogue)
        suite = folder / self.suite_file
        files[suite] = suite_text(suite, source, self._suite_system, self._model, *case_files)
        return files


def case_text(entry: JsonObject, case: NewCase) -> str:
    """Returns an entry of a list, with the case's comments and an empty line above it."""
    return "\n" + "".join(map(yamlfile.comment, case.comments)) + proved_yaml([entry], case.at)


def tools_text(catalogue: Catalogue) -> str:
    """Returns the tools as JSON, in which a schema's `1` and `"1"` stay apart."""
    tools = []
    for tool in catalogue:
        is_plain = not (tool.is_hosted or tool.is_free_text or tool.namespace or tool.is_deferred)
        tools.append(tool.as_function if is_plain else tool.saved)
    return json.dumps(tools, indent=2, ensure_ascii=False) + "\n"


def grouped(entries: list[Entry], share: float) -> list[list[Entry]]:
    """Returns the entries in groups that each take up to this share of a case file's limits."""
    groups: list[list[Entry]] = [[]]
    size = values = 0
    for entry in entries:
        own_size = len(entry.text.encode())
        size += own_size
        values += entry.values
        if groups[-1] and (size > share * limits.FILE_BYTES or values > share * limits.VALUES):
            groups.append([])
            size, values = own_size, entry.values
        groups[-1].append(entry)
    return groups


def count_values(value: Any) -> int:
    """Counts as the reader of YAML does, to which a long text is several values."""
    if isinstance(value, dict):
        return 1 + sum(map(count_values, [*value, *value.values()]))
    if isinstance(value, list):
        return 1 + sum(map(count_values, value))
    return 1 + len(str(value)) // TEXT_PER_VALUE


def _shared_by_half(values: Iterable[T]) -> T | None:
    """Returns the value that half of the cases or more have, if there is one."""
    counts = Counter(values)
    [(value, times)] = counts.most_common(1)
    if 2 * times < counts.total():
        return None
    return value


def _tools_hash(case: NewCase) -> str | None:
    if not case.catalogue:
        return None
    return case.catalogue.hash


def entry_of(case_id: str, case: NewCase) -> JsonObject:
    """Returns a case as its file holds it, without its tools and its system prompt."""
    prompt = case.messages[0].get("content")
    is_one_user_message = case.messages == [{"role": "user", "content": prompt}]
    if is_one_user_message and isinstance(prompt, str) and prompt:
        return {"id": case_id, "prompt": prompt} | case.checks
    return {"id": case_id, "messages": case.messages} | case.checks


def case_ids(cases: list[NewCase], in_use: Iterable[str] = ()) -> Iterator[str]:
    """Yields each case's own id, or else a slug of its prompt, numbered if it is taken."""
    taken = given_ids(cases).union(in_use)
    repeats: Counter[str] = Counter()
    for case in cases:
        if case.id:
            yield case.id
            continue
        stem = slug(last_prompt(tuple(case.messages)))
        case_id = stem
        while case_id in taken:
            repeats[stem] += 1
            case_id = f"{stem}-{repeats[stem] + 1}"
        taken.add(case_id)
        yield case_id


def given_ids(cases: list[NewCase]) -> set[str]:
    """Returns the ids that the cases bring, and refuses one that is used twice."""
    places: dict[str, Location] = {}
    bad = BadRows()
    for case in cases:
        if not case.id:
            continue
        with bad.noting():
            if case.id in places:
                problem = f"the id `{case.id}` is used twice: here and at {places[case.id]}"
                raise InputError(problem, "Give one of the two another id.", case.at)
            places[case.id] = case.at
    bad.refuse()
    return set(places)
