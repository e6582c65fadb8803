"""Judges `output`: what a structured answer must say."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from misroute.core.answers import Call, Outcome
from misroute.core.matchers import ABSENT, Matcher
from misroute.core.results import Route
from misroute.core.schemas import look_up
from misroute.judging.matchers import OneOf
from misroute.judging.operators import Absent, Optional

_FENCE = re.compile(r"```(?:json)?(.*?)```", re.DOTALL | re.IGNORECASE)


class OutputFailure(NamedTuple):
    outcome: Outcome  # `missed_call` while no answer has the keys, so a later one may yet pass
    reason: str


def judge_output(output: Matcher, texts: Iterable[str]) -> OutputFailure | None:
    """Returns how the answers' texts fail a step's `output`, or None if they meet it.

    Some answer must have all its keys, and each that has them must match.
    """
    is_answered = False
    for data in _answers_to(output, texts):
        if not output.matches(data):
            return OutputFailure(Outcome.WRONG_TOOL, f"output: {output.mismatch(data)}")
        is_answered = True
    if is_answered:
        return None
    reason = "output: no answer is a JSON object"
    if keys := _required_keys(output):
        reason += f" with {' and '.join(keys)}"
    return OutputFailure(Outcome.MISSED_CALL, reason)


def output_route(output: Matcher, texts: Iterable[str]) -> Route:
    """Returns what was expected and what was said, for the figures on confusions."""
    expected = f"output({output})"
    if output.kind == "object":
        pairs = [f"{key}={member}" for key, member in output.members.items()]
        expected = f"output({', '.join(pairs)})"
    got = None
    for data in _answers_to(output, texts):
        if not output.matches(data):
            said = {key: look_up(data, key, None) for key in output.members or data}
            return expected, str(Call("output", said))
        got = expected
    return expected, got


def wrong_output(routes: Iterable[Route]) -> Route | None:
    """Returns the first of the routes that is that of a failed `output`."""
    for expected, got in routes:
        if expected and expected.startswith("output(") and expected != got:
            return expected, got
    return None


def _answers_to(output: Matcher, texts: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Yields the answers that have all its keys."""
    keys = _required_keys(output)
    for text in texts:
        data = structured(text)
        if data is not None and all(look_up(data, key, ABSENT) is not ABSENT for key in keys):
            yield data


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
    keys = []
    for key, member in output.members.items():
        if not (isinstance(member, Absent | Optional) and member.matches(ABSENT)):
            keys.append(key)
    of_parts = [_required_keys(part) for part in output.parts]
    for part in of_parts:
        keys += part
    if isinstance(output, OneOf):
        keys = [key for key in keys if all(key in part for part in of_parts)]
    return list(dict.fromkeys(keys))
