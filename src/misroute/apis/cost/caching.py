"""What an API's folder says of prompt caching, and the helpers that several of them need.

A provider reads the tools, then the system prompt, then the messages. It can cache a prefix of
that. A *mark* tells it where such a prefix ends.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from misroute.apis import wire
from misroute.core.jsontext import JsonObject, compact, without

_CLAUDES_SHORTEST = (
    (re.compile(r"haiku-4|opus-4[-.][56]"), 4096),
    (re.compile(r"3([-.]5)?-haiku|opus-4[-.]7"), 2048),
    (re.compile(r"claude-[a-z]+-[5-9]"), 512),
)
_MARK_KEYS = ("cache_control", "cachePoint", "prompt_cache_breakpoint", "prompt_cache_options")
_EPHEMERAL = {"cache_control": {"type": "ephemeral"}}


@dataclass(frozen=True)
class Marks:
    """Which prefixes of a request other requests share. With neither, nothing is to be cached."""

    tools: bool
    system: bool
    key: str  # the same for requests that are best served by one machine


@dataclass(frozen=True)
class Caching:
    """How one model caches prompts."""

    shortest: int  # the fewest tokens that it caches
    system: Callable[[JsonObject], Any]  # finds a body's system prompt
    # Adds marks to a whole body, which is its own to change. Without it, caching is automatic.
    mark: Callable[[JsonObject, Marks], None] | None = None
    charges_writes: bool = False  # at the marks, and then it caches nowhere else
    marks_tools: bool = True  # whether a prefix may end after the tools
    firsts: int = 1  # the requests with a prefix that it answers before one reads the cache


def has_marks(body: JsonObject, tools: list[JsonObject]) -> bool:
    """Whether the user or the application has marked a request. A schema's keys are no marks."""
    keys: set[str] = set()
    for entry in tools:
        keys.update(entry, wire.as_object(entry.get("function")))
    rest = compact(without(body, ["tools", "toolConfig"]))
    return any(key in keys or f'"{key}":' in rest for key in _MARK_KEYS)


def shortest_of_claude(model: str) -> int:
    for pattern, tokens in _CLAUDES_SHORTEST:
        if pattern.search(model):
            return tokens
    return 1024


def as_blocks(content: Any, kind: str = "text") -> list[JsonObject]:
    """Returns a message's content as blocks, which can hold a mark as a bare text can't."""
    if isinstance(content, str):
        return [{"type": kind, "text": content}]
    return wire.as_objects(content)


def with_cache_control(content: Any) -> list[JsonObject]:
    """Returns the content with Anthropic's mark on its last block."""
    blocks = as_blocks(content)
    for block in blocks[-1:]:
        block.update(_EPHEMERAL)
    return blocks


def add_cache_control(tools: Any) -> None:
    """Puts Anthropic's mark on the last tool that the model sees from the start."""
    for entry in reversed(wire.as_objects(tools)):
        if not entry.get("defer_loading"):
            entry.update(_EPHEMERAL)
            return
