"""Finds suite files."""

import os
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from misroute.core.errors import InputError, shown_path
from misroute.core.project import is_suite_file
from misroute.files.rootdir import unsearched_folders
from misroute.suites.left_out import may_be_misnamed, misnamed_suites

_NEVER_SEARCHED = (".git", "__pycache__", "node_modules", "site-packages")
_OPENING_BYTES = 1000


def find_suites(
    root: Path, *, everywhere: bool = False, named: Callable[[str], bool] = is_suite_file
) -> Iterator[Path]:
    """Yields the project's suite files, or the files whose names `named` accepts.

    With `everywhere`, it also looks in folders that usually hold copies or other projects: those
    that pytest's `norecursedirs` leaves out, and those with a pytest.ini of their own.
    """
    if everywhere:
        return _search(root, _NEVER_SEARCHED, named, enters_projects=True)
    return _search(
        root, [*_NEVER_SEARCHED, *unsearched_folders(root)], named, enters_projects=False
    )


def suites_at(paths: Sequence[Path], root: Path) -> list[Path]:
    """Returns the suite files that pytest collects from these paths. Each must give one.

    With no path, they are those of the project at `root`.
    """
    suites = []
    for path in paths or [root]:
        if not paths:
            found = list(find_suites(root))
        elif is_suite_file(path.name) and not path.is_dir():
            found = [path]
        else:
            found = list(
                _search(path, unsearched_folders(root), is_suite_file, enters_projects=True)
            )
        if not found:
            problem = f"there is no suite (*.eval.yaml) at {shown_path(path)}"
            remedy = "Name a suite or its folder, or start one: `misroute init`."
            near = misnamed_suites([path, *find_suites(path, named=may_be_misnamed)])
            if misnamed := next(iter(near.values()), None):
                remedy = f"{misnamed.problem}. {misnamed.remedy}"
            raise InputError(problem, remedy)
        suites += found
    return list(dict.fromkeys(suites))


def lacks_its_suites(root: Path, baseline: Path, passed_over: Sequence[Path]) -> bool:
    """Whether one of these files is a misnamed suite, or a baseline has outlived every suite."""
    if misnamed_suites(passed_over):
        return True
    if next(find_suites(root, everywhere=True), None) or not os.access(baseline, os.R_OK):
        return False
    with baseline.open("rb") as file:  # another tool's file may have the same name
        opening = file.read(_OPENING_BYTES)
    return all(key in opening for key in (b'"format"', b'"complete"', b'"configurations"'))


def _search(
    top: Path, unsearched: Sequence[str], named: Callable[[str], bool], *, enters_projects: bool
) -> Iterator[Path]:
    seen: set[str] = set()
    for folder, subfolders, files in os.walk(top, followlinks=True):
        real = os.path.realpath(folder)
        is_top = not seen
        is_foreign = "pyvenv.cfg" in files or ("pytest.ini" in files and not enters_projects)
        if real in seen or (is_foreign and not is_top):
            subfolders.clear()
            continue
        seen.add(real)
        subfolders.sort()
        for name in list(subfolders):
            if any(_matches(Path(folder, name), pattern) for pattern in unsearched):
                subfolders.remove(name)
        for name in sorted(files):
            if named(name):
                yield Path(folder, name)


def _matches(folder: Path, pattern: str) -> bool:
    """Whether a folder fits a pattern. As in pytest, one with a slash is the end of a path."""
    if "/" in pattern:
        return fnmatch(folder.as_posix(), f"*/{pattern.removeprefix('/')}")
    return fnmatch(folder.name, pattern)
