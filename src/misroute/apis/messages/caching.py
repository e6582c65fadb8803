"""Prompt caching in the Messages API."""

from misroute.apis.cost.caching import (
    Caching,
    Marks,
    add_cache_control,
    shortest_of_claude,
    with_cache_control,
)
from misroute.core.jsontext import JsonObject


def caching_of(model: str) -> Caching:
    shortest = shortest_of_claude(model)
    return Caching(shortest, lambda body: body.get("system"), _mark, charges_writes=True)


def _mark(body: JsonObject, marks: Marks) -> None:
    """A mark at the body's top would stand for its last block, which is the changing prompt."""
    if marks.tools:
        add_cache_control(body.get("tools"))
    if marks.system:
        body["system"] = with_cache_control(body["system"])
