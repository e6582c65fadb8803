"""What people write in the `expect`, `args`, `forbid`, `tags` and `critical` cells."""

import re
from collections.abc import Container
from typing import Any

from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject, compact
from misroute.core.scalars import Unquoted
from misroute.core.text import shorten, well_formed
from misroute.files.jsonfile import parse_json

_NO_TOOL = re.compile(r"\(?(no[ _-]?(tools?|calls?|tool[ _-]calls?)|none)\)?\.?", re.I)
_NAME = re.compile(r"\w[\w.-]*")
_OR = re.compile(r" or |\|", re.I)
_AND = re.compile(r" and |[,;+&\n]", re.I)
_PAIR = re.compile(r"([\w$.-]+) *(?:=|: )(.*)", re.S)
_NEXT_PAIR = re.compile(r"\n|[;,](?= *[\w$.-]+ *(?:=|: ))")
_NUMBER_OR_BOOLEAN = re.compile(r"[-+]?[0-9]{1,100}(\.[0-9]+)?|true|false|True|False|TRUE|FALSE")
_FLAGS = dict.fromkeys(("true", "yes", "y", "x", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "0", ""), False
)
_QUOTES = (("'", "'"), ("“", "”"), ("‘", "’"))  # spreadsheets curl them
_ARGS_REMEDY = 'Write {"order_id": "A1001"}, with straight quotes, or order_id=A1001; limit=5.'


def read_alternatives(cell: str, known: Container[str], at: Location) -> list[list[str]]:
    """`a, b or none` is the two calls a and b, or else no call."""
    return [read_names(part, known, at) for part in _OR.split(cell)]


def read_names(cell: str, known: Container[str], at: Location) -> list[str]:
    """A name among the `known` tools is that tool, whatever else it looks like."""
    names = [name.strip() for name in _AND.split(cell) if name.strip()]
    calls = [name for name in names if name in known or not _means_no_tool(name)]
    unreadable = [name for name in calls if name not in known and not _NAME.fullmatch(name)]
    if unreadable or not names or 0 < len(calls) < len(names):
        remedy = "Write `no_tool`, a name, `a, b` for both or `a or b`. Arguments go under `args`."
        raise InputError(f"`{shorten(cell.strip(), 60)}` does not name tools", remedy, at)
    return calls


def read_arguments(cell: str, at: Location) -> list[JsonObject]:
    """One object for each call: as JSON, or as `name=value` pairs if there is one call."""
    if not cell.startswith(("{", "[")):
        return [_pairs(cell, at)]
    try:
        value = parse_json(well_formed(compact(parse_json(cell))))
    except ValueError as error:
        problem = f"`args` is not valid JSON: {getattr(error, 'msg', error)}"
        raise InputError(problem, _ARGS_REMEDY, at) from None
    objects = value if isinstance(value, list) else [value]
    if not all(isinstance(each, dict) for each in objects):
        raise InputError("`args` lists something other than objects", _ARGS_REMEDY, at)
    return objects


def read_tags(cell: str) -> list[str]:
    return list(dict.fromkeys(tag.strip() for tag in re.split("[,;\n]", cell) if tag.strip()))


def read_flag(cell: str, at: Location) -> bool:
    if cell.lower() not in _FLAGS:
        problem = f"`critical` is `{shorten(cell, 60)}`"
        raise InputError(problem, "Write yes or no, or leave it empty.", at)
    return _FLAGS[cell.lower()]


def _means_no_tool(name: str) -> bool:
    return _NO_TOOL.fullmatch(" ".join(name.split())) is not None


def _pairs(cell: str, at: Location) -> JsonObject:
    arguments: JsonObject = {}
    for part in filter(str.strip, _NEXT_PAIR.split(cell.rstrip(";"))):
        pair = _PAIR.fullmatch(part.strip())
        if pair is None:
            problem = f"`{shorten(part.strip(), 60)}` under `args` is not name=value"
            raise InputError(problem, _ARGS_REMEDY, at)
        if pair[1] in arguments:
            remedy = "For several calls, write a JSON list with an object for each."
            raise InputError(f"`args` gives `{pair[1]}` twice", remedy, at)
        arguments[pair[1]] = _value(pair[2].strip(), at)
    return arguments


def _value(text: str, at: Location) -> Any:
    """As in a case file, the tool's schema decides whether a bare `1001` is text."""
    if text.startswith(('"', "[", "{")):
        return read_arguments(f'{{"value": {text}}}', at)[0]["value"]
    if len(text) > 1 and (text[0], text[-1]) in _QUOTES:
        return text[1:-1]
    if text == "null":
        return None
    return Unquoted(text) if _NUMBER_OR_BOOLEAN.fullmatch(text) else text
