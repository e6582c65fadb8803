"""Finds files that hold a suite or cases, but that no run would read."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from misroute.core.errors import shown_path
from misroute.core.project import is_suite_file
from misroute.core.text import listing

_OPENING_BYTES = 200_000
_MOST_NAMES = 5
_YAML = (".yaml", ".yml")
_NEAR_ENDING = re.compile(r"([._ -]?evals?)?(\.(ya?ml|txt|json))*$", re.IGNORECASE)
_SUITE_KEYS = [rb"""(?m)^["']?cases["']? *:""", rb"""(?m)^["']?(models|app)["']? *:"""]
_CASE_KEYS = [
    rb"(?m)^ *(-\s|\[)",
    rb"\b(prompts?|messages)\W? *:",
    rb"\b(expect|forbid|steps)\W? *:",
]


def may_be_misnamed(name: str) -> bool:
    """Says whether a file with this name is worth looking into for a suite."""
    if is_suite_file(name) or name.startswith("."):
        return False
    return name.lower().removesuffix(".txt").endswith((*_YAML, ".eval"))


def misnamed_suites(paths: Iterable[Path]) -> Iterator[str]:
    """Yields a warning for each of these files that holds a suite under another kind of name."""
    for path in sorted(set(paths)):
        if may_be_misnamed(path.name) and _holds(path, _SUITE_KEYS):
            stem = _NEAR_ENDING.sub("", path.name) or "NAME"
            problem = f"{shown_path(path)} looks like a suite, but is left out"
            yield f"{problem}. To run it, name it {stem}.eval.yaml."


def unread_cases(folders: Iterable[Path], read: Iterable[Path]) -> Iterator[str]:
    """Yields a warning for each folder with case files, at any depth, that are not in `read`."""
    known = {path.resolve() for path in read}
    for folder in folders:
        names = []
        for path in _yaml_files(folder):
            if path.resolve() not in known and _holds_cases(path):
                known.add(path.resolve())
                names.append(shown_path(path))
        if not names:
            continue
        listed = listing(names, _MOST_NAMES)
        yield (
            f"case files are left out: {listed}. To run them, list them under `cases`, where "
            "`FOLDER/**/*.y*ml` takes subfolders too. If that is meant, start their names with `_`."
        )


def _yaml_files(top: Path) -> Iterator[Path]:
    """Yields the YAML files below a folder, but none that is set aside or near another suite."""
    for folder, subfolders, files in os.walk(top):
        if folder != str(top) and ("pyvenv.cfg" in files or any(map(is_suite_file, files))):
            subfolders.clear()
            continue
        subfolders[:] = sorted(filter(_is_in_use, subfolders))
        for name in sorted(filter(_is_in_use, files)):
            if name.lower().endswith(_YAML) and not is_suite_file(name):
                yield Path(folder, name)


def _is_in_use(name: str) -> bool:
    return not name.startswith((".", "_")) and name != "node_modules"


def _holds_cases(path: Path) -> bool:
    return _holds(path, _CASE_KEYS) and not _holds(path, _SUITE_KEYS)


def _holds(path: Path, patterns: list[bytes]) -> bool:
    """Says whether a file's opening has all the patterns. It need not be valid YAML."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        opening = file.read(_OPENING_BYTES).removeprefix(codecs.BOM_UTF8)
    return all(re.search(pattern, opening) for pattern in patterns)
