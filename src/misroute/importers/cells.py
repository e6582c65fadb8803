"""What people write in the `args`, `tags` and `critical` cells."""

import re
import sys
from typing import Any

from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject, compact
from misroute.core.scalars import Unquoted
from misroute.core.text import shorten, well_formed
from misroute.files.jsonfile import parse_json

_NEXT_TAG = re.compile(r"[,;\n]")
_PAIR = re.compile(r"([\w$.-]+) *(?:=|: )(.*)", re.S)
_NEXT_PAIR = re.compile(r"\n|[;,](?= *[\w$.-]+ *(?:=|: ))")
_NUMBER_OR_BOOLEAN = re.compile(r"[-+]?[0-9]{1,100}(\.[0-9]+)?|true|false|True|False|TRUE|FALSE")
_YES = ("true", "yes", "y", "x", "1")
_NO = ("false", "no", "n", "0", "")
_QUOTES = (("'", "'"), ("“", "”"), ("‘", "’"))  # spreadsheets curl them
_ARGS_REMEDY = 'Write {"order_id": "A1001"}, with straight quotes, or order_id=A1001; limit=5.'


def read_arguments(cell: str, at: Location) -> list[JsonObject]:
    """Returns an object for each call. The cell is JSON, or `name=value` pairs for one call."""
    if not cell.startswith(("{", "[")):
        return [_pairs(cell, at)]
    try:
        value = parse_json(well_formed(compact(parse_json(cell))))
    except ValueError as error:
        problem = f"`args` is not valid JSON: {getattr(error, 'msg', error)}"
        raise InputError(problem, _ARGS_REMEDY, at) from None
    if isinstance(value, dict):
        return [value]
    objects: list[Any] = value
    if not all(isinstance(each, dict) for each in objects):
        raise InputError("`args` lists something other than objects", _ARGS_REMEDY, at)
    return objects


def read_tags(cell: str) -> list[str]:
    return list(dict.fromkeys(map(sys.intern, _split(_NEXT_TAG, cell))))  # rows share them


def read_flag(cell: str, at: Location) -> bool:
    if cell.lower() in _YES:
        return True
    if cell.lower() in _NO:
        return False
    problem = f"`critical` is `{shorten(cell, 60)}`"
    raise InputError(problem, "Write yes or no, or leave it empty.", at)


def _split(separator: re.Pattern[str], cell: str) -> list[str]:
    """Returns the parts of a cell that hold anything, without the space around them."""
    return [part.strip() for part in separator.split(cell) if part.strip()]


def _pairs(cell: str, at: Location) -> JsonObject:
    arguments: JsonObject = {}
    for part in _split(_NEXT_PAIR, cell.rstrip(";")):
        pair = _PAIR.fullmatch(part)
        if pair is None:
            problem = f"`{shorten(part, 60)}` under `args` is not name=value"
            raise InputError(problem, _ARGS_REMEDY, at)
        name, value = pair.groups()
        if name in arguments:
            remedy = "For several calls, write a JSON list with an object for each."
            raise InputError(f"`args` gives `{name}` twice", remedy, at)
        arguments[sys.intern(name)] = _value(value.strip(), at)
    return arguments


def _value(text: str, at: Location) -> Any:
    """Reads a value. As in a case file, the tool's schema decides if a bare `1001` is text."""
    if text.startswith(('"', "[", "{")):
        return read_arguments(f'{{"value": {text}}}', at)[0]["value"]
    if len(text) > 1 and (text[0], text[-1]) in _QUOTES:
        return text[1:-1]
    if text == "null":
        return None
    if _NUMBER_OR_BOOLEAN.fullmatch(text):
        return Unquoted(text)
    return text
