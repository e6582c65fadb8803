"""First drafts of cases for any catalogue, made from its tools' names and required arguments.

A description is never used: a prompt that repeats it would pass whatever it says.
"""

import re
from typing import Any

from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import JsonObject, readable
from misroute.core.tool import Tool
from misroute.scaffold.expecting import call_pattern

_MOST_DRAFTS = 8
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])")
_BY_FORMAT = {
    "date": "2026-08-20",
    "date-time": "2026-08-20T09:00:00Z",
    "time": "09:00:00",
    "email": "info@example.com",
    "uri": "https://example.com",
    "uuid": "123e4567-e89b-12d3-a456-426614174000",
}
_BY_LAST_WORD = _BY_FORMAT | {"url": _BY_FORMAT["uri"], "id": "A1001", "path": "notes.txt"}


def draft_cases(catalogue: Catalogue) -> tuple[list[JsonObject], list[str]]:
    """The cases, and the names of the tools that got none. Simple tools go first."""
    examples = {tool.name: _example_arguments(tool) for tool in catalogue}
    ranked = sorted(examples, key=lambda name: list(examples[name].values()).count(None))
    chosen = set(ranked[:_MOST_DRAFTS])
    cases = [_case(name, arguments) for name, arguments in examples.items() if name in chosen]
    return cases, [name for name in examples if name not in chosen]


def _case(tool: str, arguments: JsonObject) -> JsonObject:
    details = [
        f"{_words(key)} {'up to you' if value is None else readable(value)}"
        for key, value in arguments.items()
    ]
    prompt = f"Please {_words(tool)}" + (f", with {' and '.join(details)}." if details else ".")
    return {"id": f"use-{tool}", "prompt": prompt, "expect": call_pattern(tool), "tags": ["draft"]}


def _words(name: str) -> str:
    return " ".join(_WORD_BREAK.sub(" ", name).lower().split()) or name


def _example_arguments(tool: Tool) -> JsonObject:
    schema = tool.parameters or {}
    required, properties = schema.get("required"), schema.get("properties")
    if not (isinstance(required, list) and isinstance(properties, dict)):
        return {}
    return {key: _example(key, member) for key, member in properties.items() if key in required}


def _example(name: str, schema: Any) -> Any:
    """A value that fits, or None where none is easy to make."""
    if not isinstance(schema, dict):
        return None
    lists = [schema.get("examples"), [schema.get("const")], schema.get("enum")]
    listed = [value for each in lists if isinstance(each, list) for value in each]
    for value in (*listed, schema.get("default")):
        if value is not None:
            return value
    kind = schema.get("type")
    if kind == "string" and "pattern" not in schema:
        by_name = _BY_LAST_WORD.get(_words(name).rpartition(" ")[2], "example")
        return _BY_FORMAT.get(str(schema.get("format")), by_name)
    if kind in ("integer", "number"):
        return schema.get("minimum") or schema.get("maximum", 1)
    if kind == "array" and (item := _example(name, schema.get("items"))) is not None:
        return [item]
    return True if kind == "boolean" else None
