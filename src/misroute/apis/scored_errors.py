"""Tells the errors that are the model's doing. They are recorded and scored like any answer."""

import re
from typing import Any

from misroute.apis import wire
from misroute.apis.faults import error_codes, error_message
from misroute.core.answers import Answer, Outcome
from misroute.core.text import shorten, well_formed

_CODES = {
    "tool_use_failed": Outcome.MALFORMED_CALL,
    "output_parse_failed": Outcome.MALFORMED_CALL,
    "content_filter": Outcome.BLOCKED,
}
_POLICY_CODE = re.compile(r"_policy(_violation)?$")  # such as `bio_policy`
# What servers say when they can't make a call of what the model wrote.
_UNREADABLE_CALL = re.compile(
    r"(?:error|failed|unable|could not|cannot)(?: to| while| in| when)? "
    r"(?:pars|extract|generat|decod)\w+ (?:\w+ ){0,3}(?:tool|function)[ _-]?call"
    r"|(?:tool|function)[ _-]?call (?:pars\w+|extraction) (?:failed|error)"
    r"|model (?:produced|generated) (?:\w+ ){0,2}(?:invalid|malformed) (?:tool|function|sequence)"
    r"|XML syntax error on line|expected element type <"  # Ollama, for calls in XML
    r"|failed to parse input at pos|invalid diff: now finding less tool calls"  # llama.cpp
    r"|output that does not match the expected [\w .-]{1,40} format"
    r"|unexpected tokens remaining in message header|while expecting start token"  # vLLM
    r"|validation errors? for list\[function.{0,80}invalid JSON",
    re.I,
)
# These say that the key, the path or the pace is wrong, whatever words come with them.
_NEVER_SCORED = (401, 402, 404, 407, 429)


def scored_error(status: int, error: Any) -> Answer | None:
    """Returns the answer that an error stands for, or None if it is not the model's doing."""
    fields = wire.as_object(error)
    message = error_message(error)
    flaw = _flaw(status, fields, message)
    if flaw is None:
        return None
    said = wire.as_text(fields.get("failed_generation"))
    reason = well_formed(shorten(message, 300))
    return Answer(text=well_formed(said), flaw=flaw, flaw_reason=reason)


def _flaw(status: int, error: dict[str, Any], message: str) -> Outcome | None:
    for code in error_codes(error):
        if code in _CODES:
            return _CODES[code]
        if _POLICY_CODE.search(code) and status not in _NEVER_SCORED:
            return Outcome.BLOCKED
    if status in _NEVER_SCORED:
        return None
    if "invalid_prompt" in error_codes(error) and re.search("flagged|safety|policy", message):
        return Outcome.BLOCKED
    if "blocked by content filtering policy" in message:  # Claude's, also on Bedrock
        return Outcome.BLOCKED
    metadata = wire.as_object(error.get("metadata"))  # OpenRouter's
    if "flagged_input" in metadata or (metadata.get("reasons") and "flagged" in message):
        return Outcome.BLOCKED
    for words in (message, wire.as_text(metadata.get("raw"))):
        if _UNREADABLE_CALL.search(words[:1000]):
            return Outcome.MALFORMED_CALL
    return None
