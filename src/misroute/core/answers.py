"""What a model said, in the same terms for every API, and the outcomes that it can have."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from misroute.core.jsontext import JsonObject, readable

NO_TOOL = "no_tool"
BATCH = "batch"  # the tier of an answer that came in a batch


class Outcome(StrEnum):
    """What can become of a sample, in the order in which the outcomes apply."""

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


@dataclass(frozen=True, slots=True)
class Response:
    """An HTTP response, live or replayed."""

    status: int
    content_type: str
    body: str
    recorded_at: str = ""
    latency: float = 0.0
    server: str | None = None  # see Archive.server_mark
    in_batch: bool = False  # then it cost less, and has no latency


@dataclass(frozen=True, slots=True)
class Call:
    """A call to a tool, as the model made it."""

    name: str
    arguments: Any  # an object; or the raw text, where the model wrote anything else

    def __str__(self) -> str:
        if not isinstance(self.arguments, dict):
            return f"{self.name}({self.arguments})"
        pairs = (f"{key}={readable(value)}" for key, value in self.arguments.items())
        return f"{self.name}({', '.join(pairs)})"


@dataclass(frozen=True, slots=True)
class Usage:
    """The tokens of one request and its answer."""

    input: int  # includes the cached tokens
    cached_input: int
    output: int  # includes thinking
    # The part of `input` that was written to a cache. Older reports lack it.
    cache_write: int = field(default=0, compare=False)
    cache_write_1h: int = field(default=0, compare=False)  # the part of that which lasts an hour
    tier: str = ""  # one that has prices of its own: BATCH, or a service tier such as `flex`


@dataclass(frozen=True, slots=True)
class Answer:
    """One answer of a model, as it was read from a response."""

    calls: tuple[Call, ...] = ()
    text: str = ""
    flaw: Outcome | None = None  # malformed_call, truncated or blocked
    flaw_reason: str = ""
    usage: Usage | None = None
    # The assistant's turn in its API's own shape, and an id for each call, for the next request.
    echo: list[JsonObject] = field(default_factory=list)
    call_ids: tuple[str, ...] = ()
    text_for_filters: str = ""  # see apis.thinking.text_for_filters
    hosted: list[str] = field(default_factory=list)  # what the provider ran itself, by type
    found: list[str] = field(default_factory=list)  # the tools that the provider's searches loaded
    namespaces: tuple[str, ...] = ()  # that of each call, or an empty text; only Responses has them
    paused: bool = False  # the provider broke off its own work, and goes on if it is asked again
    served_by: str | None = None  # the model that the response names, and its fingerprint


Answered = tuple[Response, Answer]  # as it came, and as it reads
