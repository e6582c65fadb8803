"""Translates between the names of calls on the wire and their names in a catalogue.

On the wire a tool may stand in a namespace, and a skill is an argument of `activate_skill`.
"""

from dataclasses import replace
from itertools import zip_longest

from misroute.apis.conversation import Conversation, with_written_calls
from misroute.core.answers import Answer, Call, Outcome
from misroute.core.catalogue import ACTIVATE, Catalogue
from misroute.core.jsontext import JsonObject, readable


def with_tools_named(answer: Answer, offered: Catalogue) -> Answer:
    """Returns the answer with the catalogue's names for what it called and what it found.

    A call in the wrong namespace is named `namespace.name`, which no offered tool is.
    """
    calls = []
    for call, namespace in zip_longest(answer.calls, answer.namespaces):
        calls.append(Call(_called(call.name, namespace, offered), call.arguments))
    found = dict.fromkeys(map(offered.name_of, answer.found))
    return replace(answer, calls=tuple(calls), found=list(found))


def _called(name: str, namespace: str | None, offered: Catalogue) -> str:
    if not namespace:
        tool = offered.find(name)
        if tool and tool.is_hosted:
            return tool.name
        return name
    if tool := offered.find(f"{namespace}.{name}"):
        return tool.name
    # OpenAI gives a deferred function a namespace of its own name.
    if namespace in (name, "functions") or not offered.namespaces:
        return name
    return f"{namespace}.{name}"


def with_namespaces(conversation: Conversation, catalogue: Catalogue) -> Conversation:
    """Returns the conversation with the namespace of each call that a case wrote."""
    if not catalogue.namespaces:
        return conversation
    return with_written_calls(conversation, lambda call: _with_namespace(call, catalogue))


def _with_namespace(call: JsonObject, catalogue: Catalogue) -> JsonObject:
    tool = catalogue.find(call["function"]["name"])
    if tool is None or not tool.namespace or "namespace" in call["function"]:
        return call
    function = call["function"] | {"name": tool.own_name, "namespace": tool.namespace}
    return call | {"function": function}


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
