"""The form for one call's arguments, made from its tool's schema.

A field that is left as it was shown keeps what the file has, so a matcher survives.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from misroute.core.errors import InputError
from misroute.core.jsontext import Unquoted, readable
from misroute.core.matchers import ABSENT
from misroute.core.schemas import (
    branches,
    elements_of,
    enum_of,
    properties_of,
    required_of,
    types_met_by,
    types_of,
)
from misroute.core.secrets import scrub
from misroute.core.text import printable
from misroute.core.tool import Tool
from misroute.files.yamlfile import as_json_text, inline
from misroute.suites.matchers import literal

_DEEPEST = 3  # levels of empty fields, as a schema may refer to itself
_WANTED = {
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": 'a list in JSON, such as ["a", "b"]',
    "object": 'an object in JSON, such as {"a": 1}',
    "string": "text",
}


class Schema:
    """What a tool's schema says about one value."""

    def __init__(self, schemas: list[Any], root: dict[str, Any]) -> None:
        self._root = root
        self._branches = branches(schemas, root)
        self.types = {name for each in self._branches for name in types_of(each)} - {"null"}
        self.required = {name for each in self._branches for name in required_of(each)}
        self.keys = list({key: 0 for each in self._branches for key in properties_of(each)})

    @property
    def description(self) -> str:
        for each in self._branches:
            if "description" in each:
                return str(each["description"])
        return ""

    @property
    def choices(self) -> list[Any]:
        """All the values that it allows, if they can be listed."""
        values = []
        for each in self._branches:
            if enum_of(each):
                values += enum_of(each)
            elif "const" in each:
                values.append(each["const"])
            elif set(types_of(each)) - {"null"} == {"boolean"}:
                values += [True, False]
            elif set(types_of(each)) - {"null"}:
                return []
        return values

    def member(self, key: str) -> "Schema":
        return Schema([properties_of(each).get(key) for each in self._branches], self._root)

    def element(self) -> "Schema":
        return Schema([item for each in self._branches for item in elements_of(each)], self._root)

    def read(self, text: str) -> Any:
        """Returns the value that a person typed. Raises ValueError with what is wanted."""
        if self.choices:
            for choice in self.choices:
                if _as_text(choice) == text:
                    return literal(choice)
            raise ValueError(f"Give one of: {', '.join(map(_as_text, self.choices))}.")
        if self.types == {"string"}:
            return text
        try:
            value = json.loads(text)
            json.dumps(value, allow_nan=False)
        except (ValueError, RecursionError):
            value = text
        if not self.types or self.types & types_met_by(value):
            return literal(value)
        if "string" in self.types:
            return text
        raise ValueError(f"Give {self.wanted or 'another value'}.")

    @property
    def wanted(self) -> str:
        if self.choices:
            return f"one of {', '.join(map(_as_text, self.choices))}"
        return " or ".join(words for name, words in _WANTED.items() if name in self.types)


@dataclass
class Field:
    """One value, or a group of fields for an object or for a list of objects."""

    name: str  # in the form
    label: str
    schema: Schema
    written: Any  # what the case has, or ABSENT
    answered: str = ""  # what the model gave
    is_required: bool = False
    is_item: bool = False  # of a list
    kind: Literal["object", "objects", "choice", "lines", "text", "matcher"] = "text"
    children: list["Field"] = field(default_factory=list)
    text: str = ""  # what its control holds
    is_dropped: bool = False
    problem: str = ""

    @property
    def is_checked(self) -> bool:
        return self.written is not ABSENT

    @property
    def matcher(self) -> str:
        return inline(self.written)

    @property
    def options(self) -> list[str]:
        return list(filter(None, dict.fromkeys([*map(_as_text, self.schema.choices), self.text])))

    def check(self) -> None:
        """Raises InputError if `take` has refused a value."""
        if self.problem:
            raise InputError("Nothing was saved.", "Correct the fields that are marked.")
        for child in self.children:
            child.check()

    def take(self, form: Mapping[str, str]) -> Any:
        """Fills in what was sent, and returns what the case is to have, or ABSENT."""
        shown = scrub(self.text)
        self.is_dropped = f"{self.name}-drop" in form
        self.text = scrub(form.get(self.name, shown).replace("\r\n", "\n"))
        values = {child.label: child.take(form) for child in self.children}
        if self.is_dropped:
            return ABSENT
        if self.children:
            if all(values[child.label] is child.written for child in self.children):
                return self.written
            members = {key: value for key, value in values.items() if value is not ABSENT}
            if self.kind == "objects":
                return list(members.values()) or ABSENT
            if self.is_item and self.is_checked:
                return members  # even if it is empty, or else the list would have to be shorter
            return members or ABSENT
        if self.text == shown:
            return self.written
        if not self.text.strip():
            return ABSENT
        try:
            if self.kind == "lines":
                lines = filter(None, map(str.strip, self.text.split("\n")))
                return [self.schema.element().read(line) for line in lines]
            return self.schema.read(self.text)
        except ValueError as error:
            self.problem = str(error)
            return self.written


