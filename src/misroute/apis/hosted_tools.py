"""Tells OpenAI's and Anthropic's own tools in a request's list."""

import re

from misroute.apis import wire
from misroute.core.jsontext import JsonObject
from misroute.core.tool import SCHEMA_KEYS

_ANTHROPIC_TYPE = re.compile(r".*_\d{8}|tool_search_tool_.*|mcp_toolset.*")
_NOT_HOSTED = ("", "function", "custom", "namespace", "additional_tools")
_KEYS_OF_A_FUNCTION = ("name", "function", "properties", *SCHEMA_KEYS)


def anthropic_name(entry: JsonObject) -> str | None:
    """Returns the name of one of Anthropic's own tools, and None for any other entry."""
    kind = wire.as_text(entry.get("type"))
    if not _ANTHROPIC_TYPE.fullmatch(kind):
        return None
    if "mcp_server_name" in entry:
        return f"mcp.{entry['mcp_server_name']}"
    return wire.as_text(entry.get("name")) or kind


def openai_name(entry: JsonObject) -> str | None:
    """Returns the name of one of OpenAI's own tools, and None for any other entry."""
    kind = wire.as_text(entry.get("type"))
    if kind in _NOT_HOSTED or _ANTHROPIC_TYPE.fullmatch(kind):
        return None
    if kind == "mcp":
        return f"mcp.{entry.get('server_label')}"
    if kind == "tool_search" or entry.keys().isdisjoint(_KEYS_OF_A_FUNCTION):
        return kind
    return None
