"""Reads JSON Lines: one object a line."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject, compact
from misroute.core.text import well_formed
from misroute.files.disk import read_text
from misroute.files.jsonfile import parse_json
from misroute.importers.drafts import BadRows

T = TypeVar("T")


def read_lines(path: Path, read: Callable[[JsonObject, Location], T]) -> list[T]:
    """What `read` makes of each line. The lines that it refuses are refused together."""
    text = read_text(path)
    # Not str.splitlines: JSON text may hold U+2028 unescaped.
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not lines:
        raise InputError("the file is empty", "Give one JSON object a line.", Location(path))
    number, first = lines[0]
    if first.lstrip().startswith("[") or first.strip() == "{":
        convert = ".[]" if first.lstrip().startswith("[") else "."
        remedy = f"Put each object on a line of its own, as `jq -c '{convert}'` does."
        raise InputError("this is JSON, but not JSON Lines", remedy, Location(path, number))
    bad, found = BadRows(), []
    for number, line in lines:
        at = Location(path, number)
        with bad.noting():
            found.append(read(_parse(line, at), at))
    bad.refuse()
    return found


def _parse(line: str, at: Location) -> JsonObject:
    remedy = "Mend the line, or remove it."
    try:
        value = parse_json(line)
    except json.JSONDecodeError as error:
        problem = f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        raise InputError(problem, remedy, at) from None
    except ValueError as error:
        raise InputError(f"unusable JSON: {error}", remedy, at) from None
    if not isinstance(value, dict):
        raise InputError("the line is not a JSON object", remedy, at)
    if "\\ud" in line.lower() and well_formed(text := compact(value)) != text:
        raise InputError("the text has half of a surrogate pair, such as \\ud83d", remedy, at)
    return value
