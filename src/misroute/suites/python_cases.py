"""Reads cases from a Python source, as the values that the same cases in YAML would give."""

import ast
import inspect
import math
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from enum import Enum
from pathlib import Path
from typing import Any

from misroute.core import limits
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import Unquoted, compact
from misroute.core.text import shorten
from misroute.files.disk import read_bytes
from misroute.files.yamlfile import YamlList, YamlMap
from misroute.tools.python import PythonSources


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
