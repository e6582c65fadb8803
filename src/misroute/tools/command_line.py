"""A source of tools as it is typed on the command line."""

import os
import shlex
import shutil
from pathlib import Path
from typing import Any

import yaml

from misroute.core.catalogue import SourceNotes
from misroute.core.errors import InputError, Location
from misroute.tools.loading import Located, load_tools, names_skills
from misroute.tools.python import PythonSources, is_python_source


def declared_source(text: str) -> Any:
    """Returns a SOURCE from the command line as the value that a suite's `tools` would hold."""
    text = text.strip()
    if text.lower().startswith(("http://", "https://")):
        return {"mcp": text}
    if not text.startswith(("{", "mcp: ", "skills: ")):
        return _spelled_out(text)
    try:
        declared = yaml.load(text, Loader=yaml.CBaseLoader)  # every scalar stays text
    except (yaml.YAMLError, UnicodeError):
        declared = None
    if not (isinstance(declared, dict) and ("mcp" in declared or names_skills(declared))):
        remedy = (
            "Write it as '{mcp: [command, arg]}', '{mcp: URL}' or '{skills: DIR}', with double "
            "quotes around a word that starts with @ or holds ${...}."
        )
        raise InputError("the source is not a YAML mapping with the key `mcp` or `skills`", remedy)
    return declared


def _spelled_out(text: str) -> Any:
    """Takes a folder for one of skills, and a command line for that of an MCP server."""
    if os.path.isdir(text):
        return {"skills": text}
    is_data = text.lower().endswith((".json", ".yaml", ".yml", ".md")) or is_python_source(text)
    if os.path.isfile(text):
        if is_data or not os.access(text, os.X_OK):
            return text
        if not os.path.dirname(text):  # it would be looked for on PATH
            text = f"./{text}"
        return {"mcp": [text]}
    try:
        words = shlex.split(text)
    except ValueError:  # a lone quote, as a file's name may have
        return text
    if not words or os.path.isfile(text.rpartition(":")[0]):
        return text
    if shutil.which(words[0]) or (len(words) > 1 and not is_data):
        return {"mcp": words}
    return text


def load_typed(
    text: str, root: Path, notes: SourceNotes, *, lenient: bool = False
) -> list[Located]:
    """Reads a SOURCE from the command line. Its paths start at the working directory."""
    declared = declared_source(text)
    typed = Location(Path.cwd() / "SOURCE", 1)  # stands for the command line, and is never shown
    try:
        with PythonSources(root) as python:
            located = load_tools(declared, typed, python, notes, lenient=lenient)
    except InputError as error:
        at = error.at
        if at == typed:
            at = None
        remedy = error.remedy.replace(": it is relative to the file that names it", "")
        raise InputError(error.problem, remedy, at) from None
    notes.warnings[:] = [warning.removeprefix(f"{typed}: ") for warning in notes.warnings]
    for index, (tool, where) in enumerate(located):
        if where == typed:
            located[index] = (tool, None)
    return located
