"""Reads the reason that a provider gives for the end of an answer, by the words in it.

Providers keep adding reasons, so none is looked up in a list. One that names a filter, a limit or a
failure is never a clean end. Any other, such as `stop` or `eos`, is.
"""

import re

from misroute.apis.faults import Fault, FaultKind
from misroute.core.answers import Outcome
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


def flaw_of(reason: str) -> Outcome | None:
    """Returns what the reason says is wrong with the model's answer, if anything."""
    words = re.sub(r"[\s-]", "_", shown(reason).lower())
    for outcome, pattern in _FLAWS.items():
        if pattern.search(words):
            return outcome
    return None


def read_ending(label: str, *reasons: str) -> tuple[Outcome | None, str]:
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
