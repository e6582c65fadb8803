"""A source that was typed on the command line, as a new suite has to name it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.jsontext import BOOLEANS
from misroute.files.disk import read_bytes
from misroute.scaffold.typed_secrets import refuse_secrets
from misroute.tools.command_line import declared_source
from misroute.tools.loading import load_catalogue
from misroute.tools.mcp import AS_HOST
from misroute.tools.python import PythonSources, is_python_source


@dataclass(frozen=True)
class Source:
    declared: Any  # the value of the suite's `tools`
    catalogue: Catalogue


def load_source(typed: str, suite: Path, root: Path) -> Source:
    """Loads a typed source just as the suite will. The suite's folder must exist."""
    declared = _moved(declared_source(typed), suite.parent)
    refuse_secrets(declared, "--tools")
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
        if "mcp" in declared:
            return _moved_server(declared, folder)
        if isinstance(declared["skills"], str):
            return declared | {"skills": _moved_folder(declared["skills"], folder)}
        return declared
    if not is_python_source(declared):
        return _moved_file(declared, folder)
    module, _, name = declared.rpartition(":")
    if module.endswith(".py"):
        return f"{_moved_file(module, folder)}:{name}"
    return declared


def _moved_file(file: str, folder: Path) -> str:
    path = Path(file)
    read_bytes(path)  # so that a missing file is reported as it was typed
    return shown_path(path.parent.resolve() / path.name, folder.resolve())  # a link stays one


def _moved_server(declared: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Returns an MCP source that runs where it was typed."""
    moved = dict(declared)
    cwd = declared.get("cwd") or "."
    if isinstance(declared["mcp"], list) and isinstance(cwd, str):
        moved["cwd"] = _moved_folder(cwd, folder)
    for key in ("instructions", AS_HOST):
        if isinstance(moved.get(key), str):
            moved[key] = BOOLEANS.get(moved[key], moved[key])
    return moved


def _moved_folder(typed: str, folder: Path) -> str:
    if typed.startswith(("~", "${")):
        return typed
    if not os.path.exists(typed):
        raise InputError(f"there is no folder {typed}", "Check the path.")
    return shown_path(Path(typed).resolve(), folder.resolve())
