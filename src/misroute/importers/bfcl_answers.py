"""The leaderboard's possible answers, as matchers.

An answer gives each argument a list of the values that are right, and so does each object within
a value. An empty string among them says that the argument may be left out.
"""

from dataclasses import replace
from typing import Any

from misroute.core.jsontext import JsonObject, compact
from misroute.core.schemas import SchemaView
from misroute.core.tool import Tool
from misroute.judging.matching import loose_text
from misroute.judging.validation import violation

_LEFT_OUT = ""


def arguments_matcher(answer: JsonObject, schema: SchemaView) -> JsonObject:
    """As on the leaderboard, an argument that the answer lacks is wrong."""
    members = {
        key: _choices_matcher(_choices(values), schema.member(key))
        for key, values in answer.items()
        if schema.keys is None or key in schema.keys
    }
    if len(members) == len(answer):
        return {"$exact": members}
    # A case can't name an argument that its tool lacks, so undeclared ones are left free.
    members |= {key: {"$absent": True} for key in schema.keys or () if key not in members}
    return {key: member for key, member in members.items() if not key.startswith("$")}


def breaks_schema(answer: JsonObject, tool: Tool) -> bool:
    """Whether the tool's own schema refuses every call that the answer allows."""
    schema = tool.parameters or {}
    lenient = replace(tool, parameters=schema | {"required": []})
    arguments = {}
    for key, values in answer.items():
        examples = [_example(choice) for choice in _choices(values)]
        valid = [each for each in examples if not violation(lenient, {key: each})]
        if valid or _LEFT_OUT not in examples:
            arguments[key] = (valid or examples)[0]
    return violation(tool, arguments) is not None


def _choices(values: Any) -> list[Any]:
    return (values or [_LEFT_OUT]) if isinstance(values, list) else [values]


def _choices_matcher(choices: list[Any], schema: SchemaView) -> Any:
    matchers = [
        matcher
        for choice in choices
        if choice != _LEFT_OUT or schema.says_string  # where it is also the empty text
        for matcher in _value_matchers(choice, schema)
    ]
    if not matchers:
        return {"$absent": True}
    return {"$optional": _one_of(matchers)} if _LEFT_OUT in choices else _one_of(matchers)


def _value_matchers(value: Any, schema: SchemaView) -> list[Any]:
    if isinstance(value, dict):
        return [arguments_matcher(value, schema)]
    if isinstance(value, list):
        return [[_one_of(_value_matchers(item, schema.element())) for item in value]]
    if not (isinstance(value, str) and loose_text(value)):
        return [value]
    # The leaderboard ignores `^` as well as `*`, so that x^2 is x**2. $text ignores only `*`.
    return [{"$text": text} for text in (value, value.replace("**", "^"), value.replace("^", "**"))]


def _one_of(matchers: list[Any]) -> Any:
    distinct = list({compact(matcher): matcher for matcher in matchers}.values())
    return distinct[0] if len(distinct) == 1 else {"$one_of": distinct}


def _example(value: Any) -> Any:
    if isinstance(value, list):
        return [_example(item) for item in value]
    if not isinstance(value, dict):
        return value
    given = {key: [c for c in _choices(values) if c != _LEFT_OUT] for key, values in value.items()}
    return {key: _example(choices[0]) for key, choices in given.items() if choices}
