"""Merges the logged answers to one request into what its case expects."""

import sys
from dataclasses import dataclass
from typing import Any

from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import JsonObject
from misroute.core.schemas import SchemaView
from misroute.core.tool import Tool
from misroute.importers.logs.decisions import Decision
from misroute.importers.new_cases import Lines, split_system
from misroute.suites.matchers import call_pattern, expectation, literal, without_operator_keys


@dataclass(slots=True)
class _Way:
    """The answers that called the same tools."""

    shared: list[JsonObject]  # for each call, the arguments on which they agree
    most_arguments: list[int]
    times: int = 1


class LoggedCase:
    """One case for all the logged answers to one request."""

    def __init__(self, decision: Decision) -> None:
        self.at = decision.at
        self.api = decision.api
        system, self.messages = split_system(decision.messages)
        self.system = system and sys.intern(system)  # most cases share one
        self.params = decision.params
        self.offer = decision.offer
        self.allow = decision.allow
        ids = {"trace": decision.trace_id, "record": decision.record_id}
        self.origin = ", ".join(f"{kind} {name}" for kind, name in ids.items() if name)
        self.lines = Lines()
        self.lines.add(decision.at)
        way = _Way([call.arguments for call in decision.calls], decision.argument_counts)
        self.ways = {tuple(call.name for call in decision.calls): way}  # by the tools called

    def absorb(self, other: "LoggedCase") -> None:
        """Adds the answers of an equal request."""
        self.lines.add(other.at)
        for tools, theirs in other.ways.items():
            way = self.ways.setdefault(tools, theirs)
            if way is not theirs:
                way.times += theirs.times
                way.shared = list(map(shared_members, way.shared, theirs.shared))
                way.most_arguments = list(map(max, way.most_arguments, theirs.most_arguments))

    def expectation(self, catalogue: Catalogue) -> Any:
        """Returns an `expect` that accepts each way in which the request was routed."""
        alternatives = []
        for tools, way in sorted(self.ways.items(), key=lambda item: -item[1].times):
            patterns = []
            for name, shared, most in zip(tools, way.shared, way.most_arguments, strict=True):
                schema = SchemaView.of(catalogue.find(name) or Tool(name, None))
                patterns.append(call_pattern(name, _matcher(schema, shared, most)))
            alternatives.append(patterns)
        return expectation(alternatives)


def _matcher(schema: SchemaView, shared: JsonObject, most_arguments: int) -> Any:
    """Returns a matcher for those of the shared arguments that the tool declares."""
    declared = {}
    for key, value in shared.items():
        if _is_declared({key: value}, schema):
            declared[key] = value
    # A key such as `$top` needs $literal, which would refuse the arguments that are left free.
    if most_arguments > len(declared):
        declared = without_operator_keys(declared)
    return literal(declared)


def shared_members(first: JsonObject, second: JsonObject) -> JsonObject:
    """Returns the members that both objects have, with equal values."""
    shared = {}
    for key, value in first.items():
        if key in second and second[key] == value:
            shared[key] = value
    return shared


def _is_declared(value: Any, schema: SchemaView) -> bool:
    """Whether the schema declares every key within the value."""
    if isinstance(value, list):
        return all(_is_declared(item, schema.element()) for item in value)
    if isinstance(value, dict):
        for key, member in value.items():
            if schema.keys is not None and key not in schema.keys:
                return False
            if not _is_declared(member, schema.member(key)):
                return False
    return True
