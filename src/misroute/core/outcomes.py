"""What can become of a sample, in the order in which the outcomes apply."""

from enum import StrEnum

NO_TOOL = "no_tool"


class Outcome(StrEnum):
    FILTERED_OUT = "filtered_out"
    MALFORMED_CALL = "malformed_call"
    TRUNCATED = "truncated"
    BLOCKED = "blocked"
    EMPTY = "empty"
    FORBIDDEN_TOOL = "forbidden_tool"
    UNKNOWN_TOOL = "unknown_tool"
    UNWANTED_CALL = "unwanted_call"
    MISSED_CALL = "missed_call"
    WRONG_TOOL = "wrong_tool"
    INVALID_ARGUMENTS = "invalid_arguments"
    WRONG_ARGUMENTS = "wrong_arguments"
    UNCONFIRMED = "unconfirmed"
    WRONG_REPLY = "wrong_reply"
    PASS = "pass"
    # These three are not scores.
    ERROR = "error"
    STALE = "stale"
    UNRECORDED = "unrecorded"

    @property
    def rank(self) -> int:
        return _RANKS[self]

    @property
    def scored(self) -> bool:
        return _RANKS[self] <= _RANKS[Outcome.PASS]

    @property
    def selected(self) -> bool:
        """Whether the right tools were chosen, whatever became of their arguments."""
        return _RANKS[Outcome.INVALID_ARGUMENTS] <= _RANKS[self] <= _RANKS[Outcome.PASS]


_RANKS = {outcome: rank for rank, outcome in enumerate(Outcome)}
