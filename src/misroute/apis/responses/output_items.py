"""The Responses API's items: which are calls, which the provider ran, and what answers each."""

from misroute.apis import wire
from misroute.apis.openai_shared import custom_call
from misroute.apis.responses.tools import SHAPE
from misroute.core.answers import Call
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject, without
from misroute.core.messages import ToolResult, text_and_images
from misroute.core.tool import CLIENT_TYPES, TOOL_SEARCH, hosted_type
from misroute.files.jsonfile import parse_json

_APPROVAL = "mcp_approval_request"
_ALWAYS_HOSTED = ("web_search", "file_search", "code_interpreter", "image_generation", "program")
_NOT_ARGUMENTS = ("type", "id", "call_id", "status", "created_by", "caller")


def sort_calls(items: list[JsonObject]) -> tuple[list[JsonObject], list[str]]:
    """Returns the calls that the application must carry out, and the types that the provider ran.

    A call of an unknown type is the application's, unless it is done: its output stands beside it,
    or it is complete and has no id for a result.
    """
    answered = set()
    for item in items:
        if _type(item).endswith("_output") and item.get("call_id"):
            answered.add(wire.as_text(item["call_id"]))
    calls, hosted = [], []
    for item in filter(_is_call, items):
        kind = hosted_type(_type(item))
        is_complete = item.get("status") == "completed" and "call_id" not in item
        if _type(item) in ("function_call", "custom_tool_call", _APPROVAL):
            calls.append(item)
        elif kind == "mcp":
            hosted.append(f"mcp.{item.get('server_label')}")
        elif kind in _ALWAYS_HOSTED or wire.as_text(item.get("call_id")) in answered:
            hosted.append(kind)
        elif item.get("execution") == "client" or kind in CLIENT_TYPES:
            calls.append(item)
        elif kind == TOOL_SEARCH or (is_complete and "name" not in item):
            hosted.append(kind)
        else:
            calls.append(item)
    return calls, list(dict.fromkeys(hosted))


def _type(item: JsonObject) -> str:
    return wire.as_text(item.get("type"))


def _is_call(item: JsonObject) -> bool:
    if _type(item).endswith("_output"):
        return False
    return _type(item).endswith(("_call", "_request")) or bool(item.get("call_id"))


def id_key(call: JsonObject) -> str:
    """Returns the key of the id by which a result names this call."""
    if _type(call) == _APPROVAL:
        return "id"
    return "call_id"


def read_call(item: JsonObject) -> Call:
    """Returns the call. One to a provider's own tool is named by its type."""
    kind = _type(item)
    if kind == "function_call":
        return wire.read_call(item.get("name"), item.get("arguments"))
    if kind == "custom_tool_call":
        return custom_call(item)
    if kind == "tool_search_call":
        return wire.read_call(TOOL_SEARCH, item.get("arguments"))
    arguments = without(item, _NOT_ARGUMENTS)
    if kind == _APPROVAL:
        return wire.read_call(f"mcp.{item.get('server_label')}", arguments)
    return wire.read_call(hosted_type(kind), arguments)


def as_input(item: JsonObject) -> JsonObject:
    """Returns an item as it goes back. That of a provider's own tool takes no `created_by`."""
    if _type(item) in ("message", "reasoning", "function_call"):
        return item
    return without(item, ["created_by"])


def found_by_searches(items: list[JsonObject]) -> list[str]:
    """Returns the tools that the provider's searches loaded."""
    names = []
    for item in items:
        if _type(item) == "tool_search_output":
            names += SHAPE.names_in(item.get("tools"))
    return names


def result_item(call: JsonObject, result: ToolResult) -> JsonObject:
    """Returns the item that answers a call. Raises CaseError if it can't hold this result."""
    kind, call_id = _type(call), call[id_key(call)]
    item = {"type": f"{kind}_output", "call_id": call_id}
    if kind == _APPROVAL:  # to approve would have the provider run the tool
        return {"type": "mcp_approval_response", "approval_request_id": call_id, "approve": False}
    if not isinstance(result, str):
        text, images = text_and_images(result)
        if kind == "computer_call":
            return item | {"output": {"type": "computer_screenshot", "image_url": images[0].url}}
        if kind in ("function_call", "custom_tool_call"):
            parts = [{"type": "input_image", "image_url": image.url} for image in images]
            if text:
                parts.insert(0, {"type": "input_text", "text": text})
            return item | {"output": parts}
        raise CaseError(f"the result of {hosted_type(kind)} can't be an image. Give it text.")
    match kind:
        case "computer_call":
            raise CaseError("the result of computer is a screenshot. Give `returns: {$file: ...}`.")
        case "tool_search_call":  # `search_result` has made a list of tools of the result
            tools = parse_json(result)
            return item | {
                "type": "tool_search_output",
                "execution": "client",
                "status": "completed",
                "tools": tools,
            }
        case "shell_call":
            outcome = {"type": "exit", "exit_code": 0}
            return item | {"output": [{"stdout": result, "stderr": "", "outcome": outcome}]}
        case "local_shell_call":
            return item | {"id": call_id, "output": result}
        case "apply_patch_call":
            return item | {"status": "completed", "output": result}
    return item | {"output": result}
