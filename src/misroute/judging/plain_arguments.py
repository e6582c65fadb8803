"""Tells at a glance that most arguments are valid, so that a run may never import jsonschema."""

from typing import Any

from misroute.core.jsontext import JsonObject

_TYPE_NAMES = {
    str: ("string",),
    int: ("integer", "number"),
    float: ("number",),
    bool: ("boolean",),
    dict: ("object",),
    list: ("array",),
    type(None): ("null",),
}
_ANNOTATIONS = ("description", "title", "format", "default")


def plainly_fits(value: Any, schema: JsonObject | bool) -> bool:
    """Whether the value is surely valid. If not, it may still be, and jsonschema has to decide.

    The schema must be one that `is_plainly_valid` accepts.
    """
    if isinstance(schema, bool):
        return schema
    return all(_meets(value, keyword, schema) for keyword in schema)


def _meets(value: Any, keyword: str, schema: JsonObject) -> bool:
    operand = schema[keyword]
    if keyword in _ANNOTATIONS:
        return True
    if keyword == "type":
        return operand in _TYPE_NAMES.get(type(value), ())
    if keyword == "anyOf":
        return any(plainly_fits(value, choice) for choice in operand)
    if type(value) is str:
        return _text_meets(value, keyword, operand)
    if type(value) in (int, float):
        return _number_meets(value, keyword, operand)
    if type(value) is list:
        return _list_meets(value, keyword, operand)
    if type(value) is dict:
        return _object_meets(value, keyword, schema)
    return False


def _text_meets(text: str, keyword: str, operand: Any) -> bool:
    if keyword == "minLength":
        return bool(len(text) >= operand)
    if keyword == "maxLength":
        return bool(len(text) <= operand)
    return keyword == "enum" and text in operand


def _number_meets(number: float, keyword: str, operand: Any) -> bool:
    if keyword == "minimum":
        return bool(number >= operand)
    return keyword == "maximum" and number <= operand


def _list_meets(items: list[Any], keyword: str, operand: Any) -> bool:
    if keyword == "minItems":
        return bool(len(items) >= operand)
    if keyword == "maxItems":
        return bool(len(items) <= operand)
    return keyword == "items" and all(plainly_fits(item, operand) for item in items)


def _object_meets(members: JsonObject, keyword: str, schema: JsonObject) -> bool:
    if keyword == "required":
        return all(name in members for name in schema["required"])
    properties = schema.get("properties", {})
    if keyword == "properties":
        named = members.keys() & properties.keys()
        return all(plainly_fits(members[name], properties[name]) for name in named)
    if keyword == "additionalProperties":
        others = members.keys() - properties.keys()
        return all(plainly_fits(members[name], schema[keyword]) for name in others)
    return False
