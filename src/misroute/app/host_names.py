"""Translates between a host's names for the author's tools and skills, and their own."""

import re
from collections.abc import Iterable
from dataclasses import replace

from misroute.apis import wire
from misroute.app.furnishing import Server, skill_folder
from misroute.core.answers import Call
from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import JsonObject, readable, without
from misroute.core.tool import Tool
from misroute.hosts.host import Host

_PLAIN_NAMESPACE = "functions."  # a tool in it is called like one in none


def full_name(call: Call, namespace: str | None, sent: Catalogue) -> str:
    """Returns `namespace.name` for a call in a namespace, and otherwise its name."""
    name = call.name
    if namespace:
        name = f"{namespace}.{name.removeprefix(namespace + '.')}"
    elif tool := sent.find(name):
        name = tool.full_name
    return name.removeprefix(_PLAIN_NAMESPACE)


def flat_name(name: str) -> str:
    """Returns a name that any API takes."""
    return re.sub(r"[^\w-]", "__", name.removeprefix(_PLAIN_NAMESPACE))


class HostNames:
    """The names in one conversation, in which searches may bring more tools to light."""

    def __init__(
        self, host: Host, servers: list[Server], catalogue: Catalogue, *, is_flat: bool
    ) -> None:
        self.own: dict[str, str] = {}  # the author's tools, by the host's names
        self.others: set[str] = set()  # the host's own tools
        self.can_search = False  # whether the host has offered its tool search
        self._host = host
        self._skills = {skill_folder(name): name for name in catalogue.skills}
        self._skills |= {name: name for name in catalogue.skills}
        self._unseen: dict[str, Tool] = {}
        self._usual: dict[str, str] = {}  # what the host is expected to call each tool
        for server in servers:
            for tool in server.tools:
                usual = host.tool_name(server.name, tool.name)
                self._usual[tool.name] = flat_name(usual) if is_flat else usual
                self._unseen[tool.name] = tool
        self._by_usual: dict[str, list[str]] = {}
        for name, usual in self._usual.items():
            self._by_usual.setdefault(usual, []).append(name)

    def learn(self, sent: Iterable[Tool]) -> None:
        """A host makes up a name where the usual one is taken or too long. The text then tells."""
        for tool in sent:
            name = tool.full_name.removeprefix(_PLAIN_NAMESPACE)
            self.can_search |= self._host.search in (name, tool.hosted_type or name)
            if name in self.own or name in self.others:
                continue
            fitting = self._by_usual.get(name, [])
            if len(fitting) != 1:
                fitting = []
                for own in self._unseen.values():
                    if own.description and own.description == tool.description:
                        fitting.append(own.name)
            if fitting:
                self.own[name] = fitting[0]
                self._unseen.pop(fitting[0], None)
            else:
                self.others.add(name)

    def own_among(self, found: list[Tool]) -> list[str]:
        """Returns the own names of the author's tools among those that a search found."""
        self.learn(found)
        return [self.own[tool.full_name] for tool in found if tool.full_name in self.own]

    def own_calls(self, call: Call) -> list[Call]:
        """Returns what a call amounts to among the author's tools and skills, if anything."""
        name = self.own.get(call.name)
        if name is None and self.can_search and call.name not in self.others:  # not searched for
            name = next(iter(self._by_usual.get(call.name, [])), None)
        if name is None:
            skills = [each for each in self._host.skills_in(call) if each in self._skills]
            return [Call(self._skills[each], {}) for each in skills]
        if isinstance(call.arguments, dict):
            return [Call(name, without(call.arguments, self._host.added_arguments))]
        return [replace(call, name=name)]

    def as_written_by_host(self, call: JsonObject, *, has_namespaces: bool) -> JsonObject:
        """Returns a call in a case's `messages` as the host would have it."""
        function = dict(wire.as_object(call["function"]))
        name = function["name"]
        if name in self._skills:
            loading = self._host.skill_call(name)
            function |= {"name": loading.name, "arguments": readable(loading.arguments)}
        elif name in self._usual:
            seen = (theirs for theirs, own in self.own.items() if own == name)
            function["name"] = next(seen, self._usual[name])
            if has_namespaces and "." in function["name"]:
                function["namespace"], function["name"] = function["name"].split(".", 1)
        return call | {"function": function}
