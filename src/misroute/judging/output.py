"""Judges `output`: what a structured answer must say."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from misroute.core.answers import Outcome
from misroute.core.matchers import ABSENT, Matcher
from misroute.core.schemas import look_up

_FENCE = re.compile(r"```(?:json)?(.*?)```", re.DOTALL | re.IGNORECASE)


class OutputFailure(NamedTuple):
    outcome: Outcome  # `missed_call` while no answer has the keys, so a later one may yet pass
    reason: str


def judge_output(output: Matcher, texts: Iterable[str]) -> OutputFailure | None:
    """Returns how the answers' texts fail a step's `output`, or None if they meet it.

    Some answer must have all its keys, and each that has them must match.
    """
    keys = _required_keys(output)
    is_answered = False
    for text in texts:
        data = structured(text)
        if data is None or any(look_up(data, key, ABSENT) is ABSENT for key in keys):
            continue
        if not output.matches(data):
            return OutputFailure(Outcome.WRONG_TOOL, f"output: {output.mismatch(data)}")
        is_answered = True
    if is_answered:
        return None
    reason = "output: no answer is a JSON object"
    if keys:
        reason += f" with {' and '.join(keys)}"
    return OutputFailure(Outcome.MISSED_CALL, reason)


def structured(text: str) -> dict[str, Any] | None:
    """Returns the JSON object that an answer is, or that it has in a code fence."""
    for candidate in [text, *_FENCE.findall(text)]:
        try:
            data = json.loads(candidate)
        except (ValueError, RecursionError):
            continue
        if isinstance(data, dict):
            return data
    return None


def _required_keys(output: Matcher) -> list[str]:
    """Returns the keys that it names, less those that may be left out."""
    return [key for key, member in output.members.items() if not member.matches(ABSENT)]
