"""Reads `returns`: text, data, a file or a function."""

import base64
import copy
import json
import re
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from misroute.core.errors import CaseError, InputError, Location
from misroute.core.jsontext import JsonObject
from misroute.core.messages import Computed, Image, Returns, ToolResult
from misroute.core.text import well_formed
from misroute.files.disk import read_bytes, read_text, with_slashes
from misroute.files.yamlfile import as_json_text
from misroute.tools.python import PythonSources, UserFunction

_OPERANDS = {"$file": "path", "$python": "file.py:NAME", "$literal": "value"}
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
# An API refuses an image whose type is misstated, so its first bytes decide, and not its name.
_IMAGE_STARTS = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


class ReturnsReader:
    def __init__(self, python: PythonSources) -> None:
        self._python = python
        self._files: dict[Path, ToolResult] = {}

    def read(self, value: Any, at: Location) -> Returns:
        if not isinstance(value, dict) or _OPERANDS.keys().isdisjoint(value):
            return _as_text(value)
        key = min(_OPERANDS.keys() & value.keys())
        operand = value[key]
        if len(value) > 1 or (key != "$literal" and not isinstance(operand, str)):
            remedy = (
                f"Write it as `{{{key}: {_OPERANDS[key]}}}`. Put data with that key in $literal."
            )
            raise InputError(f"bad {key}", remedy, at)
        if key == "$literal":
            return _as_text(operand)
        if key == "$python":
            function = self._python.function(operand, at)
            return Computed(operand, partial(_compute, function), function.code)
        path = at.path.parent / with_slashes(operand)
        if path not in self._files:
            self._files[path] = self._python.vault.mask_inside(_read_file(path, at))
        return self._files[path]


def _as_text(value: Any) -> str:
    """Returns text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return str(value)
    return as_json_text(value)


def _read_file(path: Path, at: Location) -> ToolResult:
    if path.suffix.lower() not in _IMAGE_SUFFIXES:
        return read_text(path, at)
    data = read_bytes(path, at)
    for media_type, start in _IMAGE_STARTS.items():
        if re.match(start, data, re.DOTALL):
            return Image(media_type, base64.b64encode(data).decode())
    remedy = "Save it as one of those. If Git LFS stores it, run `git lfs pull`."
    raise InputError(f"{path.name} is no PNG, JPEG, GIF or WebP image", remedy, at)


def _compute(function: UserFunction, arguments: JsonObject) -> str:
    """Returns what the function makes of a copy of the arguments, as text or else as JSON."""
    value = function(copy.deepcopy(arguments))
    try:
        if not isinstance(value, str):
            value = json.dumps(value, ensure_ascii=False, default=_as_data)
    except (TypeError, ValueError, RecursionError) as error:
        raise CaseError(f"{function.source} must return text or JSON data: {error}") from None
    return function.vault.mask(well_formed(value), in_play=True)


def _as_data(value: Any) -> Any:
    """Returns the JSON data of a dataclass, a pydantic model, a date and the like."""
    if isinstance(value, set | frozenset):
        raise TypeError("a set has another order in each run, so sort it")
    return to_jsonable_python(value)
