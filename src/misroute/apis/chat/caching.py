"""Prompt caching in Chat Completions, through which gateways also serve other makers' models."""

from misroute.apis.cost import openai_caching
from misroute.apis.cost.caching import (
    Caching,
    Marks,
    add_cache_control,
    shortest_of_claude,
    with_cache_control,
)
from misroute.core.jsontext import JsonObject


def caching_of(model: str) -> Caching | None:
    if "claude" in model:
        return Caching(shortest_of_claude(model), _system, _mark_for_claude, charges_writes=True)
    if "gemini" in model:
        return Caching(4096, _system)
    return openai_caching.caching_of(model, _system, _mark)


def _system(body: JsonObject) -> list[JsonObject]:
    return openai_caching.system_messages(body.get("messages"))


def _mark(body: JsonObject, marks: Marks) -> None:
    openai_caching.add_breakpoints(body, marks, body.get("messages"), "text")


def _mark_for_claude(body: JsonObject, marks: Marks) -> None:
    if marks.tools:
        add_cache_control(body.get("tools"))
    if marks.system:
        last = _system(body)[-1]
        last["content"] = with_cache_control(last.get("content"))
