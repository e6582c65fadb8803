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
    """Loads it just as the suite will. The suite's folder must exist."""
    declared = _moved(declared_source(typed), suite.parent)
    at = Location(suite)
    try:
        with PythonSources(root) as python:
            catalogue = load_catalogue(declared, at, python)
    except InputError as error:
        raise InputError(
            error.problem, error.remedy, None if error.at == at else error.at
        ) from None
    if not catalogue:
        raise InputError(f"{typed} holds no tools", "Give --tools a source with a tool in it.")
    return Source(declared, catalogue)


def _moved(declared: Any, folder: Path) -> Any:
    """With its paths, which start from the working directory, starting from `folder`."""
    if isinstance(declared, dict):
        command = declared["mcp"]
        if isinstance(command, list):
            return declared | {"mcp": [_moved_word(word, folder) for word in command]}
        return declared
    file, name = declared, ""
    if is_python_source(declared):
        file, _, name = declared.rpartition(":")
        if not file.endswith(".py"):
            return declared
    read_bytes(Path(file))  # a missing file is reported as it was typed
    return _relative(file, folder) + (f":{name}" if name else "")


def _moved_word(word: str, folder: Path) -> str:
    """A bare word such as `server` is more likely a subcommand than the folder of that name."""
    path = Path(word)
    is_path = not path.is_absolute() and bool({".", "/", "\\"} & set(word)) and path.exists()
    if not is_path:
        return word
    moved = _relative(word, folder)
    return moved if "/" in moved or "/" not in word else f"./{moved}"


def _relative(file: str, folder: Path) -> str:
    path = Path(file)  # its own link is kept: a virtual environment's `python` is one
    return shown_path(path.parent.resolve() / path.name, folder.resolve())
