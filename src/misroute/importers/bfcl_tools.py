"""The Berkeley Function Calling Leaderboard's functions, as tools that providers accept."""

import re
from collections import Counter
from typing import Any

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, suggest
from misroute.core.jsontext import JsonObject
from misroute.importers.drafts import read_catalogue

# The leaderboard names types as Python, Java and JavaScript do. None stands for any type.
_TYPES = {
    spelling: name
    for name, spellings in {
        "object": ("object", "dict", "hashmap", "hashtable"),
        "array": ("array", "list", "tuple", "arraylist", "queue", "stack", "set"),
        "number": ("number", "float", "double"),
        "integer": ("integer", "int", "long", "short", "byte", "bigint"),
        "string": ("string", "str", "char"),
        "boolean": ("boolean", "bool"),
        "null": ("null",),
        None: ("any", ""),
    }.items()
    for spelling in spellings
}
_LONGEST_NAME = 64


def read_functions(functions: Any, at: Location) -> tuple[Catalogue, dict[str, str]]:
    """The tools, and the name of each by its function's name."""
    entries = [functions] if isinstance(functions, dict) else functions or []
    if not (isinstance(entries, list) and all(map(_has_name, entries))):
        raise InputError("`function` is not a list of named functions", "Mend the line.", at)
    names = _tool_names([entry["name"] for entry in entries])
    tools = [
        {
            "name": names[entry["name"]],
            "description": entry.get("description"),
            "parameters": _schema(entry.get("parameters"), at),
        }
        for entry in entries
    ]
    return read_catalogue(tools, at), names


def _has_name(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("name"), str)


def _tool_names(functions: list[str]) -> dict[str, str]:
    """`math.sum` becomes `math_sum`, or `math_sum_2` where that is taken."""
    plain = {name: re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_LONGEST_NAME] for name in functions}
    names = {name: name for name in functions if plain[name] == name}
    taken = set(names)
    uses: Counter[str] = Counter()
    for name, stem in plain.items():
        candidate = stem
        while name not in names and candidate in taken:
            uses[stem] += 1
            suffix = f"_{uses[stem] + 1}"
            candidate = stem[: _LONGEST_NAME - len(suffix)] + suffix
        taken.add(names.setdefault(name, candidate))
    return names


def _schema(schema: Any, at: Location) -> Any:
    """Follows only the keywords that hold schemas: a property may be named `type` too."""
    if isinstance(schema, list):
        return [_schema(each, at) for each in schema]
    if not isinstance(schema, dict):
        return schema
    translated: JsonObject = {}
    for key, value in schema.items():
        if key == "type" and isinstance(value, str):
            if value.lower() not in _TYPES:
                raise InputError(f"unknown type `{value}`", suggest(value, _TYPES), at)
            if (value := _TYPES[value.lower()]) is None:
                continue
        elif key == "properties" and isinstance(value, dict):
            value = {name: _schema(member, at) for name, member in value.items()}
        elif key in ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"):
            value = _schema(value, at)
        translated[key] = value
    return translated
