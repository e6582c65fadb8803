"""Asks a suite's writer for JSON, and takes what can be used from whatever it says."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from misroute.apis.request import Request, build_request
from misroute.apis.table import APIS
from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import JsonObject
from misroute.core.models import Model, is_public, is_url
from misroute.core.text import well_formed
from misroute.core.trials import Setup

_MOST_STARTS = 20  # brackets at which JSON is looked for
_REFUSAL = re.compile(
    r"as an ai\b|(i'?m|i am) sorry,? but\b|i (can'?t|cannot|won'?t) (help|assist|comply|write)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Task:
    """One thing for the writer to do."""

    instructions: str  # its system prompt, which tasks share so that a provider can cache it
    prompt: str
    fields: JsonObject  # the schema of each member of the object that it is to answer with
    tokens: int  # about how many its answer will have
    temperature: float  # for a local server
    attempt: int = 0  # each number is an answer of its own


def writing_request(writer: Model, task: Task) -> tuple[Setup, Request]:
    """Returns a request for structured output. The writer's own `params` have the last word."""
    schema = {
        "type": "object",
        "properties": task.fields,
        "required": list(task.fields),
        "additionalProperties": False,
    }
    setup = Setup(writer, Catalogue([]), task.instructions)
    request = build_request(setup, [{"role": "user", "content": task.prompt}], setup.catalogue)
    body = dict(request.body)
    for key, value in APIS[request.api].json_params(schema).items():
        own = body.get(key, {})
        if isinstance(own, dict) and own.keys().isdisjoint(value):
            body[key] = own | value
        elif own is None:  # for a server that refuses structured output
            del body[key]
    if _takes_temperature(writer):
        body.setdefault("temperature", task.temperature)
    if body.get("temperature", 0) is None:
        del body["temperature"]
    return setup, replace(request, body=body)


def _takes_temperature(writer: Model) -> bool:
    """A small local model rambles at its server's default. A hosted one may refuse any other."""
    url = writer.public_url or ""
    is_local = is_url(url) and not is_public(url)
    return is_local and "temperature" in APIS[writer.settings.api].serving.common_params


def is_refusal(text: str) -> bool:
    return _REFUSAL.search(text[:100].replace("’", "'")) is not None


def first_json(text: str) -> Any:
    """Returns the first JSON object or list in a text, in prose or a fence. None if it has none."""
    decoder = json.JSONDecoder(strict=False)
    for start in list(re.finditer(r"[\[{]", text))[:_MOST_STARTS]:
        with contextlib.suppress(ValueError, RecursionError):
            return decoder.raw_decode(text, start.start())[0]
    return None


def texts_in(value: Any, depth: int = 4) -> Iterator[str]:
    """Yields the texts of a JSON value, for a writer that kept to no schema."""
    if isinstance(value, str):
        yield well_formed(value).strip()
    if isinstance(value, dict):
        value = [value["prompt"]] if "prompt" in value else list(value.values())
    if isinstance(value, list) and depth:
        for item in value:
            yield from texts_in(item, depth - 1)
