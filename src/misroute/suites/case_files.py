"""Finds the entries that a suite's `cases` names: in files, in Python sources and inline."""

import glob
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from misroute.core.errors import InputError, Location
from misroute.core.project import is_suite_file, suite_name
from misroute.files.disk import with_slashes
from misroute.files.inputs import note_input
from misroute.files.mistakes import pasting_explained
from misroute.files.yamlfile import locate, read_yaml
from misroute.suites.fields import Placed, list_entries
from misroute.suites.python_cases import python_cases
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
