"""Finds the decisions of a trace that its cases are about.

A turn is what a user said, and every decision until the user's next words.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

from misroute.apis.wire import as_object, as_objects, as_text
from misroute.core.errors import InputError
from misroute.core.jsontext import JsonObject
from misroute.core.messages import TEXT_PARTS, text_of
from misroute.importers.logs.decisions import Decision
from misroute.importers.logs.exchanges import NoRoutingError

Turn = list[Decision]
_MOST_LISTED = 30


def turns_of(trace: list[Decision]) -> list[Turn]:
    """A turn begins after a reply, and adds to what the user has said. A sub-agent does neither."""
    turns = [[trace[0]]]
    for decision in trace[1:]:
        before, now = _said(turns[-1][0]), _said(decision)
        goes_on = len(now) > len(before) and now[: len(before)] == before
        if goes_on and not turns[-1][-1].calls:
            turns.append([])
        turns[-1].append(decision)
    return turns


def _said(decision: Decision) -> list[str]:
    said = []
    for message in decision.messages:
        if message.get("role") == "user":
            said.append(text_of(message.get("content")).strip())
    return said


def first_choices(turns: list[Turn]) -> list[Decision]:
    """Returns each turn's first call, or else its reply. A turn whose start is missing has none."""
    choices = []
    for turn in turns:
        if not turn[0].follows_result:
            choices.append(next((decision for decision in turn if decision.calls), turn[0]))
    return choices


def suspects(turns: list[Turn], right: str, is_on_the_way: Callable[[str], bool]) -> list[Decision]:
    """Returns the decisions that should perhaps have been `right`. One, if the trace shows which.

    `is_on_the_way` tells the tools that lead on to a decision, such as handoffs.
    """
    wrong: list[Decision] = []
    already_right = []
    for turn in turns:
        found: dict[tuple[str, ...], Decision] = {}  # a repeated call counts once
        for decision in turn:
            if decision.follows_result and not decision.calls:
                continue  # it only tells the user of the result
            if decision.tools == [right] and not decision.flaw:
                already_right.append(decision)
                if decision.calls:
                    break
            else:
                found.setdefault((*_said(decision), *decision.tools), decision)
        # Beside a call, a reply is that of a guardrail or a sub-agent.
        wrong += [each for each in found.values() if each.calls] or found.values()
    wrong = [each for each in wrong if each.was_offered] or wrong
    wrong = [each for each in wrong if not all(map(is_on_the_way, each.tools))] or wrong
    if wrong and wrong[-1].calls and not any(each.calls for each in wrong[:-1]):
        return wrong[-1:]  # the chat before the only call
    return wrong or already_right[-1:]


def told(decision: Decision) -> str:
    """Says what the model did. It has no user's words, as those may be personal."""
    text = "a reply with no call"
    if decision.calls:
        text = f"the call of {' and '.join(decision.tools)}"
    if decision.follows_result:
        text += ", after a tool's result"
    place = f"line {decision.at.line or 1}"
    if decision.record_id:
        place = f"record {decision.record_id}"
    return f"{text} (user's message {len(_said(decision))}, {place})"


def unclear(trace: list[Decision], first_number: int, right: str) -> InputError:
    lines = ["Add --pick N for the one that was wrong:"]
    for number, decision in enumerate(trace[:_MOST_LISTED], first_number):
        lines.append(f"  --pick {number}  {told(decision)}")
    if len(trace) > _MOST_LISTED:
        lines.append(f"  and so on, up to --pick {first_number + len(trace) - 1}")
    problem = f"the trace doesn't show which of its decisions should have been `{right}`"
    return InputError(problem, "\n".join([*lines, "Nothing was written."]), trace[0].at)


def in_users_words(decision: Decision, turns: list[Turn]) -> Decision:
    """Returns the decision as one about what an application was given. Raises NoRoutingError."""
    [turn] = [turn for turn in turns if any(each is decision for each in turn)]
    words = turn[0].user_words.strip()
    messages = _chat(turn[0].messages)
    if words and words not in _said(turns[-1][0]):  # the application has rewritten them
        if turn is not turns[0]:
            raise NoRoutingError("the log lacks the user's own words for this turn")
        messages = [{"role": "user", "content": words}]
    while messages and not _is_users(messages[-1], words if len(turns) == 1 else ""):
        messages.pop()
    if not messages:
        raise NoRoutingError("the log lacks the user's own words for this turn")
    if all(message["role"] == "user" for message in messages):
        messages = messages[-1:]  # the others are the application's

    earlier = called_since_user(turn[0].messages)
    for each in takewhile(lambda each: each is not decision, turn):
        earlier += [call.name for call in each.calls]
    allow = [name for name in dict.fromkeys(earlier) if name not in decision.tools]
    return replace(decision, messages=messages, allow=allow)


def _chat(messages: list[JsonObject]) -> list[JsonObject]:
    """Returns what a user would have seen of a conversation."""
    seen = []
    for message in messages:
        if message.get("role") in ("user", "assistant") and message.get("content"):
            content = message["content"]
            if all(part.get("type") in TEXT_PARTS for part in as_objects(content)):
                content = text_of(content)
            seen.append({"role": message["role"], "content": content})
    return seen


def _is_users(message: JsonObject, words: str) -> bool:
    return message["role"] == "user" and words in ("", text_of(message["content"]).strip())


def called_since_user(messages: list[JsonObject]) -> list[str]:
    names: list[str] = []
    for message in messages:
        if message.get("role") == "user":
            names = []
        for call in as_objects(message.get("tool_calls")):
            names.append(as_text(as_object(call.get("function")).get("name")))
    return names
