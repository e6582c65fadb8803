"""Reads `system`: the prompt itself, or `{from: SOURCE, args: {...}}`."""

from typing import Any

from misroute.apis.credentials import masked
from misroute.core.errors import InputError, Location
from misroute.files.disk import read_text, with_slashes
from misroute.files.jsonfile import read_json
from misroute.files.yamlfile import as_json, read_yaml
from misroute.suites.specs import SystemSpec
from misroute.tools.python import PythonSources, is_python_source

_READERS = {".json": read_json, ".yaml": read_yaml, ".yml": read_yaml}


def read_system(value: Any, at: Location, python: PythonSources) -> str | None:
    """Returns the system prompt's text, or None if there is none or it is empty."""
    if value is None:
        return None
    if isinstance(value, str):
        return masked(str(value), python.vault) or None
    spec = SystemSpec.read(value, at, "`system`")
    if is_python_source(spec.source):
        text = python.value(spec.source, at, as_json(spec.args))
    else:
        path = at.path.parent / with_slashes(spec.source)
        if path.suffix == ".py":
            remedy = f"Say what to take from it: `{spec.source}:NAME`."
            raise InputError(f"{spec.source} is a Python file", remedy, at)
        if spec.args:
            raise InputError("only a Python function takes `args`", "Remove them.", at)
        text = _READERS.get(path.suffix.lower(), read_text)(path, at)
    if not isinstance(text, str):
        problem = f"{spec.source} gives {type(text).__name__}, not text"
        raise InputError(problem, "Name a string, or a function that returns one.", at)
    return masked(str(text), python.vault) or None
