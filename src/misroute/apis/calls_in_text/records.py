"""Finds calls that are written as JSON, or as something like it."""

import re
from collections.abc import Iterator

from misroute.apis.calls_in_text.shapes import (
    ARGUMENTS_LABEL,
    NAME_LABEL,
    Candidate,
    Likeness,
    find_tool,
    members,
    members_of,
    parameter_names,
    split_items,
)
from misroute.core.catalogue import Catalogue

_DEEPEST_ENVELOPE = 6
_START = re.compile(r"(?:\[\s*+)?\{")
_NAME_KEY = re.compile(NAME_LABEL, re.I)
_ARGUMENTS_KEY = re.compile(ARGUMENTS_LABEL, re.I)
_ENVELOPE_KEY = re.compile(r"tool|function|call|action|command|message", re.I)
_SIDE_KEY = re.compile(r"(?:\w*_)?id|type|index|thoughts?|reason(?:ing)?|server(?:_name)?", re.I)
_NAME_VALUE = re.compile(r"""\\?["']?([\w./:-]{1,128})(?:\\?["']|$)""")
_TYPE = re.compile(r"""["']?(?:object|string|integer|number|boolean|array)["']?$""")


def calls(text: str, offered: Catalogue) -> Iterator[Candidate]:
    """Yields each outermost object or list that is a call, or an envelope around one."""
    position = 0
    while found := _START.search(text, position):
        position = split_items(text, found.start())[1]
        if likeness := _likeness(text[found.start() : position], offered, 0):
            yield Candidate(found.start(), position, likeness)


def _likeness(value: str, offered: Catalogue, depth: int) -> Likeness | None:
    if depth > _DEEPEST_ENVELOPE or not value.startswith(("{", "[")):
        return None
    items = split_items(value, 0)[0]
    fields = members(items)
    if value.startswith("[") or not fields:
        inner = items[:1]
    elif likeness := _as_call(fields, offered):
        return likeness
    else:
        inner = [fields[key] for key in fields if _ENVELOPE_KEY.search(key)]
    for each in inner:
        if likeness := _likeness(each, offered, depth + 1):
            return likeness
    return None


def _as_call(fields: dict[str, str], offered: Catalogue) -> Likeness | None:
    """Says how much an object is like a call, or returns None if it is data or a definition."""
    names = {}
    arguments = {}
    others = []
    for key, value in fields.items():
        name = _NAME_VALUE.match(value)
        if name and (_NAME_KEY.fullmatch(key) or (key == "type" and name[1] in offered)):
            names[key] = name[1]
        elif _ARGUMENTS_KEY.fullmatch(key):
            arguments[key] = value
        elif not _SIDE_KEY.fullmatch(key):
            others.append(key)
    if any(map(_is_schema, arguments.values())):
        return None
    for written in names.values():
        if tool := find_tool(written, offered):
            if arguments or set(others) <= set(parameter_names(tool)):
                return Likeness.CLEAR
            return None
    if names and arguments and not others:
        return _as_invented_call(names, arguments)
    if len(fields) == 1:
        return _as_keyed_call(*next(iter(fields.items())), offered)
    return None


def _as_invented_call(names: dict[str, str], arguments: dict[str, str]) -> Likeness | None:
    keys = " ".join([*names, *arguments]).lower()
    if re.search("tool|function|recipient|action_input", keys):
        return Likeness.CLEAR
    if not any(re.match(r"""["']?\{|$""", value) for value in arguments.values()):
        return None
    if "arguments" in keys:
        return Likeness.CLEAR
    return Likeness.POSSIBLE


def _as_keyed_call(key: str, value: str, offered: Catalogue) -> Likeness | None:
    """Says how much `{"name of a tool": {...}}` is like a call."""
    tool = find_tool(key, offered)
    if tool is None or not value.startswith("{") or _is_schema(value):
        return None
    given = members_of(value).keys()
    if not given:
        return Likeness.POSSIBLE
    if given.isdisjoint(parameter_names(tool)):
        return None
    return Likeness.CLEAR


def _is_schema(value: str) -> bool:
    """Returns whether a value describes arguments, rather than giving them."""
    fields = members_of(value)
    if _TYPE.match(fields.get("type", "")):
        properties = members_of(fields.get("properties", ""))
        return all(each.startswith("{") for each in properties.values())
    fields = members_of(fields.get("properties", "")) or fields
    for each in fields.values():
        described = members_of(each) or {"type": each}
        if "value" in described or not _TYPE.match(described.get("type", "")):
            return False
    return bool(fields)
