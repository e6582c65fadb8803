"""The leaderboard's possible answers, as matchers.

An answer gives each argument a list of the values that are right, and so does each object within
a value. An empty string among them says that the argument may be left out.
"""

from dataclasses import replace
from typing import Any

from misroute.core.jsontext import JsonObject, compact
from misroute.core.loose_text import loose_text
from misroute.core.schemas import SchemaView
from misroute.core.tool import Tool
from misroute.judging.validation import violation
from misroute.suites.expecting import without_operator_keys

_LEFT_OUT = ""


def arguments_matcher(possible: JsonObject, schema: SchemaView) -> JsonObject:
    """Returns a matcher for the possible arguments. As on the leaderboard, any other is wrong."""
    members = {}
    for key, values in possible.items():
        if schema.keys is None or key in schema.keys:
            members[key] = _choices_matcher(_choices(values), schema.member(key))
    if len(members) == len(possible):
        return {"$exact": members}

    # A case can't name an argument that its tool lacks, so undeclared ones are left free.
    for key in schema.keys or ():
        members.setdefault(key, {"$absent": True})
    return without_operator_keys(members)


def breaks_schema(possible: JsonObject, tool: Tool) -> bool:
    """Whether the tool's own schema refuses every call that has the possible arguments."""
    schema = tool.parameters or {}
    nothing_required = replace(tool, parameters=schema | {"required": []})
    arguments = {}
    for key, values in possible.items():
        examples = list(map(_example, _choices(values)))
        valid = []
        for example in examples:
            if not violation(nothing_required, {key: example}):
                valid.append(example)
        if valid:
            arguments[key] = valid[0]
        elif _LEFT_OUT not in examples:
            arguments[key] = examples[0]
    return violation(tool, arguments) is not None


def _choices(values: Any) -> list[Any]:
    """Returns the values that are right for one argument."""
    if not isinstance(values, list):
        return [values]
    return values or [_LEFT_OUT]


def _choices_matcher(choices: list[Any], schema: SchemaView) -> Any:
    matchers = []
    for choice in choices:
        # For a string, the mark for "left out" is also the empty text.
        if choice != _LEFT_OUT or schema.says_string:
            matchers += _value_matchers(choice, schema)
    if not matchers:
        return {"$absent": True}
    if _LEFT_OUT in choices:
        return {"$optional": _one_of(matchers)}
    return _one_of(matchers)


def _value_matchers(value: Any, schema: SchemaView) -> list[Any]:
    """Returns the matchers of which one must match, for this value to be given."""
    if isinstance(value, dict):
        return [arguments_matcher(value, schema)]
    if isinstance(value, list):
        list_matcher = []
        for item in value:
            list_matcher.append(_one_of(_value_matchers(item, schema.element())))
        return [list_matcher]
    if isinstance(value, str) and loose_text(value):
        # The leaderboard ignores `^` as well as `*`, so that x^2 is x**2. $text ignores neither.
        return [
            {"$text": value},
            {"$text": value.replace("**", "^")},
            {"$text": value.replace("^", "**")},
        ]
    return [value]


def _one_of(matchers: list[Any]) -> Any:
    distinct = {compact(matcher): matcher for matcher in matchers}
    if len(distinct) == 1:
        return matchers[0]
    return {"$one_of": list(distinct.values())}


def _example(value: Any) -> Any:
    """Returns the value with the first choice taken for each member of its objects."""
    if isinstance(value, list):
        return list(map(_example, value))
    if not isinstance(value, dict):
        return value
    example = {}
    for key, values in value.items():
        for choice in _choices(values):
            if choice != _LEFT_OUT:
                example[key] = _example(choice)
                break
    return example