def arguments_field(name: str, tool: Tool, written: Any, answered: Any) -> Field:
    """Returns the form for a call. `written` is its `args`, and `answered` are the model's."""
    root = tool.parameters or {}
    schema = Schema([root], root)
    return _filled(Field(name, tool.name, schema, written), answered, depth=0)


def _filled(field: Field, answered: Any, depth: int) -> Field:
    schema, written = field.schema, field.written
    is_empty = written is ABSENT
    may_open = depth < _DEEPEST or not is_empty
    if isinstance(written, dict) and any(key.startswith("$") for key in written):
        field.kind = "matcher"
    elif (isinstance(written, dict) and written) or (
        (is_empty or written == {}) and (depth == 0 or (may_open and schema.keys))
    ):
        _add_members(field, answered, depth)
    elif (is_empty or isinstance(written, list)) and may_open and schema.element().keys:
        _add_elements(field, depth)
    elif schema.types == {"array"} and _fits_lines(field):
        field.kind = "lines"
        field.text = "" if is_empty else "\n".join(map(_as_text, written))
    elif literal(written) != written:
        field.kind = "matcher"
    else:
        field.kind = "choice" if schema.choices else "text"
        field.text = "" if is_empty else _as_text(written)
    if answered is not ABSENT:
        field.answered = readable(answered)
    return field


def _add_members(field: Field, answered: Any, depth: int) -> None:
    """The arguments that are checked come first. A key with `$` would be read as a matcher."""
    field.kind = "object"
    schema = field.schema
    written = {} if field.written is ABSENT else field.written
    if not isinstance(answered, dict):
        answered = {}
    keys = sorted(schema.keys or answered, key=lambda key: key not in schema.required)
    for number, key in enumerate(dict.fromkeys([*written, *keys])):
        if not key.startswith("$"):
            name = f"{field.name}-{number}"
            child = Field(name, key, schema.member(key), written.get(key, ABSENT))
            child.is_required = key in schema.required
            field.children.append(_filled(child, answered.get(key, ABSENT), depth + 1))


def _add_elements(field: Field, depth: int) -> None:
    """An empty one comes last, so that one can be added."""
    field.kind = "objects"
    written = [] if field.written is ABSENT else field.written
    for number, element in enumerate([*written, ABSENT], start=1):
        child = Field(f"{field.name}-{number}", f"item {number}", field.schema.element(), element)
        child.is_item = True
        field.children.append(_filled(child, ABSENT, depth + 1))


def _fits_lines(field: Field) -> bool:
    if field.schema.element().types & {"array", "object"}:
        return False
    if field.written is ABSENT:
        return True
    if not isinstance(field.written, list) or not field.written:
        return False
    items = field.written
    return all(isinstance(item, str) and [item.strip()] == item.splitlines() for item in items)


def _as_text(value: Any) -> str:
    if isinstance(value, Unquoted) and isinstance(value.value, bool):
        value = value.value
    if not isinstance(value, str):
        value = as_json_text(value)
    return printable(value, multiline=True)
