"""Reads why an answer ended: from its finish reason, or from an error that is the model's doing.

Providers keep adding reasons, so none is looked up in a list. One that names a filter, a limit or a
failure is never a clean end. Any other, such as `stop` or `eos`, is. An error that is the model's
doing is recorded and scored like any answer.
"""

import re
from typing import Any

from misroute.apis import wire
from misroute.apis.faults import Fault, FaultKind, error_codes, error_message
from misroute.core.answers import Answer, Outcome
from misroute.core.text import shorten, well_formed

_LONGEST_REASON = 100
_FAILURE = r"error|fail|abort|cancel|insufficient|timed?_?out|overload|unavailable|interrupt|except"
# The first that matches decides: `function_call_filter: MALFORMED_FUNCTION_CALL` is no filter's.
_FLAWS = {
    Outcome.MALFORMED_CALL: re.compile(
        r"malformed|schema|(?:invalid|unexpected|too_many|fail|error).*(?:tool|function)"
        r"|(?:tool|function).*(?:invalid|fail|error)"
    ),
    Outcome.BLOCKED: re.compile(
        r"filter|safe|block|prohibit|moderat|guardrail|polic[yi]|recitation|spii|refus|sensitive"
        r"|armor|censor|flagged|toxic|violat|copyright|blacklist"
    ),
    Outcome.TRUNCATED: re.compile(
        r"length|max|limit|context|exceed|exhaust|truncat|budget|too_long|incomplete|pause"
        r"|repetition"
    ),
}


_ERROR_CODES = {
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


def flaw_of(reason: str) -> Outcome | None:
    """Returns what the reason says is wrong with the model's answer, if anything."""
    words = re.sub(r"[\s-]", "_", shown(reason).lower())
    for outcome, pattern in _FLAWS.items():
        if pattern.search(words):
            return outcome
    return None


def read_finish_reason(label: str, *reasons: str) -> tuple[Outcome | None, str]:
    """Returns the flaw that any of the reasons names, and a sentence that says so.

    Raises Fault if they name only a failure of the server.
    """
    for reason in reasons:
        if flaw := flaw_of(reason):
            return flaw, f"the {label} is `{shown(reason)}`"
    for reason in map(shown, reasons):
        if re.search(_FAILURE, reason.lower()):
            raise Fault(FaultKind.SERVER, f"the answer ended with `{reason}`", transient=True)
    return None, ""


def shown(reason: str) -> str:
    """Returns a provider's reason in a form that a message can hold."""
    return well_formed(shorten(reason, _LONGEST_REASON))


def scored_error(status: int, error: Any) -> Answer | None:
    """Returns the answer that an error stands for, or None if it is not the model's doing."""
    fields = wire.as_object(error)
    message = error_message(error)
    flaw = _flaw_of_error(status, fields, message)
    if flaw is None:
        return None
    said = wire.as_text(fields.get("failed_generation"))
    reason = well_formed(shorten(message, 300))
    return Answer(text=well_formed(said), flaw=flaw, flaw_reason=reason)


def _flaw_of_error(status: int, error: dict[str, Any], message: str) -> Outcome | None:
    for code in error_codes(error):
        if code in _ERROR_CODES:
            return _ERROR_CODES[code]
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
