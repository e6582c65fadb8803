"""What a model decided in one exchange, and the account of what became of each."""

from collections import defaultdict
from dataclasses import dataclass, field

from misroute.core.answers import NO_TOOL, Call
from misroute.core.errors import Location
from misroute.core.jsontext import JsonObject
from misroute.core.tool import Api

_MOST_LINES = 10


@dataclass(slots=True)
class Decision:
    at: Location
    api: Api
    model: str
    model_params: JsonObject
    messages: list[JsonObject]  # the system prompt included
    params: JsonObject
    offer: str  # the key of its logged tools; empty if the log lacks them
    calls: list[Call]  # under the suite's names, and with the arguments that a case may expect
    argument_counts: list[int]  # how many each call really had
    flaw: str | None  # why no case can expect these calls
    trace_id: str
    record_id: str
    user_words: str
    was_offered: bool = True  # whether the model had the tool of `--expect`
    allow: list[str] = field(default_factory=list)  # what an application calls on its way here

    @property
    def tools(self) -> list[str]:
        return list(dict.fromkeys(call.name for call in self.calls)) or [NO_TOOL]

    @property
    def follows_result(self) -> bool:
        return self.messages[-1].get("role") == "tool"


class LineNumbers:
    """How many records there are, and the first few lines that they stand on."""

    __slots__ = ("_first", "count")

    def __init__(self) -> None:
        self.count = 0
        self._first: list[int] = []

    def add(self, at: Location) -> None:
        self.count += 1
        self._first = sorted({*self._first, at.line or 1})[: _MOST_LINES + 1]

    def __str__(self) -> str:
        if len(self._first) == 1:
            return f"line {self._first[0]}"
        text = "lines " + ", ".join(map(str, self._first[:_MOST_LINES]))
        if len(self._first) > _MOST_LINES:
            text += " and others"
        return text


class Account(defaultdict[str, LineNumbers]):
    """The records that did not become a case of their own, by reason. None has two reasons."""

    def __init__(self) -> None:
        super().__init__(LineNumbers)

    def leave_out(self, at: Location, reason: object) -> None:
        self[f"Left out, as {reason}"].add(at)

    def notes(self) -> list[str]:
        return [f"{lines.count:>9,}  {remark}: {lines}." for remark, lines in self.items()]
