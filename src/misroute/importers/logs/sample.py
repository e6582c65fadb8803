"""Merges a log's equal requests into cases, and draws a seeded, varied sample of them.

A request's rank is a seeded hash of it, so the end of a log is as likely to be kept as its start.
The tools take turns until the budget is spent, so a rare tool keeps all of its own.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from typing import Any

from misroute.core.errors import Location
from misroute.core.jsontext import JsonObject
from misroute.core.messages import last_prompt
from misroute.core.schemas import SchemaView
from misroute.core.tool import Api, Tool
from misroute.importers.logs.budget import Budget, Size, size_of
from misroute.importers.logs.decisions import Decision, LineNumbers
from misroute.importers.logs.routings import Offer
from misroute.importers.logs.spool import Spool
from misroute.suites.matchers import call_pattern, expectation, literal, without_operator_keys
from misroute.tools.words import words

_PARTICULAR = re.compile(r"(?<![!-~])[!-~]*?[\d@][!-~]*")  # an order's number, a date, an address
_LONGEST_WORDING = 400  # characters
_COMPARED = 3000  # the requests of one tool among which the most unlike are sought
_MOST_UNLIKE = 50
_LARGEST_SHARE = 1 / 3  # of the budget, for one case, its tools or its system prompt
_CASE_ITSELF = {"id": "x" * 70, "expect": {"any_of": []}, "draft": True, "comment": "x" * 150}


@dataclass(slots=True)
class _Way:
    """The answers that called the same tools."""

    shared: list[JsonObject]  # for each call, the arguments on which they agree
    most_arguments: list[int]
    times: int = 0


@dataclass(slots=True)
class LoggedCase:
    """One case for all the logged answers to one request."""

    at: Location
    api: Api
    system: str | None
    messages: list[JsonObject]
    params: JsonObject
    offer: Offer
    origin: str  # its trace and its record
    allow: list[str]
    lines: LineNumbers = field(default_factory=LineNumbers)
    ways: dict[tuple[str, ...], _Way] = field(default_factory=dict)  # by the tools called

    def add_answer(self, decision: Decision) -> None:
        self.lines.add(decision.at)
        arguments = [call.arguments for call in decision.calls]
        tools = tuple(call.name for call in decision.calls)
        way = self.ways.setdefault(tools, _Way(arguments, decision.argument_counts))
        way.times += 1
        way.shared = list(map(shared_members, way.shared, arguments))
        way.most_arguments = list(map(max, way.most_arguments, decision.argument_counts))

    def absorb(self, other: "LoggedCase") -> None:
        """Adds the answers of a request that has turned out to be the same."""
        self.lines.add(other.at)
        for tools, theirs in other.ways.items():
            way = self.ways.setdefault(tools, theirs)
            if way is not theirs:
                way.times += theirs.times
                way.shared = list(map(shared_members, way.shared, theirs.shared))
                way.most_arguments = list(map(max, way.most_arguments, theirs.most_arguments))

    def expectation(self) -> Any:
        """Returns an `expect` that accepts each way in which the request was routed."""
        alternatives = []
        for tools, way in sorted(self.ways.items(), key=lambda item: -item[1].times):
            patterns = []
            for name, shared, most in zip(tools, way.shared, way.most_arguments, strict=True):
                patterns.append(call_pattern(name, self._matcher(name, shared, most)))
            alternatives.append(patterns)
        return expectation(alternatives)

    def _matcher(self, tool: str, shared: JsonObject, most_arguments: int) -> Any:
        """Returns a matcher for those of the shared arguments that the tool declares."""
        schema = SchemaView.of(self.offer.logged.find(tool) or Tool(tool, None))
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


def wording_of(messages: Sequence[JsonObject]) -> str:
    """Returns the user's last words without their particulars, so that near-copies share one."""
    prompt = last_prompt(tuple(messages))
    half = _LONGEST_WORDING // 2
    if len(prompt) > _LONGEST_WORDING:  # a template may stand before the user's words, or after
        prompt = f"{prompt[:half]} {prompt[-half:]}"
    return " ".join(words(_PARTICULAR.sub(" ", prompt)))


def in_turns(spool: Spool, per_tool: int | None, most: int) -> Iterator[int]:
    """Yields each tool's first request, then each one's second, and so on."""
    of_tools = []
    for requests in spool.requests_by_tool():
        if per_tool:
            of_tools.append(_varied(dict(islice(requests, max(per_tool, _COMPARED))), per_tool))
        else:
            of_tools.append([request for request, _ in islice(requests, most + 1)])
    for turn in zip_longest(*of_tools):
        yield from sorted(request for request in turn if request is not None)


def _varied(wordings: dict[int, str], wanted: int) -> list[int]:
    """Returns some of the requests, each time the one that is least like any taken before."""
    word_sets = {request: {"", *wording.split()} for request, wording in wordings.items()}
    likeness = dict.fromkeys(wordings, 0.0)
    taken: list[int] = []
    while likeness and len(taken) < min(wanted, _MOST_UNLIKE):
        taken.append(min(likeness, key=likeness.__getitem__))
        del likeness[taken[-1]]
        last = word_sets[taken[-1]]
        for request, so_far in likeness.items():
            own = word_sets[request]
            likeness[request] = max(so_far, len(own & last) / len(own | last))
    return [*taken, *likeness][:wanted]


class Room:
    """Adds up what cases take of a budget. They share their tools, and maybe a system prompt."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._total = Size()
        self._offers: set[str] = set()
        self._systems: Counter[str | None] = Counter()
        self._commonest: str | None = None
        self._cases = 0

    def is_too_large(self, case: LoggedCase) -> bool:
        parts = [_size(case), case.offer.size, size_of(case.system)]
        return any(self._budget.share(part) > _LARGEST_SHARE for part in parts)

    def takes(self, case: LoggedCase) -> bool:
        """Adds a case, and says whether all so far still fit."""
        parts = [self._total, _size(case), size_of(case.system)]
        if case.offer.key not in self._offers:
            self._offers.add(case.offer.key)
            parts.append(case.offer.size)
        self._total = Size(*map(sum, zip(*parts, strict=True)))
        self._cases += 1
        self._systems[case.system] += 1
        self._commonest = max(self._commonest, case.system, key=self._systems.__getitem__)
        size = self._total
        sharing = self._systems[self._commonest]
        if 2 * sharing > self._cases:  # then only the suite spells it out
            saved = (sharing - 1) * size_of(self._commonest).bytes
            size = Size(size.bytes - saved, size.values)
        return self._budget.share(size, self._cases) <= 1


def _size(case: LoggedCase) -> Size:
    pinned = [way.shared for way in case.ways.values()]
    return size_of([_CASE_ITSELF, case.messages, case.params, pinned])
