"""Starter cases for any catalogue, made from its tools' names and required arguments.

A description is never used: a prompt that repeats it would pass whatever it says.
"""

import re
from collections import Counter
from typing import Any

from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import JsonObject, readable
from misroute.core.schemas import enum_of, properties_of, required_of
from misroute.core.tool import Tool
from misroute.suites.matchers import call_pattern
from misroute.tools.words import VERBS, plain_words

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
    """Returns the cases, and the names of the tools that got none. Simple tools are preferred."""
    examples = {tool.name: _example_arguments(tool) for tool in catalogue.own}

    chosen = _choose(examples)
    cases = []
    uncovered = []
    for name, arguments in examples.items():
        if name in chosen:
            cases.append(_case(name, arguments))
        else:
            uncovered.append(name)
    return cases, uncovered


def _choose(examples: dict[str, JsonObject]) -> list[str]:
    """Returns the tools whose prompts need the fewest made-up values, across their verbs."""

    def awkwardness(name: str) -> tuple[int, bool, int]:
        values = list(examples[name].values())
        starts_with_verb = any(word in VERBS for word in plain_words(name)[:1])
        return values.count(None), not starts_with_verb, len(values)

    seen: Counter[str] = Counter()
    ranks = {}
    for name in sorted(examples, key=awkwardness):
        first_word = _words(name).partition(" ")[0]
        missing, *others = awkwardness(name)
        ranks[name] = (missing, seen[first_word], *others)
        seen[first_word] += 1
    return sorted(ranks, key=ranks.__getitem__)[:_MOST_DRAFTS]


def _case(tool: str, arguments: JsonObject) -> JsonObject:
    details = []
    for key, value in arguments.items():
        if value is None:
            details.append(f"{_words(key)} up to you")
        else:
            details.append(f"{_words(key)} {readable(value)}")
    prompt = f"Please {_words(tool)}"
    if details:
        prompt += f", with {' and '.join(details)}"
    prompt += "."
    return {
        "id": f"use-{tool}",
        "prompt": prompt,
        "expect": call_pattern(tool),
        "tags": ["starter"],
    }


def _words(name: str) -> str:
    """Returns a name as prose: `getOrder` becomes "get order"."""
    return " ".join(_WORD_BREAK.sub(" ", name).lower().split()) or name


def _example_arguments(tool: Tool) -> JsonObject:
    """Returns an example, or None, for each required argument."""
    schema = tool.parameters or {}
    required = required_of(schema)
    examples = {}
    for key, member in properties_of(schema).items():
        if key in required:
            examples[key] = _example(key, member)
    return examples


def _example(name: str, schema: Any) -> Any:
    """Returns a value that fits the schema, or None if none is easy to make."""
    if not isinstance(schema, dict):
        return None
    for value in _named_values(schema):
        if value is not None:
            return value

    kind = schema.get("type")
    if kind == "string" and "pattern" not in schema:
        last_word = _words(name).rpartition(" ")[2]
        by_name = _BY_LAST_WORD.get(last_word, "example")
        return _BY_FORMAT.get(str(schema.get("format")), by_name)
    if kind in ("integer", "number"):
        return schema.get("minimum") or schema.get("maximum", 1)
    if kind == "boolean":
        return True
    if kind == "array":
        item = _example(name, schema.get("items"))
        if item is not None:
            return [item]
    return None


def _named_values(schema: JsonObject) -> list[Any]:
    """Returns the values that the schema itself names, the most fitting first."""
    values = []
    if isinstance(schema.get("examples"), list):
        values += schema["examples"]
    return [*values, schema.get("const"), *enum_of(schema), schema.get("default")]
