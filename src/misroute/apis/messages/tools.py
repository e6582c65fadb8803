"""Anthropic's tools: their shape and limits, and the blocks that tell of what it ran itself."""

import re
from dataclasses import replace

from misroute.apis import wire
from misroute.apis.limits import COMBINATIONS, Limits, Provider, StrictBudget
from misroute.apis.shapes import ANY_OBJECT, Shape
from misroute.core.jsontext import JsonObject
from misroute.core.tool import hosted_type

HOSTED_USES = ("server_tool_use", "mcp_tool_use")
ANTHROPIC_TYPE = re.compile(r".*_\d{8}|tool_search_tool_.*|mcp_toolset.*")

ANTHROPIC_LIMITS = Provider(
    "Anthropic",
    longest_name=128,
    most_tools=None,
    rejected_at_top=COMBINATIONS,
    budget=StrictBudget(tools=20, optional_parameters=24, unions=16),
    rejected=(
        "oneOf",
        "not",
        "minLength",
        "maxLength",
        "maxItems",
        "multipleOf",
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
    ),
    all_required=False,
    recursion=False,
    highest_min_items=1,
)
_IGNORES_STRICT = "Anthropic's OpenAI-compatible endpoint ignores `strict`: use `api: messages`"
LIMITS = Limits(
    of_model=lambda model, url: ANTHROPIC_LIMITS,
    named={"anthropic": ANTHROPIC_LIMITS},
    by_host={"api.anthropic.com": replace(ANTHROPIC_LIMITS, doubt=_IGNORES_STRICT)},
)


class _MessagesShape(Shape):
    def hosted_name(self, entry: JsonObject) -> str | None:
        kind = wire.as_text(entry.get("type"))
        if not ANTHROPIC_TYPE.fullmatch(kind):
            return None
        if "mcp_server_name" in entry:
            return f"mcp.{entry['mcp_server_name']}"
        return wire.as_text(entry.get("name")) or kind


SHAPE = _MessagesShape(
    api="messages",
    schema_keys=("input_schema",),
    defaults={"parameters": ANY_OBJECT},
    own_keys=(
        "cache_control",
        "input_examples",
        "defer_loading",
        "allowed_callers",
        "eager_input_streaming",
    ),
)


def hosted_in(blocks: list[JsonObject]) -> list[str]:
    """Returns the types of the tools that the provider ran, each once."""
    types = []
    for block in blocks:
        if block.get("type") == "mcp_tool_use":
            types.append(f"mcp.{block.get('server_name')}")
        elif block.get("type") == "server_tool_use":
            types.append(hosted_type(wire.as_text(block.get("name"))) or "unknown")
    return list(dict.fromkeys(types))


def found_by_searches(blocks: list[JsonObject]) -> list[str]:
    """Returns the tools that the provider's searches loaded."""
    names = []
    for block in blocks:
        if block.get("type") == "tool_search_tool_result":
            references = wire.as_object(block.get("content")).get("tool_references")
            for reference in wire.as_objects(references):
                names.append(wire.as_text(reference.get("tool_name")))
    return list(filter(None, names))


def add_citation(block: JsonObject, delta: JsonObject) -> None:
    """Adds a streamed citation of a web search to its block, which must go back with it."""
    citation = wire.as_object(delta.get("citation"))
    if citation.get("type") == "web_search_result_location":
        block["citations"] = [*wire.as_objects(block.get("citations")), citation]
