"""The Berkeley Function Calling Leaderboard's functions, as tools that providers accept."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, suggest
from misroute.core.jsontext import JsonObject
from misroute.core.tool import Tool
from misroute.importers.drafts import catalogue_in

# The leaderboard names types as Python, Java and JavaScript do. None stands for any type.
_TYPES: dict[str, str | None] = {
    **dict.fromkeys(["object", "dict", "hashmap", "hashtable"], "object"),
    **dict.fromkeys(["array", "list", "tuple", "arraylist", "queue", "stack", "set"], "array"),
    **dict.fromkeys(["number", "float", "double"], "number"),
    **dict.fromkeys(["integer", "int", "long", "short", "byte", "bigint"], "integer"),
    **dict.fromkeys(["string", "str", "char"], "string"),
    **dict.fromkeys(["boolean", "bool"], "boolean"),
    "null": "null",
    "any": None,
    "": None,
}
_HOLDS_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_LONGEST_NAME = 64


@dataclass(frozen=True)
class Functions:
    """The functions of one question."""

    catalogue: Catalogue
    tool_names: dict[str, str]  # by the function's name, which a provider may not accept


def read_functions(functions: Any, at: Location) -> Functions:
    entries = functions or []
    if isinstance(functions, dict):
        entries = [functions]
    if not isinstance(entries, list) or not all(map(_has_name, entries)):
        raise InputError("`function` is not a list of named functions", "Mend the line.", at)

    names = _tool_names([entry["name"] for entry in entries])
    tools = []
    for entry in entries:
        tool = {
            "name": names[entry["name"]],
            "description": entry.get("description"),
            "parameters": _json_schema(entry.get("parameters"), at),
        }
        tools.append(tool)
    return Functions(catalogue_in(tools, at, partial(map, Tool.read)), names)


def _has_name(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("name"), str)


def _tool_names(functions: list[str]) -> dict[str, str]:
    """Returns a valid name for each: `math_sum` for `math.sum`, or `math_sum_2` if it is taken."""
    names = {}
    invalid = {}
    for function in functions:
        stem = re.sub(r"[^A-Za-z0-9_-]", "_", function)[:_LONGEST_NAME]
        if stem == function:
            names[function] = function
        else:
            invalid[function] = stem

    taken = set(names)
    repeats: Counter[str] = Counter()
    for function, stem in invalid.items():
        name = stem
        while name in taken:
            repeats[stem] += 1
            suffix = f"_{repeats[stem] + 1}"
            name = stem[: _LONGEST_NAME - len(suffix)] + suffix
        taken.add(name)
        names[function] = name
    return names


def _json_schema(schema: Any, at: Location) -> Any:
    """Returns the schema with JSON's names for its types.

    It follows only the keywords that hold schemas, since a property may be named `type` too.
    """
    if isinstance(schema, list):
        return [_json_schema(each, at) for each in schema]
    if not isinstance(schema, dict):
        return schema
    translated: JsonObject = {}
    for key, value in schema.items():
        if key == "type" and isinstance(value, str):
            if value.lower() not in _TYPES:
                raise InputError(f"unknown type `{value}`", suggest(value, _TYPES), at)
            json_type = _TYPES[value.lower()]
            if json_type is not None:
                translated[key] = json_type
        elif key == "properties" and isinstance(value, dict):
            translated[key] = {}
            for name, member in value.items():
                translated[key][name] = _json_schema(member, at)
        elif key in _HOLDS_SCHEMAS:
            translated[key] = _json_schema(value, at)
        else:
            translated[key] = value
    return translated
