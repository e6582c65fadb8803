"""Placeholders that stand for a case's prompt in an application's request.

An application may trim the prompt or escape it on its way into a template. A placeholder says
which, as in `⟦prompt|strip|json⟧`, so that every case's prompt is treated alike. After a handoff,
`⟦argument:transfer.task⟧` stands for what the model wrote in that argument of its call.
"""

import html
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from markupsafe import escape

from misroute.apis import wire
from misroute.core.answers import Call
from misroute.core.jsontext import JsonObject, map_texts

_PLACEHOLDER = re.compile(r"⟦prompt[|\w]*⟧")
_ARGUMENT = re.compile(r"⟦argument:[^⟧]*⟧")
_TRIMS: dict[str, Callable[[str], str]] = {
    "": str,
    "|rstrip": str.rstrip,
    "|lstrip": str.lstrip,
    "|strip": str.strip,
}
_ESCAPES: dict[str, Callable[[str], str]] = {
    "": str,
    "|json": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    "|ascii_json": lambda text: json.dumps(text)[1:-1],
    "|repr": repr,
    "|html": html.escape,
    "|jinja_html": lambda text: str(escape(text)),
}


def with_prompt(fields: JsonObject, prompt: str) -> JsonObject:
    """Returns a copy of a request's fields, with the prompt in the place of each placeholder."""
    spellings = _spellings(prompt)

    def fill(text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: spellings.get(match[0], match[0]), text)

    filled: JsonObject = map_texts(fields, fill)
    return filled


def with_placeholders(value: Any, prompt: str) -> Any:
    """Returns a copy of a JSON value, with a placeholder wherever the prompt stands."""
    placeholders: dict[str, str] = {}
    for placeholder, spelling in _spellings(prompt).items():
        if spelling:
            placeholders.setdefault(spelling, placeholder)
    longest_first = sorted(placeholders, key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, longest_first)))
    return map_texts(value, lambda text: pattern.sub(lambda match: placeholders[match[0]], text))


def has_placeholder(value: Any) -> bool:
    return _PLACEHOLDER.search(json.dumps(value, ensure_ascii=False)) is not None


def argument_placeholder(tool: str, name: str) -> str:
    return f"⟦argument:{tool}.{name}⟧"


def with_arguments(value: Any, handoffs: Sequence[Call]) -> Any:
    """Returns a copy of a JSON value, with the calls' arguments in the place of placeholders."""
    texts = {}
    for call in handoffs:
        for name, argument in wire.as_object(call.arguments).items():
            texts[argument_placeholder(call.name, name)] = str(argument)

    def fill(text: str) -> str:
        return _ARGUMENT.sub(lambda match: texts.get(match[0], ""), text)

    return map_texts(value, fill)


def _spellings(prompt: str) -> dict[str, str]:
    """Returns what each placeholder stands for, the plainest first."""
    spellings = {}
    for escape_name, escaped in _ESCAPES.items():
        for trim_name, trimmed in _TRIMS.items():
            spellings[f"⟦prompt{trim_name}{escape_name}⟧"] = escaped(trimmed(prompt))
    return spellings
