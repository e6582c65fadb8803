"""Finds suite files, and the files that hold a suite or cases but that no run would read."""

import codecs
import glob
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from misroute.core.errors import InputError, shown_path
from misroute.files.disk import with_slashes
from misroute.files.project import is_suite_file
from misroute.files.rootdir import unsearched_folders

_SCANNED_BYTES = 200_000
_YAML = (".yaml", ".yml")
_NEAR_ENDING = re.compile(r"([._ -]?evals?)?(\.(ya?ml|txt|json))*$", re.IGNORECASE)
_PATTERNS_ENDING = re.compile(r"\.y[a*?]?ml$", re.IGNORECASE)
_SUITE_KEYS = [rb"""(?m)^["']?cases["']? *:""", rb"""(?m)^["']?(models|app)["']? *:"""]
_CASE_KEYS = [
    rb"(?m)^ *(-\s|\[)",
    rb"\b(prompts?|messages)\W? *:",
    rb"\b(expect|forbid|steps)\W? *:",
]
_SET_ASIDE = "To set it aside, start its name with `_`."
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


def may_be_misnamed(name: str) -> bool:
    """Says whether a file with this name is worth looking into for a suite."""
    if is_suite_file(name) or not _is_in_use(name):
        return False
    return _is_yaml(name) or name.lower().removesuffix(".txt").endswith(".eval")


def misnamed_suites(paths: Iterable[Path]) -> dict[Path, InputError]:
    """Returns those of these files that hold a suite under another kind of name."""
    found = {}
    for path in sorted({path.resolve() for path in paths if may_be_misnamed(path.name)}):
        if _holds(path, _SUITE_KEYS):
            stem = _NEAR_ENDING.sub("", path.name) or "NAME"
            problem = f"{shown_path(path)} looks like a suite, but is left out"
            found[path] = InputError(problem, f"To run it, name it {stem}.eval.yaml. {_SET_ASIDE}")
    return found


def unread_cases(
    suite: Path, pattern: str, read: Collection[Path], lost_prompts: Collection[str]
) -> dict[Path, InputError]:
    """Returns the case files that one entry of a suite's `cases` narrowly misses.

    A file that isn't named like YAML counts only if it has a prompt that the suites have lost,
    and is no backup of a file in `read`.
    """
    found = {}
    stems = {_stem(path) for path in read}
    for path in map(Path.resolve, _near_files(suite.parent, with_slashes(pattern))):
        if path in read or is_suite_file(path.name):
            continue
        is_likely = _is_yaml(path.name)
        if not is_likely and lost_prompts and _stem(path) not in stems:
            is_likely = _has_any(path, lost_prompts)
        if is_likely and _holds(path, _CASE_KEYS) and not _holds(path, _SUITE_KEYS):
            problem = f"{shown_path(path)} holds cases, but no suite reads it"
            remedy = (
                f"To run it, make it match `{pattern}`, or add it to `cases` in "
                f"{shown_path(suite)}. {_SET_ASIDE}"
            )
            found[path] = InputError(problem, remedy)
    return found


def _near_files(start: Path, pattern: str) -> Iterator[Path]:
    """Yields what a pattern would match with any ending, and all below a folder that it takes.

    A pattern that names one file is near no other.
    """
    if (start / pattern).is_dir():
        yield from _files_below(start / pattern)
        return
    if not glob.has_magic(pattern) or (start / pattern).exists():
        return
    folders, slash, name = _PATTERNS_ENDING.sub("", pattern).rpartition("/")
    if name == "*":
        top = (folders + slash).removesuffix("**/") or "./"
        for folder in sorted(glob.glob(top, root_dir=start, recursive=True)):
            yield from _files_below(start / folder)
        return
    for file in sorted(glob.glob(f"{folders}{slash}{name}.*", root_dir=start, recursive=True)):
        if _is_in_use(Path(file).name):
            yield start / file


def _files_below(top: Path) -> Iterator[Path]:
    """Yields the files below a folder, but none that is set aside or near another suite."""
    for folder, subfolders, files in os.walk(top):
        if folder != str(top) and ("pyvenv.cfg" in files or any(map(is_suite_file, files))):
            subfolders.clear()
            continue
        subfolders[:] = sorted(filter(_is_in_use, subfolders))
        for name in sorted(filter(_is_in_use, files)):
            yield Path(folder, name)


def _is_in_use(name: str) -> bool:
    return not name.startswith((".", "_", "#")) and name != "node_modules"


def _is_yaml(name: str) -> bool:
    return name.lower().removesuffix(".txt").endswith(_YAML)


def _stem(path: Path) -> tuple[Path, str]:
    return path.parent, path.name.partition(".")[0]


def _has_any(path: Path, texts: Iterable[str]) -> bool:
    opening = _opening(path)
    return any(text.encode(errors="replace") in opening for text in texts)


def _holds(path: Path, patterns: list[bytes]) -> bool:
    """Says whether a file's opening has all the patterns. It need not be valid YAML."""
    opening = _opening(path)
    return all(re.search(pattern, opening) for pattern in patterns)


def _opening(path: Path) -> bytes:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return b""
    with path.open("rb") as file:
        return file.read(_SCANNED_BYTES).removeprefix(codecs.BOM_UTF8)
