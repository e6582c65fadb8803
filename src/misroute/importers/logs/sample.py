"""Merges a log's equal requests into cases, and keeps a seeded sample in bounded memory.

A request's rank is a seeded hash of it. Each tool keeps its requests of lowest rank, and the tools
take turns until the budget is spent. So a rare tool keeps all of its own, and the end of a log is
as likely to be kept as its start.
"""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from misroute.core.answers import Call
from misroute.core.errors import Location
from misroute.core.jsontext import JsonObject
from misroute.core.schemas import SchemaView
from misroute.core.tool import Api
from misroute.importers.drafts import NewCase
from misroute.importers.logs.budget import Budget, Size
from misroute.importers.logs.routings import Offer
from misroute.suites.matchers import call_pattern, expectation, literal, without_operator_keys

_DROPPED_BITS = 2**27
_SLACK = 0.5  # how much of the budget may be added before the sample is thinned again

_MOST_LINES = 10


class LineNumbers:
    """How many records there are, and the first few lines that they stand on."""

    __slots__ = ("_first", "_has_more", "count")

    def __init__(self) -> None:
        self.count = 0
        self._first: list[int] = []
        self._has_more = False

    def add(self, at: Location) -> None:
        self.count += 1
        line = at.line or 1
        if line in self._first:
            return
        if len(self._first) < _MOST_LINES:
            self._first.append(line)
        else:
            self._has_more = True

    def __str__(self) -> str:
        if len(self._first) == 1:
            return f"line {self._first[0]}"
        text = "lines " + ", ".join(map(str, self._first))
        if self._has_more:
            text += " and others"
        return text


class RecordCounts(defaultdict[str, LineNumbers]):
    """The records of which each remark is true."""

    def __init__(self) -> None:
        super().__init__(LineNumbers)

    def notes(self) -> list[str]:
        return [f"{lines.count:>9,}  {remark}: {lines}." for remark, lines in self.items()]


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

    def absorb(self, other: "LoggedCase") -> None:
        """Adds the answers of a request that has turned out to be the same."""
        self.lines.add(other.at)
        for tools, theirs in other.ways.items():
            way = self.ways.setdefault(tools, theirs)
            if way is not theirs:
                way.times += theirs.times
                way.shared = list(map(shared_members, way.shared, theirs.shared))
                way.most_arguments = list(map(max, way.most_arguments, theirs.most_arguments))

    def draft(self, params: JsonObject) -> NewCase:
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
        draft = NewCase(self.at, self.messages, checks, system=self.system)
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


@dataclass(frozen=True, slots=True)
class _Kept:
    case: LoggedCase
    tool: str
    size: Size  # without the system prompt and the tools, which cases share
    system_bytes: int


class Sampler:
    """Is offered each distinct request, and keeps those of the sample."""

    def __init__(self, budget: Budget, per_tool: int | None, seed: int) -> None:
        self.budget = budget
        self.left_out = 0  # answers
        self.was_full = False
        self._per_tool = per_tool
        self._seed = seed
        self._kept: dict[int, _Kept] = {}  # by rank, in the order of the log
        self._cutoffs: dict[str, int] = {}  # for each tool, the lowest rank that was dropped
        self._offers: dict[str, Offer] = {}
        self._systems: dict[str | None, str | None] = {}
        self._added = 0.0
        # A Bloom filter. A dropped request must not come back under another tool, as its case
        # would lack the earlier answers.
        self._dropped = bytearray(_DROPPED_BITS // 8)

    def rank(self, request: str) -> int:
        data = f"{self._seed} {request}".encode("utf-8", "replace")
        return int.from_bytes(hashlib.sha256(data).digest()[:16])

    def find(self, rank: int) -> LoggedCase | None:
        if rank in self._kept:
            return self._kept[rank].case
        return None

    def passes_over(self, rank: int, tool: str) -> bool:
        """Says whether a new request is outside the sample, and counts it if so."""
        was_dropped = all(self._dropped[byte] & bit for byte, bit in _bits(rank))
        if was_dropped or rank > self._cutoffs.get(tool, rank):
            self._drop(rank, 1)
            return True
        return False

    def add(self, rank: int, tool: str, case: LoggedCase, size: Size, system_bytes: int) -> None:
        if case.offer.key not in self._offers:
            self._added += self.budget.share(case.offer.size)
        if case.system not in self._systems:
            self._added += self.budget.share(Size(system_bytes))
        case.offer = self._offers.setdefault(case.offer.key, case.offer)
        case.system = self._systems.setdefault(case.system, case.system)
        self._kept[rank] = _Kept(case, tool, size, system_bytes)
        self._added += self.budget.share(size, cases=1)
        if self._added > _SLACK:
            self._thin(self._commonest_system())

    def cases(self) -> list[LoggedCase]:
        """Returns the sample, in the order of the log."""
        system = self._commonest_system()
        self._thin(system)
        sharing = sum(kept.case.system == system for kept in self._kept.values())
        if 2 * sharing <= len(self._kept):  # then each case may have to spell it out
            self._thin(None)
        return [kept.case for kept in self._kept.values()]

    def _commonest_system(self) -> str | None:
        counts = Counter(kept.case.system for kept in self._kept.values())
        return max(counts, key=counts.__getitem__, default=None)

    def _thin(self, suite_system: str | None) -> None:
        """Drops the requests for which there is no room."""
        self._offers = {}
        self._systems = {}
        self._added = 0.0
        cases = total_bytes = values = 0
        for turn, rank in self._in_turns():
            kept = self._kept[rank]
            offer = kept.case.offer
            cases += 1
            total_bytes += kept.size.bytes
            values += kept.size.values
            if kept.case.system != suite_system:
                total_bytes += kept.system_bytes
            if offer.key not in self._offers:
                total_bytes += offer.size.bytes
                values += offer.size.values
            is_wanted = self._per_tool is None or turn < self._per_tool
            if is_wanted and self.budget.share(Size(total_bytes, values), cases) <= 1:
                self._offers[offer.key] = offer
                self._systems[kept.case.system] = kept.case.system
                continue
            self.was_full = self.was_full or is_wanted
            self._cutoffs[kept.tool] = min(rank, self._cutoffs.get(kept.tool, rank))
            self._drop(rank, self._kept.pop(rank).case.lines.count)

    def _in_turns(self) -> list[tuple[int, int]]:
        """Returns each rank after its turn: each tool's lowest, then each one's second, and on."""
        taken: Counter[str] = Counter()
        turns = []
        for rank in sorted(self._kept):
            tool = self._kept[rank].tool
            turns.append((taken[tool], rank))
            taken[tool] += 1
        return sorted(turns)

    def _drop(self, rank: int, answers: int) -> None:
        self.left_out += answers
        for byte, bit in _bits(rank):
            self._dropped[byte] |= bit


def _bits(rank: int) -> list[tuple[int, int]]:
    """Returns a rank's three places in the filter: each a byte's position, and a bit in it."""
    places = []
    for _ in range(3):
        rank, position = divmod(rank, _DROPPED_BITS)
        places.append((position // 8, 1 << position % 8))
    return places
