"""A suite as its files have it. After an edit to some cases, only those are read again."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from misroute.cassettes.folder import CassetteFolder
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject, without
from misroute.core.text import BOM, shared_ends
from misroute.core.trials import Case, Trial
from misroute.files.disk import as_if_written, read_bytes
from misroute.files.garbage import garbage_collector_paused
from misroute.files.inputs import changed_inputs, from_root, noting_inputs
from misroute.files.project import Project, suite_name
from misroute.files.yamlfile import parse_yaml
from misroute.suites.editing import ANCHOR, entries_by_id
from misroute.suites.loading import read_suite
from misroute.suites.suite import Suite
from misroute.suites.trials import app_trials, own_trials

_DASH = re.compile(r" *- ")
_all_entries = lru_cache(maxsize=1)(entries_by_id)


@dataclass(frozen=True, eq=False)
class Loaded:
    """What the files said at one moment. It never changes."""

    project: Project
    suite: Suite  # as it was last read whole. Only its cases and trials may have changed since
    cases: dict[str, Case]
    texts: dict[Path, str]  # of the suite's own file, and of each file with cases
    lines: dict[Path, dict[str, int]]  # where each case starts now
    inputs: dict[str, str]  # the digest of every other file that was read

    @classmethod
    @garbage_collector_paused()
    def read(cls, path: Path, project: Project, unwritten: Mapping[Path, str]) -> "Loaded":
        """Reads all of a suite, as if these texts had been written. Raises InputError."""
        secrets = CassetteFolder(project.cassettes).secrets_of(suite_name(path))
        digests: dict[Path, str] = {}
        with as_if_written(unwritten):
            with noting_inputs(digests):
                suite = read_suite(path, project.root, recorded_secrets=secrets)
            lines: dict[Path, dict[str, int]] = {file: {} for file in (path, *unwritten)}
            for case in suite.cases:
                if case.at.path.suffix != ".py":
                    lines.setdefault(case.at.path, {})[case.id] = case.at.line or 1
            texts = {file: _text_of(file) for file in lines}
        own = {file: digests.pop(file) for file in texts if file in digests}
        if changed_inputs(from_root(own, project.root), project.root):
            problem = "a file was saved while it was being read"
            raise InputError(problem, "Try again.", Location(path))
        cases = {case.id: case for case in suite.cases}
        return cls(project, suite, cases, texts, lines, from_root(digests, project.root))

    def refreshed(self) -> "Loaded":
        """Returns what the files say now. Raises InputError."""
        is_gone = not all(file.is_file() for file in self.texts)
        if is_gone or changed_inputs(self.inputs, self.project.root):
            return self.read(self.suite.path, self.project, {})
        return self.with_texts({file: _text_of(file) for file in self.texts})

    def with_texts(self, texts: Mapping[Path, str]) -> "Loaded":
        """Returns the suite with these texts in these files. Raises InputError if it won't load."""
        changed = {file: text for file, text in texts.items() if text != self.texts.get(file)}
        loaded: Loaded | None = self
        for file, text in changed.items():
            loaded = loaded and loaded._with_edited_entries(file, text)
        return loaded or self.read(self.suite.path, self.project, changed)

    def trials(self, cases: list[Case]) -> list[Trial]:
        """Returns a trial of each of these cases for each model."""
        suite = replace(self.suite, cases=cases, variants={})
        if suite.app is None:
            return list(own_trials(suite))
        return list(app_trials(suite))

    def place(self, case: Case) -> Location:
        return Location(case.at.path, self.lines.get(case.at.path, {}).get(case.id, case.at.line))

    def entry(self, case: Case) -> JsonObject | None:
        """Returns the case as its file has it, or None if code makes it."""
        path = case.at.path
        if path not in self.texts:
            return None
        lines = self.texts[path].removeprefix(BOM).splitlines(keepends=True)
        start = self.lines[path][case.id]
        end = min((line for line in self.lines[path].values() if line > start), default=None)
        with suppress(InputError):
            part = "".join(lines[start - 1 : end and end - 1])
            if entry := entries_by_id(part, path).get(case.id):
                return entry
        return _all_entries(self.texts[path], path).get(case.id)

    def cases_of(self, entries: list[Any], at: Location) -> list[Case]:
        assert self.suite.reader is not None  # it was read from a file
        if not entries:
            return []
        return self.suite.reader.read_later(entries, at)

    def _with_edited_entries(self, path: Path, text: str) -> "Loaded | None":
        """Reads only the entries in which the texts differ. None if more may have changed."""
        starts = sorted(set(self.lines.get(path, {}).values()))
        if not starts:
            return None
        old = self.texts[path].removeprefix(BOM).splitlines(keepends=True)
        new = text.removeprefix(BOM).splitlines(keepends=True)
        head, tail = shared_ends(old, new)
        if head + 1 < starts[0]:
            return None
        first = starts[max(bisect_right(starts, head) - 1, 0)]
        end = [*starts, len(old) + 1][bisect_left(starts, max(len(old) - tail, first) + 1)]
        shift = len(new) - len(old)
        dash = _DASH.match(old[first - 1])
        if dash is None or _entries_alone(old, first, end, dash[0], path) is None:
            return None
        entries = _entries_alone(new, first, end + shift, dash[0], path)
        if entries is None:
            return None

        lines, gone = {}, set()
        for case_id, line in self.lines[path].items():
            if line < first:
                lines[case_id] = line
            elif line >= end:
                lines[case_id] = line + shift
            else:
                gone.add(case_id)
        cases = without(self.cases, gone)
        read = self.cases_of(entries, Location(path, first))
        for case in read:
            if case.id in cases or (self.suite.app and case.id not in gone):
                return None  # it takes the whole suite to check that
            cases[case.id] = case
            lines[case.id] = case.at.line or 1
        if not lines:
            return None
        self.trials(read)  # which raises, as reading the suite would
        texts, all_lines = self.texts | {path: text}, self.lines | {path: lines}
        return replace(self, cases=cases, texts=texts, lines=all_lines)


def _entries_alone(lines: list[str], first: int, end: int, dash: str, path: Path) -> Any:
    """Parses the lines from `first` up to `end`, if they are cases that stand by themselves.

    Then they mean the same within their file, and change the meaning of nothing else there.
    """
    text = "".join(lines[first - 1 : end - 1])
    if ANCHOR.search(text) or not (text == "" or text.startswith(dash)):
        return None
    text = "\n" * (first - 1) + text.removesuffix("\n")  # so that each knows its line
    try:
        entries = parse_yaml(f"{text}\n{dash}next", path)
    except (yaml.YAMLError, InputError):
        return None
    if entries.pop() != "next" or not all(isinstance(entry, dict) for entry in entries):
        return None
    return entries


def _text_of(path: Path) -> str:
    """A file that is not UTF-8 is refused only when it is to be edited."""
    return read_bytes(path).decode(errors="replace")
