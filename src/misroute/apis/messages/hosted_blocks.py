"""The Messages API's blocks that tell of what Anthropic ran itself."""

from misroute.apis import wire
from misroute.core.jsontext import JsonObject
from misroute.core.tool import hosted_type

HOSTED_USES = ("server_tool_use", "mcp_tool_use")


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
