"""Keeps an even, seeded sample of a log's distinct requests, in bounded memory.

A request's rank is a seeded hash of it. Each tool keeps its requests of lowest rank, and the tools
take turns until the room is full. So a rare tool keeps all of its own, and the end of a log is as
likely to be kept as its start.
"""

import hashlib
from collections import Counter
from dataclasses import dataclass

from misroute.importers.logs.cases import LoggedCase
from misroute.importers.logs.room import Room, Size
from misroute.importers.logs.routings import Offer

_DROPPED_BITS = 2**27
_SLACK = 0.5  # how much of the room may be added before the sample is thinned again


@dataclass(frozen=True, slots=True)
class _Kept:
    case: LoggedCase
    tool: str
    size: Size  # without the system prompt and the tools, which cases share
    system_bytes: int


class Sampler:
    """Is offered each distinct request, and keeps those of the sample."""

    def __init__(self, room: Room, per_tool: int | None, seed: int) -> None:
        self.room = room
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
            self._added += self.room.share(case.offer.size)
        if case.system not in self._systems:
            self._added += self.room.share(Size(system_bytes))
        case.offer = self._offers.setdefault(case.offer.key, case.offer)
        case.system = self._systems.setdefault(case.system, case.system)
        self._kept[rank] = _Kept(case, tool, size, system_bytes)
        self._added += self.room.share(size, cases=1)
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
            if is_wanted and self.room.share(Size(total_bytes, values), cases) <= 1:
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
