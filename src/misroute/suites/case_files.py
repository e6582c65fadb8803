"""Finds the entries that a suite's `cases` names: in files, in Python sources and inline.

A Python source gives the values that the same cases in YAML would.
"""

import ast
import glob
import inspect
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date
from enum import Enum
from pathlib import Path
from typing import Any

from misroute.core import limits
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import Unquoted, compact
from misroute.core.text import shorten
from misroute.files.disk import read_bytes, with_slashes
from misroute.files.inputs import note_input
from misroute.files.mistakes import pasting_explained
from misroute.files.project import Project, is_suite_file, suite_name
from misroute.files.yamlfile import YamlList, YamlMap, locate, read_yaml
from misroute.suites.fields import Placed, list_entries
from misroute.suites.finding import find_suites
from misroute.tools.python import PythonSources, is_python_source

_WHOLE_FOLDER = re.compile(r"(?P<folder>.*/)?\*(\.y[a*]?ml)?")


def case_entries(
    declared: Any, at: Location, python: PythonSources, drafts: Path | None
) -> Iterator[Placed]:
    """Yields each entry with its place. The file of `drafts` is read too, once it exists."""
    seen: set[Path] = set()
    for entry, where in list_entries(declared, at):
        if not isinstance(entry, str):
            yield entry, where
            continue
        if is_python_source(entry):
            yield from python_cases(entry, where, python)
            continue
        if entry.endswith(".py"):
            remedy = f"Name the list or the function too, as in `{entry}:cases`."
            raise InputError(f"`{entry}` is a Python file", remedy, where)
        paths = _files(entry, where.path.parent)
        if not paths and not drafts:
            remedy = "Check the pattern: it is relative to this file."
            raise InputError(f"`{entry}` matches no case file", remedy, where)
        for path in paths:
            if path not in seen and path != drafts:
                seen.add(path)
                yield from _file_entries(path, where)
    if drafts and drafts.exists():
        yield from _file_entries(drafts, at)


def place_for_cases(suite: Path, project: Project) -> Path:
    """Returns the suite's last case file, or else the suite itself.

    A file that another suite reads too is the last resort, as that suite may lack the tools.
    """
    files = files_of(suite)
    files.sort(key=lambda file: file != file_for_drafts(suite))  # it is marked as a model's work
    shared = set()
    for other in find_suites(project.root):
        if other.resolve() != suite:
            shared.update(files_of(other))
    for file in reversed(files):
        if file not in shared:
            return file
    if isinstance(read_yaml(suite).get("cases") or [], list):
        return suite
    if files:
        return files[-1]
    problem = "`cases` names no case file and is no list, so new cases have no place"
    remedy = "Make `cases` a list, with what it has now as its first entry, and import again."
    raise InputError(problem, remedy, Location(suite))


def file_for_drafts(suite: Path) -> Path:
    """Returns SUITE-generated.yaml, in the first folder of the suite's case files or beside it."""
    name = f"{suite_name(suite)}-generated.yaml"
    for pattern in _patterns(suite):
        path = suite.parent / with_slashes(pattern)
        if path.is_dir():
            return path / name
        folder = Path(with_slashes(pattern).replace("**/", "")).parent
        if not glob.has_magic(str(folder)):
            return suite.parent / folder / name
    return suite.parent / name


def reads_file(suite: Path, file: Path) -> bool:
    return any(file in _files(pattern, suite.parent) for pattern in _patterns(suite))


def files_of(suite: Path) -> list[Path]:
    """Returns a suite's case files, without running its code. One that is damaged has none."""
    files = []
    with suppress(InputError):
        for pattern in _patterns(suite):
            files += _files(pattern, suite.parent)
    return files


def patterns_in(declared: Any, at: Location) -> tuple[str, ...]:
    """Returns the entries of `cases` that name files."""
    patterns = []
    for entry, _ in list_entries(declared, at):
        if isinstance(entry, str) and not is_python_source(entry):
            patterns.append(entry)
    return tuple(patterns)


@pasting_explained()
def _patterns(suite: Path) -> tuple[str, ...]:
    content = read_yaml(suite)
    if not isinstance(content, dict):
        return ()
    return patterns_in(content.get("cases"), Location(suite))


def _files(pattern: str, folder: Path) -> list[Path]:
    """Returns the case files that a path, a folder or a glob names."""
    pattern = with_slashes(pattern)
    if (folder / pattern).is_dir():
        pattern = f"{glob.escape(pattern)}/*.y*ml"
    elif glob.escape(pattern) == pattern or (folder / pattern).exists():
        return [(folder / pattern).resolve()]
    files = []
    _note_folder(pattern, folder)
    for name in sorted(glob.glob(pattern, root_dir=folder, recursive=True)):
        path = folder / name
        if path.is_file() and not is_suite_file(path.name):
            files.append(path.resolve())
    return files


