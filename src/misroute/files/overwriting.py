"""Keeps a file that a user names for output from replacing one that the project needs."""

import codecs
import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from misroute.core.errors import InputError, shown_path
from misroute.files.disk import with_slashes
from misroute.files.project import Project, is_suite_file
from misroute.files.rootdir import find_project

_OPENING_BYTES = 200_000
_TYPED_SUFFIXES = (".yaml", ".yml", ".py")
_CASE_LIST = [
    rb"\A(\s|#.*+|---)*+[-\[]",
    rb"\b(prompts?|messages)\W? *:",
    rb"\b(expect|forbid|steps)\W? *:",
]
_KEYS_OF_FILES = ("tools", "from", "saved", "cases")
_SAVED_TOOLS = re.compile(rb'\A\s*(\Z|\{\s*"format")|"estimated_tokens"')


def refuse_kept_file(flag: str, output: Path, project: Project, *, is_run: bool = False) -> None:
    """Refuses a baseline, a cassette, a suite and a case file, also through a link.

    Only the report of a run may replace that of the latest one.
    """
    real = Path(os.path.realpath(output))
    for each in (project, find_project(real.parent)):
        if _is_same(real, each.baseline):
            _refuse(flag, output, "the baseline, which only `pytest --misroute-accept` writes")
        if _is_same(real, each.latest) and not is_run:
            _refuse(flag, output, "the report of the latest run")
        cassettes = os.path.realpath(each.cassettes)
        holds_reports = Path(os.path.realpath(each.reports)).is_relative_to(cassettes)
        if real.is_relative_to(cassettes) and not holds_reports:
            _refuse(flag, output, "a file among the cassettes")
    if is_suite_file(output.name) or is_suite_file(real.name):
        _refuse(flag, output, "a suite")
    opening = _opening(real)
    if all(re.search(pattern, opening) for pattern in _CASE_LIST):
        _refuse(flag, output, "a case file")
    is_typed = real.suffix.lower() in _TYPED_SUFFIXES or real.name.lower() == "skill.md"
    if is_typed and opening[:1] not in (b"", b"{"):  # our JSON may have been saved as YAML
        _refuse(flag, output, "a file that misroute can't write again")


def refuse_named_file(
    flag: str, output: Path, suites: Iterable[Path], refreshes: str | None = None
) -> None:
    """Refuses a file that a suite or its cases name. None of the user's code is run.

    A command may replace the copy that it saved: `refreshes` is the key under which that is named.
    """
    if refreshes == "tools" and not _SAVED_TOOLS.search(_opening(output)):
        refreshes = None  # these tools were written by hand, or by another program
    for suite in suites:
        for key, path in _named_files(suite):
            if key != refreshes and _is_same(output, path):
                _refuse(flag, output, f"a file that {shown_path(suite)} needs")


def _named_files(file: Path) -> Iterator[tuple[str, Path]]:
    """Yields the files that a suite or a case file names, each with its key."""
    from misroute.files.yamlfile import read_yaml  # most commands start without PyYAML

    try:
        content = read_yaml(file)
    except InputError:
        return  # pytest reports it
    for key, text in set(_texts(content, None)):
        name = with_slashes(text)
        paths = [file.parent / name]
        if key == "cases" and not os.path.isfile(paths[0]):
            if os.path.isdir(paths[0]):
                name = f"{glob.escape(name)}/*.y*ml"
            matches = glob.glob(name, root_dir=file.parent, recursive=True)
            paths = [file.parent / match for match in matches]
        for path in paths:
            yield key, path
            if key == "cases" and is_suite_file(file.name) and not is_suite_file(path.name):
                yield from _named_files(path)


def _texts(value: Any, key: str | None) -> Iterator[tuple[str, str]]:
    """Yields each text that stands under a key which takes files, alone or in a list."""
    if isinstance(value, dict):
        for inner_key, member in value.items():
            yield from _texts(member, inner_key)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, key)
    elif isinstance(value, str) and key in _KEYS_OF_FILES:
        yield key, value


def refuse_input(flag: str, output: Path, inputs: Iterable[Path]) -> None:
    """Refuses a file from which the output was made."""
    if os.path.isfile(output) and any(_is_same(output, path) for path in inputs):
        _refuse(flag, output, "a file that this command reads")


def _refuse(flag: str, output: Path, what: str) -> None:
    problem = f"{flag} {shown_path(output)} would overwrite {what}"
    raise InputError(problem, f"Give {flag} another path.")


def _is_same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except ValueError:  # a NUL, which no path has
        return False
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def _opening(path: Path) -> bytes:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return b""
    with path.open("rb") as file:
        return file.read(_OPENING_BYTES).removeprefix(codecs.BOM_UTF8)
