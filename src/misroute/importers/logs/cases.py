"""One case for all the logged answers to one request."""

from dataclasses import dataclass, field
from typing import Any

from misroute.core.answers import Call
from misroute.core.errors import Location
from misroute.core.jsontext import JsonObject
from misroute.core.schemas import SchemaView
from misroute.core.tool import Api
from misroute.importers.drafts import Draft
from misroute.importers.logs.routings import Offer
from misroute.importers.logs.tally import LineNumbers
from misroute.suites.expecting import call_pattern, expectation, literal, without_operator_keys


@dataclass(slots=True)
class _Way:
    """The answers that called the same tools."""

    shared: list[JsonObject]  # for each call, the arguments on which they agree
    most_arguments: list[int]
    times: int = 0


@dataclass(slots=True)
class LoggedCase:
    at: Location
    api: Api
    system: str | None
    messages: list[JsonObject]
    params: JsonObject
    offer: Offer
    lines: LineNumbers = field(default_factory=LineNumbers)
    ways: dict[tuple[str, ...], _Way] = field(default_factory=dict)  # by the tools called

    def add_answer(self, calls: list[Call], pinned: list[JsonObject], at: Location) -> None:
        """Adds an answer. `pinned` holds those of each call's arguments that may be expected."""
        self.lines.add(at)
        tools = tuple(call.name for call in calls)
        way = self.ways.setdefault(tools, _Way(list(pinned), [0] * len(calls)))
        way.times += 1
        for position, call in enumerate(calls):
            way.shared[position] = shared_members(way.shared[position], pinned[position])
            way.most_arguments[position] = max(way.most_arguments[position], len(call.arguments))

    def draft(self, params: JsonObject) -> Draft:
        """Returns the case, which accepts each way in which the request was routed."""
        alternatives = []
        for tools, way in sorted(self.ways.items(), key=lambda item: -item[1].times):
            patterns = []
            for name, shared, most in zip(tools, way.shared, way.most_arguments, strict=True):
                patterns.append(call_pattern(name, self._matcher(name, shared, most)))
            alternatives.append(patterns)
        tags = ["review"]
        if len(alternatives) > 1:
            tags.append("inconsistent")
        checks = {"expect": expectation(alternatives), "tags": tags}
        if params:
            checks["params"] = params
        draft = Draft(self.at, self.messages, checks, system=self.system)
        draft.catalogue = self.offer.written
        draft.comments = [f"From {self.lines}"]
        return draft

    def _matcher(self, tool: str, shared: JsonObject, most_arguments: int) -> Any:
        """Returns a matcher for those of the shared arguments that the tool declares."""
        schema = SchemaView.of(self.offer.logged.by_name[tool])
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
