"""Prompt caching in OpenAI's two APIs, which is automatic before GPT-5.6 and marked from then."""

import re
from collections.abc import Callable
from itertools import takewhile
from typing import Any

from misroute.apis import wire
from misroute.apis.cost.caching import Caching, Marks, as_blocks
from misroute.core.jsontext import JsonObject
from misroute.core.messages import SYSTEM_ROLES

_SHORTEST = 1024
_GPT = re.compile(r"\bgpt-(\d)(?:\.(\d+))?(?!\d)")
_REASONING = re.compile(r"(^|/)o[1-9]\b")
_BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def caching_of(
    model: str, system: Callable[[JsonObject], Any], mark: Callable[[JsonObject, Marks], None]
) -> Caching | None:
    """Goes by the model's name, as a gateway may stand before its maker."""
    gpt = _GPT.search(model)
    if gpt and (int(gpt[1]), int(gpt[2] or 0)) >= (5, 6):
        return Caching(_SHORTEST, system, mark, charges_writes=True)
    if gpt or _REASONING.search(model):
        return Caching(_SHORTEST, system, _add_key)
    if "deepseek" in model:
        return Caching(_SHORTEST, system, firsts=2)  # a shorter prefix is not worth a wait
    return None


def system_messages(messages: Any) -> list[JsonObject]:
    """Returns the system and developer messages with which a conversation begins."""
    return list(takewhile(_is_system, wire.as_objects(messages)))


def add_breakpoints(body: JsonObject, marks: Marks, messages: Any, kind: str) -> None:
    """Without them, the whole request is written to the cache each time, and never read.

    `kind` is the type of a block of text.
    """
    body["prompt_cache_options"] = {"mode": "explicit"}
    _add_key(body, marks)
    spoken = [each for each in wire.as_objects(messages) if each.get("content")]
    if marks.system:
        for message in system_messages(spoken)[-1:]:
            message["content"] = as_blocks(message["content"], kind)
            message["content"][-1].update(_BREAKPOINT)
    if marks.tools and spoken and spoken[0].get("role") != "assistant":
        # A tool can't hold a breakpoint, so an empty block does.
        empty = {"type": kind, "text": "", **_BREAKPOINT}
        spoken[0]["content"] = [empty, *as_blocks(spoken[0]["content"], kind)]


def _add_key(body: JsonObject, marks: Marks) -> None:
    if marks.tools or marks.system:
        body.setdefault("prompt_cache_key", marks.key)


def _is_system(message: JsonObject) -> bool:
    return message.get("role") in SYSTEM_ROLES
