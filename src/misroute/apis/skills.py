"""Translates between calls to `activate_skill` and calls that bear a skill's own name."""

from dataclasses import replace

from misroute.apis.conversation import Conversation, with_written_calls
from misroute.core.answers import Answer, Call, Outcome
from misroute.core.catalogue import ACTIVATE, Catalogue
from misroute.core.jsontext import JsonObject, readable


def with_skills_named(answer: Answer, offered: Catalogue) -> Answer:
    """Returns the answer with each activation as a call to its skill. Its echo stays as it came."""
    if not offered.skills:
        return answer
    calls = []
    for call in answer.calls:
        flaw = _flaw(call, offered)
        if flaw and not answer.flaw:
            answer = replace(answer, flaw=flaw[0], flaw_reason=flaw[1])
        if call.name == ACTIVATE and not flaw:
            others = dict(call.arguments)
            call = Call(others.pop("name"), others)
        calls.append(call)
    return replace(answer, calls=tuple(calls))


def _flaw(call: Call, offered: Catalogue) -> tuple[Outcome, str] | None:
    """Says why a host could not carry out a call, where the judge could not tell by its name."""
    if call.name in offered.skills:
        reason = f"`{call.name}` was not offered as a tool: it is a skill, for {ACTIVATE} to load"
        return Outcome.UNKNOWN_TOOL, reason
    if call.name != ACTIVATE:
        return None
    if not isinstance(call.arguments, dict):
        return Outcome.INVALID_ARGUMENTS, f"{ACTIVATE}: the arguments are not a JSON object"
    name = call.arguments.get("name")
    if not name or not isinstance(name, str):
        return Outcome.INVALID_ARGUMENTS, f"{ACTIVATE}: `name` does not name a skill"
    if name in offered.on_wire:
        return Outcome.UNKNOWN_TOOL, f"`{name}` was not offered as a skill: it is a tool"
    return None


def with_skills_activated(conversation: Conversation, catalogue: Catalogue) -> Conversation:
    """Returns the conversation with each call that a case wrote to a skill as its activation."""
    if not catalogue.skills:
        return conversation
    return with_written_calls(conversation, lambda call: _activation(call, catalogue))


def _activation(call: JsonObject, catalogue: Catalogue) -> JsonObject:
    name = call["function"]["name"]
    if name not in catalogue.skills:
        return call
    return call | {"function": {"name": ACTIVATE, "arguments": readable({"name": name})}}
