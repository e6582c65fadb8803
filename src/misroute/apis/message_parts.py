"""What the APIs' builders share when they translate the messages that a case wrote."""

from typing import Any

from misroute.apis import wire
from misroute.core.answers import Call
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject, digest

# These keys are carried over, or tell the model nothing.
BOOKKEEPING = ("id", "type", "index", "status", "annotations")
MESSAGE_KEYS = ("role", "content", "tool_calls", "tool_call_id", "cache_control", *BOOKKEEPING)
REASONING_KEYS = ("thinking_blocks", "reasoning_details", "reasoning_content", "reasoning")


def no_place(api: str, what: str, remedy: str = "Remove it from the case.") -> CaseError:
    """Returns the error for something in a case that the API can't be told."""
    return CaseError(f"the case has {what}, which `api: {api}` has no place for.\n{remedy}")


def written_call(entry: JsonObject, api: str) -> Call:
    """Reads an entry of `tool_calls`. Raises CaseError unless its arguments are an object."""
    function = entry["function"]
    call = wire.read_call(function["name"], function["arguments"])
    if not isinstance(call.arguments, dict):
        what = f"a call to {call.name} whose arguments are no JSON object"
        raise no_place(api, what, "Write them as a mapping.")
    return call


def other_keys(message: JsonObject, known: tuple[str, ...] = ()) -> list[str]:
    """Returns the keys of a message that say something, apart from the usual and `known` ones."""
    known += MESSAGE_KEYS
    if message["role"] == "tool":
        known += ("name",)  # it repeats the call's
    return [key for key, value in message.items() if value and key not in known]


def image_detail(part: JsonObject) -> Any:
    """Returns an image's `detail`, or None if it has none or the default."""
    detail = wire.as_object(part.get("image_url")).get("detail")
    if detail == "auto":
        return None
    return detail


def replacement_id(given: str, last_replacement: str | None) -> str:
    """Returns a stable id for a call whose own id the API would reject, or has seen already."""
    return "call_" + digest(f"{given} {last_replacement}")[:12]
