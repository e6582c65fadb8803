"""Translates between the names of tools on the wire and their names in a catalogue."""

from dataclasses import replace
from itertools import zip_longest

from misroute.apis.conversation import Conversation, with_written_calls
from misroute.core.answers import Answer, Call
from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import JsonObject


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
