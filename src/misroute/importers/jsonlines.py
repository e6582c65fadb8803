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
from misroute.importers.new_cases import BadRows

T = TypeVar("T")


def read_lines(path: Path, read: Callable[[JsonObject, Location], T]) -> list[T]:
    """Returns what `read` makes of each line. The lines that it refuses are reported together."""
    lines = []
    # Not str.splitlines: JSON text may hold U+2028 unescaped.
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if line.strip():
            lines.append((line, Location(path, number)))
    if not lines:
        raise InputError("the file is empty", "Give one JSON object a line.", Location(path))
    _refuse_plain_json(*lines[0])

    bad = BadRows()
    found = []
    for line, at in lines:
        with bad.noting(at):
            found.append(read(parse_line(line, at), at))
    bad.refuse()
    return found


def _refuse_plain_json(first_line: str, at: Location) -> None:
    if first_line.lstrip().startswith("["):
        jq_filter = ".[]"
    elif first_line.strip() == "{":
        jq_filter = "."
    else:
        return
    remedy = f"Put each object on a line of its own, as `jq -c '{jq_filter}'` does."
    raise InputError("this is JSON, but not JSON Lines", remedy, at)


def parse_line(line: str, at: Location) -> JsonObject:
    remedy = "Mend the line, or remove it."
    try:
        value = parse_json(line)
    except json.JSONDecodeError as error:
        if line.lstrip().startswith(("```", "~~~")):
            problem = "a Markdown code fence, which was pasted with the file's content"
            raise InputError(problem, "Remove the line.", at) from None
        problem = f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        raise InputError(problem, remedy, at) from None
    except ValueError as error:
        raise InputError(f"unusable JSON: {error}", remedy, at) from None
    if not isinstance(value, dict):
        raise InputError("the line is not a JSON object", remedy, at)
    if "\\ud" in line.lower():
        text = compact(value)
        if well_formed(text) != text:
            raise InputError("the text has half of a surrogate pair, such as \\ud83d", remedy, at)
    return value
