"""A source that was typed on the command line, as a new suite has to name it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, shown_path
from misroute.files.disk import read_bytes
from misroute.sources.loading import declared_source, load_catalogue
from misroute.sources.python import PythonSources, is_python_source


@dataclass(frozen=True)
class Source:
    declared: Any  # the value of the suite's `tools`
    catalogue: Catalogue


def load_source(typed: str, suite: Path, root: Path) -> Source:
    """Loads a typed source just as the suite will. The suite's folder must exist."""
    declared = _moved(declared_source(typed), suite.parent)
    at = Location(suite)
    try:
        with PythonSources(root) as python:
            catalogue = load_catalogue(declared, at, python)
    except InputError as error:
        if error.at == at:  # the suite is not written yet, so it is no place to look
            raise InputError(error.problem, error.remedy) from None
        raise
    if not catalogue:
        raise InputError(f"{typed} holds no tools", "Give --tools a source with a tool in it.")
    return Source(declared, catalogue)


def _moved(declared: Any, folder: Path) -> Any:
    """Returns the source with its paths starting from `folder`, not the working directory."""
    if isinstance(declared, dict):
        command = declared["mcp"]
        if isinstance(command, list):
            return declared | {"mcp": [_moved_word(word, folder) for word in command]}
        return declared
    if not is_python_source(declared):
        return _moved_file(declared, folder)
    module, _, name = declared.rpartition(":")
    if module.endswith(".py"):
        return f"{_moved_file(module, folder)}:{name}"
    return declared


def _moved_file(file: str, folder: Path) -> str:
    read_bytes(Path(file))  # so that a missing file is reported as it was typed
    return _relative(file, folder)


def _moved_word(word: str, folder: Path) -> str:
    """Returns a word of a command, moved if it is a relative path that exists.

    A bare word such as `server` is more likely a subcommand than the folder of that name.
    """
    path = Path(word)
    is_bare = set(word).isdisjoint("./\\")
    if is_bare or path.is_absolute() or not path.exists():
        return word
    moved = _relative(word, folder)
    if "/" in word and "/" not in moved:  # without a slash, a program is looked for on PATH
        return f"./{moved}"
    return moved


def _relative(file: str, folder: Path) -> str:
    path = Path(file)  # its own link is kept: a virtual environment's `python` is one
    return shown_path(path.parent.resolve() / path.name, folder.resolve())
