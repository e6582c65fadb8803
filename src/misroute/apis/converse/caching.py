"""Prompt caching in the Converse API, which only some models have."""

from typing import Any

from misroute.apis.cost.caching import Caching, Marks, shortest_of_claude
from misroute.core.jsontext import JsonObject

_CACHE_POINT = {"cachePoint": {"type": "default"}}


def caching_of(model: str) -> Caching | None:
    if "amazon.nova" in model:
        return Caching(1024, _system, _mark, charges_writes=True, marks_tools=False)
    # An application's inference profile hides its model, so the server has to tell.
    if "claude" in model or "application-inference-profile" in model:
        return Caching(shortest_of_claude(model), _system, _mark, charges_writes=True)
    return None


def _system(body: JsonObject) -> Any:
    return body.get("system")


def _mark(body: JsonObject, marks: Marks) -> None:
    if marks.tools:
        body["toolConfig"]["tools"].append(_CACHE_POINT)
    if marks.system:
        body["system"].append(_CACHE_POINT)
