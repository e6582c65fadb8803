"""Saves memory in a large report, by letting its results share the parts that are equal."""

from typing import Any, TypeVar

from misroute.core.results import Result, Turn

MANY_RESULTS = 2000  # below this, sharing isn't worth its time
_MOST_PARTS = 20_000  # bounds what is remembered of parts that never come again

Part = TypeVar("Part")


class Sharing:
    """Changes no value. A result that has been through it must not be altered in place."""

    def __init__(self) -> None:
        self._parts: dict[str, Any] = {}

    def apply(self, result: Result) -> None:
        shared = self._shared
        result.suite = shared(result.suite)
        result.model = shared(result.model)
        result.configuration = shared(result.configuration)
        result.expectation_hash = shared(result.expectation_hash)
        result.expected = shared(result.expected)
        result.expected_tools = shared(result.expected_tools)
        result.tags = shared(result.tags)
        result.checks = shared(result.checks)
        for sample in result.samples:
            sample.held = shared(sample.held)
            sample.search = shared(sample.search)
            for turn in sample.steps:
                self._apply_to_turn(turn)

    def _apply_to_turn(self, turn: Turn) -> None:
        shared = self._shared
        turn.calls = shared(turn.calls)
        turn.routes = shared(turn.routes)
        turn.usage = shared(turn.usage)
        turn.recorded_at = shared(turn.recorded_at)
        turn.hosted = shared(turn.hosted)
        turn.found = shared(turn.found)

    def _shared(self, part: Part) -> Part:
        """Returns the first part that looked like this one. `==` would take 1 for True."""
        if len(self._parts) >= _MOST_PARTS:
            self._parts.clear()
        first: Part = self._parts.setdefault(repr(part), part)
        return first
