"""Prompt caching in the Responses API."""

from typing import Any

from misroute.apis.cost import openai_caching
from misroute.apis.cost.caching import Caching, Marks
from misroute.core.jsontext import JsonObject


def caching_of(model: str) -> Caching | None:
    return openai_caching.caching_of(model, _system, _mark)


def _system(body: JsonObject) -> list[Any]:
    parts = [body.get("instructions"), *openai_caching.system_messages(body.get("input"))]
    return list(filter(None, parts))


def _mark(body: JsonObject, marks: Marks) -> None:
    """`instructions` can't hold a breakpoint, so it becomes the developer's message that it is."""
    if body.keys() & {"previous_response_id", "conversation", "prompt"}:
        return  # the server puts what it has stored between `instructions` and `input`
    if marks.tools or marks.system:
        if isinstance(body["input"], str):
            body["input"] = [{"role": "user", "content": body["input"]}]
        if isinstance(body.get("instructions"), str) and body["instructions"]:
            body["input"].insert(0, {"role": "developer", "content": body.pop("instructions")})
    openai_caching.add_breakpoints(body, marks, body["input"], "input_text")