def _note_folder(pattern: str, start: Path) -> None:
    """Notes the folder that a pattern takes whole, as a file added to it changes the suite."""
    whole = _WHOLE_FOLDER.fullmatch(pattern)
    if whole is None:
        return
    for name in glob.glob(whole["folder"] or "./", root_dir=start, recursive=True):
        note_input((start / name).resolve())


def _file_entries(path: Path, at: Location) -> Iterator[Placed]:
    content = read_yaml(path, at)
    top = locate(content, default=Location(path, 1))
    if content is not None and not isinstance(content, list):
        raise InputError("a case file must be a list", "Start each case with `- `.", top)
    return list_entries(content, top)


class PythonCase(YamlMap):
    __slots__ = ("origin",)
    origin: str  # such as "case 3 of gen.py:cases", since one line can make many


def python_cases(
    source: str, at: Location, python: PythonSources
) -> Iterator[tuple[PythonCase, Location]]:
    """Yields each case with its line: where it was yielded or written, or else the source's."""
    cases = python.value(source, at)
    if isinstance(cases, str | bytes | Mapping | set) or not isinstance(cases, Iterable):
        remedy = "Give a list of dicts, or a function that returns or yields them."
        raise InputError(f"{source} gives {_kind(cases)}, and not a list of cases", remedy, at)
    path = python.file_of(source, at)
    lines = _Lines(path, source.rpartition(":")[2])
    converter = _Converter()
    entries = []
    with python.running(source, at):
        for number, case in enumerate(cases, start=1):
            where = Location(path, lines.of(case, cases))
            entries.append((converter.case(case, where, f"case {number} of {source}"), where))
    if not entries:
        raise InputError(f"{source} gives no cases", "Mend it, or remove it from `cases`.", at)
    return iter(entries)


def _kind(value: Any) -> str:
    return f"a value of type {type(value).__name__}"


class _Lines:
    """Finds the line of a Python file that a case came from."""

    def __init__(self, path: Path, name: str) -> None:
        self._path = path
        self._definition = 1
        self._by_text: dict[str, int] = {}
        if path.suffix != ".py":
            return
        tree = ast.parse(read_bytes(path))
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                self._by_text.setdefault(node.value, node.lineno)
        for statement in tree.body:
            if name.partition(".")[0] in _names_defined(statement):
                self._definition = statement.lineno

    def of(self, case: Any, cases: Iterable[Any]) -> int:
        frame = cases.gi_frame if inspect.isgenerator(cases) else None
        if frame and Path(frame.f_code.co_filename) == self._path:
            return frame.f_lineno
        if isinstance(case, Mapping):
            for text in (case.get("id"), case.get("prompt")):
                if isinstance(text, str) and text in self._by_text:
                    return self._by_text[text]
        return self._definition


def _names_defined(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Assign):
        return [ast.unparse(target) for target in statement.targets]
    if isinstance(statement, ast.AnnAssign):
        return [ast.unparse(statement.target)]
    return []


class _Converter:
    """Copies one source's cases, within the limits of a case file."""

    def __init__(self) -> None:
        self._values = 0
        self._at = Location(Path())
        self._origin = ""

    def case(self, case: Any, at: Location, origin: str) -> PythonCase:
        self._at, self._origin = at, origin
        if not isinstance(case, Mapping):
            remedy = 'Give each case as a dict, such as {"prompt": ..., "expect": ...}.'
            raise self._error(f"is {_kind(case)}", remedy)
        entry = PythonCase(self._convert(case, 1))
        entry.origin = origin
        self._place(entry)
        return entry

    def _convert(self, value: Any, depth: int) -> Any:
        self._values += 1
        if self._values > limits.VALUES:
            problem = f"is past the limit of {limits.VALUES:,} values in one source"
            raise self._error(problem, "Make fewer cases.")
        if depth > limits.NESTING:
            raise self._error(f"is nested past the limit of {limits.NESTING} levels", "Flatten it.")
        if isinstance(value, Mapping):
            members = YamlMap()
            for key, item in value.items():
                members[str(self._scalar(key))] = self._convert(item, depth + 1)
            return self._place(members)
        if isinstance(value, list | tuple):
            return self._place(YamlList(self._convert(item, depth + 1) for item in value))
        return self._scalar(value)

    def _scalar(self, value: Any) -> str | None:
        if isinstance(value, Enum):
            value = value.value
        if value is None or isinstance(value, str):
            return value
        if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
            return Unquoted(compact(value))
        if isinstance(value, date):
            return value.isoformat()
        problem = f"holds {_kind(value)}, which is no JSON: {shorten(repr(value), 60)}"
        remedy = 'Use dicts, lists, text and numbers. Name a function as "file.py:NAME".'
        raise self._error(problem, remedy)

    def _place(self, container: YamlMap | YamlList) -> Any:
        container.path, container.line = self._at.path, self._at.line or 1
        container.lines = {}
        return container

    def _error(self, problem: str, remedy: str) -> InputError:
        return InputError(f"{self._origin} {problem}", remedy, self._at)
